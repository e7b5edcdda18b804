// The ways to run a whole network, each with its typed options: `graph`, `aot -interface-api=c`.
#pragma once

#include "core/option.h"

namespace temper::graph {

struct ExecutorKind {
  std::string name;
  std::string summary;
  std::vector<Option> options;
};

std::vector<ExecutorKind> executor_kinds();

struct Executor {
  std::string kind;
  Values options;
};

// Empty text means `needed` with its defaults. Rejects any other kind, and says what is allowed.
Executor parse_executor(std::string_view text, std::string_view needed);

}  // namespace temper::graph

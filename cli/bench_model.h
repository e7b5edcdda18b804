// `bench MODEL --end-to-end`.
#pragma once

#include "bench/benchmark_runner.h"
#include "cli/chooser.h"
#include "cli/flags/selection.h"
#include "cli/print/progress.h"
#include "tuner/store/bench_store.h"

namespace temper::cli {

struct EndToEndFlags {
  bool is_on = false;
  std::string executor;
  Names inputs;

  void declare(Flags& flags);
};

// Prints the profile unless `is_quiet`. Adds a result to `record` for each side at each of the sizes, and
// gives their JSON, with the profile.
std::string bench_model(const Scope& scope, const Sources& sources, const ChooserFlags& choosing,
                        const EndToEndFlags& given, const bench::BenchOptions& options, bool is_quiet,
                        tuner::BenchRun& record);

}  // namespace temper::cli

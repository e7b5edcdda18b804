// Runs one workload or model once, on .npy files, with the kernels that the table selects: `temper run`.
#pragma once

#include "bench/selector.h"

namespace temper::bench {

struct RunRequest {
  const Registry& registry;
  Names workload;  // Its words, or a model's file.
  Names inputs;    // Each is NAME=FILE, or only a file, in order.
  Names outputs;   // Likewise. Those that are not named are not written.
  Names dims;
  std::string executor;
  tuner::ScopeOptions scope;
  SelectorOptions selector;
};

struct WrittenOutput {
  std::string name;
  std::string file;
  TensorType type;
};

struct RunResult {
  std::vector<WrittenOutput> outputs;
  size_t calls = 0;  // Of kernels.

  // These are empty for a model.
  std::string workload;
  Candidate chosen;
  std::string source;  // As Selection's.
};

RunResult run_once(const RunRequest& request, const ProgressCallback& progress = {});

}  // namespace temper::bench

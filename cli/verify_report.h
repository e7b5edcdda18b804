// What `verify` prints.
#pragma once

#include "device/gpu/compiler.h"
#include "measure/trial.h"

namespace temper::cli {

// One implementation on one workload.
struct Verdict {
  struct Compiled {
    Knobs knobs;
    gpu::Resources used;
  };

  std::string label;
  std::string workload;
  std::string impl;             // Empty if the workload could not be set up.
  bool has_own_kernel = false;  // It is a kernel file, which takes no --impl.
  int64_t checked = 0;
  std::vector<measure::Trial> failures;
  std::vector<Compiled> kernels;  // With --compile-only.
};

// Gives the number of failures.
int64_t report_verdicts(const std::vector<Verdict>& verdicts, bool as_json);

}  // namespace temper::cli

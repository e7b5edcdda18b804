// Checks every implementation of each workload against the reference, at its default knobs and at a random
// sample of others, and times nothing: `temper verify`.
#pragma once

#include "device/gpu/compiler.h"
#include "measure/trial.h"
#include "tuner/scope.h"

namespace temper::bench {

struct VerifyRequest {
  const Registry& registry;
  importer::Sources sources;  // Workloads, or one kernel file.
  tuner::ScopeOptions scope;
  int64_t samples = 8;  // Of knobs, for each implementation.
  int64_t seed = 0;
  bool compile_only = false;  // For a GPU, which need not be there.
  bool no_hard_inputs = false;
  const StopToken* stop = &never_stop;
};

// One implementation on one workload.
struct Verified {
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

struct VerifyResult {
  Ending ending = Ending::fine;
  std::vector<Verified> rows;  // If it was asked to stop, those so far.
  int64_t passed = 0;          // Candidates.
  int64_t failed = 0;
};

VerifyResult verify(VerifyRequest request, const ProgressCallback& progress = {});

}  // namespace temper::bench

// One candidate of a workload, built and ready to be checked and timed.
#pragma once

#include "measure/checker/op/untimed_checks.h"
#include "measure/problem.h"

namespace temper::measure {

// A workload's tensors and right answers, which all its candidates share.
struct OpTestBed {
  OpContext context;
  TimedTensors timed{context};
  std::unique_ptr<UntimedChecks> untimed = nullptr;  // Null until the checks are prepared.
};

// The test bed must outlive it.
std::unique_ptr<Runnable> make_op_runnable(OpTestBed& bed, const Candidate& candidate);

}  // namespace temper::measure

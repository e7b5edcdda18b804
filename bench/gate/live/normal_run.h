// Runs a benchmark on both sides for as long as it would run by itself, and compares the mean times.
#pragma once

#include "bench/gate/live/worker_pair.h"

namespace temper::gate {

// A machine's speed changes by 10% from one second to the next, so the runs are interleaved where they can
// be.
enum class RunStyle : uint8_t {
  // temper's workers keep a workload's state between requests, so a run can be cut into slices.
  in_slices,
  // Google Benchmark's run can't be cut. If both runs share one CPU, the kernel interleaves them, and each
  // takes twice as long. That is fair only to a benchmark that computes on one thread, and never waits.
  sharing_a_cpu,
  one_after_the_other
};

struct RunPlan {
  RunStyle style;
  bool is_ended_by_wall_time = false;  // Google Benchmark otherwise ends a run by its CPU time.
  double expected_seconds = 0;         // By the clock on the wall, at most. The timeout is on top of it.
};

// Whether a worker that used this much between two moments could have shared a CPU fairly.
bool computes_alone(const Usage& before, const Usage& after);

// Of the benchmark that both have open. To share a CPU, the pair must be confined to one, and there is no
// sample if the runs then prove unfit for that.
std::optional<Sample> take_normal_run(WorkerPair& pair, const RunPlan& plan);

}  // namespace temper::gate

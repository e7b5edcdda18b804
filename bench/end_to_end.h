// Times a whole network with its table against the same network with none, and each of its nodes in place.
#pragma once

#include <array>

#include "bench/benchmark_runner.h"
#include "bench/models/loading.h"
#include "schedules/network/executable.h"

namespace temper::bench {

struct EndToEndSide {
  const Executable* executable;
  const CallMemory* memory;

  // Of one run, for each round.
  std::vector<double> seconds;
  // The median for each node, as it finds the caches that the nodes before it left.
  std::vector<double> node_seconds;
};

// The two are timed in interleaved rounds. There are rounds enough for an interval,
// and for each side to run `repetitions` times `min_seconds`.
void time_end_to_end(std::array<EndToEndSide, 2>& sides, size_t variant, Device& device,
                     const BenchOptions& options);

}  // namespace temper::bench

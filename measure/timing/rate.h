// Turns a time into the figures that reports show.
#pragma once

#include <fmt/core.h>

#include "schedules/dispatch/table/ranking.h"
#include "schedules/ops/workload.h"

namespace temper::measure {

// In GFLOP/s if arithmetic sets the pace, and otherwise in GB/s.
inline std::string format_rate(const Cost& cost, double seconds) {
  // A core does about this many FLOPs in the time that it reads a byte from its outer caches.
  constexpr double balanced_flops_a_byte = 3;
  if (cost.flops > balanced_flops_a_byte * cost.bytes)
    return fmt::format("{:.1f} GFLOP/s", cost.flops / seconds / 1e9);
  return fmt::format("{:.1f} GB/s   ", cost.bytes / seconds / 1e9);
}

inline double speed_up(const Ranking& ranking) {
  return ranking.baseline.seconds.estimate / ranking.winner.seconds.estimate;
}

}  // namespace temper::measure

// Change-point detection for the report's history: finds the runs at which a benchmark's time moved to
// another level and stayed there.
#pragma once

#include <span>
#include <vector>

namespace temper::bench {

struct TimedRun {
  double seconds = 0;
  double error = 0;  // Relative, as far as its own repetitions show it.
};

TimedRun summarise_repetitions(const std::vector<double>& seconds);

// Runs in a row that differ only by noise.
struct Level {
  size_t begin = 0;
  size_t end = 0;
  double seconds = 0;  // Their median.
};

// Covers the runs, of which there is at least one. Between each two levels there is a step.
std::vector<Level> find_levels(std::span<const TimedRun> runs);

}  // namespace temper::bench

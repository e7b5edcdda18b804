// Every implementation of a workload, timed in the same interleaved rounds, so that their ratios can be
// trusted.
#pragma once

#include "bench/benchmark_runner.h"
#include "schedules/dispatch/select.h"
#include "tuner/measure/runner.h"

namespace temper {

// Counters of a row: the other's time over its own, as the median of the rounds. Above 1 it is the faster.
constexpr const char* over_library = "over_library";  // Against the fastest library with its default knobs.
constexpr const char* over_copy = "over_copy";        // Against a GPU's copy of as many bytes.

struct Peer {
  BenchRow row;  // Its label is the workload's, a slash, and the implementation.
  bool is_library_default = false;
};

using Field = std::vector<Peer>;

// First what select chose. Then, if a library won, the table's best own kernel; each other implementation
// with its defaults, and a library's defaults in any case; and on a GPU the copy.
Field field_of(const BenchRow& chosen, const Selection& selection, const Target& target);

// Checks them, and fills in the times and counters of those that pass.
void race_field(Field& field, Runner& runner, const BenchOptions& options);

}  // namespace temper

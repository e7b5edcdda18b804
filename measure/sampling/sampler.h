// The paired sampler. The tuner's finals, `bench --peers`, `bench --end-to-end` and the gate all time with
// it, and each brings its own stopping rule.
//
// A machine's speed drifts by more than good kernels differ. So the things to compare, the *sides*, are timed
// in short *slices*, one slice of each in a *round*, and only times from the same round are divided. That
// leaves each process's own luck, such as where its pages lie, which no number of rounds averages out. So all
// the rounds of one process make one *sample*, and the next sample comes from a new process.
#pragma once

#include <random>

#include "core/function_ref.h"
#include "measure/sampling/statistics.h"

namespace temper::measure {

// One sample: the seconds of one call, for each side and each round.
using Timings = std::vector<std::vector<double>>;

struct Interleaving {
  std::vector<size_t> order;  // The sides, from 0, in the order of every round.
  // With this, rounds come in twos: a new random order and then its reverse, which cancels a steady drift.
  std::mt19937_64* shuffler = nullptr;
};

// `time_slice` gives a side's seconds for one call. The stopping rule is asked after each round.
Timings time_rounds(Interleaving interleaving, FunctionRef<double(size_t side)> time_slice,
                    FunctionRef<bool(const Timings&)> is_finished);

// Samples of the same sides.
struct Samples {
  std::vector<Timings> timings;

  size_t size() const { return timings.size(); }

  // For each sample, the median over its rounds: of a side's time, and of one side's time over another's.
  std::vector<double> seconds(size_t side) const;
  std::vector<double> ratios(size_t numerator, size_t denominator) const;
};

// The stopping rule is asked after each sample.
Samples take_samples(FunctionRef<Timings()> take_sample, FunctionRef<bool(const Samples&)> is_finished);

// The stopping rules for a fixed count. One that depends on the times needs a SequentialTest.
inline auto after_rounds(size_t count) {
  return [count](const Timings& timings) { return timings.front().size() >= count; };
}
inline auto after_samples(size_t count) {
  return [count](const Samples& samples) { return samples.size() >= count; };
}

}  // namespace temper::measure

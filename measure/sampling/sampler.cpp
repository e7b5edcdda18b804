#include "measure/sampling/sampler.h"

#include <algorithm>

namespace temper::measure {

Timings time_rounds(Interleaving interleaving, FunctionRef<double(size_t)> time_slice,
                    FunctionRef<bool(const Timings&)> is_finished) {
  auto& [order, shuffler] = interleaving;
  Timings timings(order.size());
  do {
    if (shuffler != nullptr && timings.front().size() % 2 == 0) {
      std::ranges::shuffle(order, *shuffler);
    } else if (shuffler != nullptr) {
      std::ranges::reverse(order);
    }
    for (const size_t side : order) timings[side].push_back(time_slice(side));
  } while (!is_finished(timings));
  return timings;
}

std::vector<double> Samples::seconds(size_t side) const {
  std::vector<double> medians(size());
  for (size_t i = 0; i < size(); ++i) medians[i] = median(timings[i][side]);
  return medians;
}

std::vector<double> Samples::ratios(size_t numerator, size_t denominator) const {
  std::vector<double> medians(size());
  for (size_t i = 0; i < size(); ++i)
    medians[i] = median(measure::ratios(timings[i][numerator], timings[i][denominator]));
  return medians;
}

Samples take_samples(FunctionRef<Timings()> take_sample, FunctionRef<bool(const Samples&)> is_finished) {
  Samples samples;
  do {
    samples.timings.push_back(take_sample());
  } while (!is_finished(samples));
  return samples;
}

}  // namespace temper::measure

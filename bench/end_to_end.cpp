#include "bench/end_to_end.h"

#include <algorithm>

#include "measure/sampling/sampler.h"

namespace temper::bench {
namespace {

// Short, so that both sides meet the same noise.
constexpr double model_slice_seconds = 5e-3;
constexpr double most_whole_rounds = 1000;
constexpr size_t most_profile_rounds = 25;

std::vector<double> time_nodes(const EndToEndSide& side, size_t variant, Device& device) {
  std::vector<double> seconds(side.executable->network().variants[variant].nodes.size());
  for (size_t node = 0; node < seconds.size(); ++node) {
    seconds[node] = device.run(
        1, [&](Stream stream) { side.executable->run_node(variant, node, side.memory->call(stream)); },
        Cache::warm);
  }
  return seconds;
}

}  // namespace

void time_end_to_end(std::array<EndToEndSide, 2>& sides, size_t variant, Device& device,
                     const BenchOptions& options) {
  const auto run = [&](const EndToEndSide& side, int64_t calls) {
    return device.run(
        calls, [&](Stream stream) { side.executable->run(variant, side.memory->call(stream)); }, Cache::warm);
  };
  for (const EndToEndSide& side : sides) run(side, 1);
  const double once = std::max(run(sides[1], 1), 1e-8);
  const auto calls = static_cast<int64_t>(std::max(model_slice_seconds / once, 1.0));
  const double wanted = options.repetitions * options.min_seconds / std::max(once, model_slice_seconds);
  const size_t rounds =
      std::max({measure::samples_needed(measure::usual_tail), static_cast<size_t>(options.repetitions),
                static_cast<size_t>(std::min(wanted, most_whole_rounds))});

  std::array<std::vector<std::vector<double>>, 2> profiles;
  const auto time_slice = [&](size_t side) {
    run(sides[side], 1);  // It takes the caches back from the other side.
    const double seconds = run(sides[side], calls);
    if (profiles[side].size() < most_profile_rounds)
      profiles[side].push_back(time_nodes(sides[side], variant, device));
    return seconds;
  };
  std::mt19937_64 shuffler(options.seed);
  const measure::Timings timings =
      measure::time_rounds({{0, 1}, &shuffler}, time_slice, measure::after_rounds(rounds));
  for (const size_t side : {0, 1}) {
    sides[side].seconds = timings[side];
    for (size_t node = 0; node < profiles[side].front().size(); ++node) {
      std::vector<double> samples;
      for (const std::vector<double>& profile : profiles[side]) samples.push_back(profile[node]);
      sides[side].node_seconds.push_back(measure::median(samples));
    }
  }
}

}  // namespace temper::bench

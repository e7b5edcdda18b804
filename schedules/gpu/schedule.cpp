#include "schedules/gpu/schedule.h"

#include <algorithm>
#include <cmath>

namespace temper::inline schedules {
namespace {

// The models are rough, so a search goes this far past their best.
constexpr double model_margin = 1.6;

constexpr const char* overlap_knob = "overlap";

Integers point_of(const GpuSpace& space, const Knobs& knobs) {
  Integers point;
  for (const Knob& knob : space.knobs) point.push_back(knobs.integer(knob.name));
  return point;
}

struct Modelled {
  Integers point;
  double cycles;
};

Modelled best_modelled(const GpuSpace& space) {
  Modelled best{{}, HUGE_VAL};
  std::vector<size_t> places(space.knobs.size());
  Integers point(places.size());
  for (size_t carried = 0; carried < places.size();) {
    for (size_t i = 0; i < places.size(); ++i) point[i] = std::get<int64_t>(space.knobs[i].values[places[i]]);
    if (std::ranges::all_of(space.rules, [&](const GpuSpace::Rule& rule) { return rule.holds(point); })) {
      if (const double cycles = space.cycles(point); best.point.empty() || cycles < best.cycles)
        best = {point, cycles};
    }
    for (carried = 0; carried < places.size() && ++places[carried] == space.knobs[carried].values.size();)
      places[carried++] = 0;
  }
  ensure(!best.point.empty(), "a space has a valid point");
  return best;
}

Space tunable_space(GpuSpace described, const gpu::Traits& traits) {
  const auto space = std::make_shared<const GpuSpace>(std::move(described));
  Space result{.knobs = space->knobs};
  if (traits.can_overlap())
    result.knobs.push_back({overlap_knob, {0, 1}, "1 lets it start while the kernel before it is ending"});
  for (const GpuSpace::Rule& rule : space->rules) {
    result.constraints.push_back(
        {rule.text, [space, &rule](const Knobs& knobs) { return rule.holds(point_of(*space, knobs)); }});
  }
  // Only a search needs the limit, so it is worked out on first use.
  result.unpromising = [space, limit = 0.0](const Knobs& knobs) mutable {
    if (limit == 0) limit = model_margin * best_modelled(*space).cycles;
    return !(space->cycles(point_of(*space, knobs)) < limit);
  };
  return result;
}

}  // namespace

Implementation implement_on_gpu(std::string name, std::string summary,
                                const std::function<GpuSpace(const Workload&, const gpu::Traits&)>& describe,
                                int version) {
  const auto space = [describe](const Workload& workload, const Target& target) {
    return tunable_space(describe(workload, target.gpu->traits()), target.gpu->traits());
  };
  const auto default_knobs = [describe](const Workload& workload, const Target& target) {
    const GpuSpace described = describe(workload, target.gpu->traits());
    const Integers point = best_modelled(described).point;
    Knobs knobs;
    for (size_t i = 0; i < point.size(); ++i) knobs.set(described.knobs[i].name, point[i]);
    if (target.gpu->traits().can_overlap()) knobs.set(overlap_knob, 1);
    return knobs;
  };
  const auto prepare = [describe](const Workload& workload, const Target& target, const Knobs& knobs,
                                  Constants&) {
    if (workload.output().elements() == 0) return load_plan(*target.gpu, {});
    const GpuSpace described = describe(workload, target.gpu->traits());
    const gpu::Platform platform{target.gpu->traits(),
                                 knobs.has(overlap_knob) && knobs.integer(overlap_knob) == 1};
    return load_plan(*target.gpu, described.launches(platform, point_of(described, knobs)));
  };
  return {.name = "gpu." + std::move(name),
          .version = version,
          .summary = std::move(summary),
          .devices = {DeviceKind::cuda, DeviceKind::rocm},
          .searches_defaults = true,
          .space = space,
          .default_knobs = default_knobs,
          .prepare = prepare};
}

Knob powers_of_two(std::string name, int64_t least, int64_t most, std::string help) {
  Knob knob{.name = std::move(name), .help = std::move(help)};
  for (int64_t value = least; value <= most; value *= 2) knob.values.emplace_back(value);
  return knob;
}

Knob block_threads(int64_t most) { return powers_of_two("block", 64, most, "threads in a block"); }

GpuSpace::Rule fits_device(const gpu::Traits& traits, std::function<int64_t(Point)> threads,
                           std::function<int64_t(Point)> shared_bytes) {
  return {fmt::format("a block has from {} to {} threads, and at most {} bytes of shared memory", traits.warp,
                      gpu::max_block_threads, traits.shared_bytes),
          [traits, threads = std::move(threads), shared_bytes = std::move(shared_bytes)](Point point) {
            const int64_t count = threads(point);
            return count >= traits.warp && count <= gpu::max_block_threads &&
                   shared_bytes(point) <= traits.shared_bytes;
          }};
}

Plan load_plan(const gpu::Gpu& gpu, const gpu::Launches& launches) {
  std::vector<std::shared_ptr<const gpu::Kernel>> kernels;
  kernels.reserve(launches.kernels.size());
  for (const gpu::Source& source : launches.kernels) kernels.push_back(gpu.load(source));
  return {launches.workspace_bytes, [kernels = std::move(kernels)](const Call& call) {
            for (const auto& kernel : kernels)
              kernel->launch(call.inputs, call.outputs.front(), call.workspace, call.stream);
          }};
}

}  // namespace temper::inline schedules

// What every GPU schedule is: whole-number knobs, rules between them, a rough model of the time, and kernels.
//
// Each trial on a GPU costs a compilation, so the model earns its place twice. The point that it likes best
// is the default, and a search passes over those that it puts far behind.
#pragma once

#include "device/gpu/gpu.h"
#include "kernels/gpu/source_writer.h"
#include "schedules/dispatch/strategy.h"

namespace temper::inline schedules {

// A value for each knob, in their order.
using Point = std::span<const int64_t>;

struct GpuSpace {
  struct Rule {
    std::string text;
    std::function<bool(Point)> holds;
  };

  std::vector<Knob> knobs;
  std::vector<Rule> rules;
  // For a point that keeps the rules. Infinite if, on this shape, it only repeats another point or adds idle
  // threads.
  std::function<double(Point)> cycles;
  std::function<gpu::Launches(const gpu::Platform&, Point)> launches;
};

Implementation implement_on_gpu(std::string name, std::string summary,
                                const std::function<GpuSpace(const Workload&, const gpu::Traits&)>& describe,
                                int version = 1);

Knob powers_of_two(std::string name, int64_t least, int64_t most, std::string help);
Knob block_threads(int64_t most);

// A block must be whole warps, and fit in a multiprocessor.
GpuSpace::Rule fits_device(const gpu::Traits& traits, std::function<int64_t(Point)> threads,
                           std::function<int64_t(Point)> shared_bytes);

Plan load_plan(const gpu::Gpu& gpu, const gpu::Launches& launches);

}  // namespace temper::inline schedules

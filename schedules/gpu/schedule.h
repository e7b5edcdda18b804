// Makes an implementation of a GPU schedule: a space of whole-number knobs with a cost model (model.h), and
// the kernels for a point of it.
//
// Each trial on a GPU costs a compilation, so the model earns its place twice. The point that it likes best
// is the default, and a search passes over those that it puts far behind.
#pragma once

#include "device/gpu/gpu.h"
#include "kernels/gpu/source_writer.h"
#include "schedules/dispatch/strategy.h"
#include "schedules/gpu/varying.h"

namespace temper::inline schedules {

struct GpuSchedule {
  std::string name;  // Without "gpu.".
  int version = 1;
  std::string summary;
  std::function<Space(const Workload&, const gpu::Traits&)> space;
  std::function<gpu::Launches(const Workload&, const gpu::Platform&, const Point&)> launches;
};

// Where the GPU allows it, the implementation has one more knob, `overlap`.
Implementation implement_on_gpu(const GpuSchedule& schedule);

Knob powers_of_two(std::string name, int64_t least, int64_t most, std::string help);
Knob block_threads(int64_t most);

// A block must be whole warps, and fit in a multiprocessor.
Constraint fits_device(const gpu::Traits& traits, std::function<int64_t(const Point&)> threads,
                       std::function<int64_t(const Point&)> shared_bytes);

Plan load_plan(const gpu::Gpu& gpu, const gpu::Launches& launches);

}  // namespace temper::inline schedules

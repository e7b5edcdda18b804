// The row-wise ops that fold no line on a GPU: lrn and binarize_pack.
#include <cmath>

#include "core/arithmetic.h"
#include "kernels/gpu/rowwise/lrn.h"
#include "schedules/gpu/model.h"
#include "schedules/gpu/schedule.h"
#include "schedules/injective/gpu.h"
#include "schedules/ops/fusion.h"
#include "schedules/rowwise/rowwise.h"

namespace temper::inline schedules {
namespace {

Space lrn_space(const Workload& workload, const gpu::Traits& traits) {
  const LineShape shape = line_shape(workload.anchor());
  const DType dtype = workload.inputs().front().dtype;
  const auto cycles = [=, bytes = workload.cost().bytes](const Point& p) {
    const int64_t run = p[1];
    const int64_t width = p[2];
    if (shape.axis.inner % width != 0 || (run > 1 && run >= 2 * shape.axis.length)) return HUGE_VAL;
    const int64_t read = run + std::min(shape.window, gpu::most_unrolled_window) - 1;
    const int64_t items = shape.axis.outer * ceil_div(shape.axis.length, run) * shape.axis.inner / width;
    return gpu_model::cycles(
        traits,
        gpu_model::Streaming{
            .blocks = {ceil_div(items, p[0]), p[0], 20 + read * width},
            .bytes = bytes * (1 + static_cast<double>(read - run) / static_cast<double>(8 * run)),
            .bytes_in_flight = static_cast<double>(2 * run * width * size_of(dtype)),
            .instructions = static_cast<double>(30 + read * (5 + width) + run * width * (10 + shape.window)),
            .run_bytes = static_cast<double>(32 * width * size_of(dtype))});
  };
  return {.knobs = {block_threads(512),
                    powers_of_two("run", 1, shape.window <= gpu::most_unrolled_window ? 32 : 1,
                                  "channels to a thread"),
                    powers_of_two("width", 1, gpu::widest(dtype), "pixels in an access")},
          .cost = cycles};
}

}  // namespace

Implementation gpu_lrn() {
  return implement_on_gpu(
      {.name = "window",
       .summary = "a run of channels to a thread, which reads each of them once",
       .space = lrn_space,
       .launches = [](const Workload& workload, const gpu::Platform& platform, const Point& p) {
         return gpu::Launches{{gpu::lrn(platform, varying(workload.anchor(), line_shape),
                                        varying(workload, fusion_of), {p[0], p[1], p[2]})}};
       }});
}

Implementation gpu_binarize() {
  return gpu_map([](const Workload& workload, const gpu::Platform& platform, gpu::MapKnobs knobs) {
    return gpu::map_binarize(platform, line_shape(workload.anchor()).axis, varying(workload, fusion_of),
                             knobs);
  });
}

}  // namespace temper::inline schedules

#include "kernels/gpu/pool/pool.h"

#include <cmath>
#include <numeric>

#include "core/arithmetic.h"
#include "schedules/gpu/model.h"
#include "schedules/gpu/schedule.h"
#include "schedules/ops/fusion.h"
#include "schedules/pool/pool.h"

namespace temper::inline schedules {
namespace {

// The loops over a tile are unrolled, so these bound a kernel's size.
constexpr int64_t most_window_span = 64;
constexpr int64_t most_tile_inputs = 1024;
constexpr int64_t most_window_depth = 16;

Space pool_space(const Workload& workload, const gpu::Traits& traits) {
  const PoolShape shape = pool_shape(workload.anchor());
  const DType dtype = workload.inputs().front().dtype;
  const int64_t width = gpu::width_dividing(shape.channels, gpu::widest(dtype));
  const auto inputs = [=](const Point& p) {
    return gpu::inputs_under(shape.axes[1], p[1]) * gpu::inputs_under(shape.axes[2], p[2]) * width;
  };
  const auto cycles = [=, bytes = workload.cost().bytes](const Point& p) {
    const auto& [depth, height, across] = shape.axes;
    if (p[1] >= 2 * height.output || p[2] >= 2 * across.output) return HUGE_VAL;
    const int64_t items = shape.planes * depth.output * ceil_div(height.output, p[1]) *
                          ceil_div(across.output, p[2]) * (shape.channels / width);
    const int64_t step = shape.channels == 1 ? p[2] * across.stride : width;  // Between neighbouring threads.
    const int64_t access =
        shape.channels == 1 ? gpu::width_dividing(std::gcd(step, across.input), gpu::widest(dtype)) : width;
    const int64_t outputs = p[1] * p[2] * width;
    const int64_t reading = inputs(p) * (2 + 5 * step / access) / (step > access ? access : width);
    return gpu_model::cycles(
        traits,
        gpu_model::Streaming{
            .blocks = {ceil_div(items, p[0]), p[0], 24 + outputs + std::min<int64_t>(inputs(p), 64) / 2},
            .bytes = bytes,
            .bytes_in_flight = bytes / static_cast<double>(std::max<int64_t>(items, 1) * depth.kernel),
            .waits = static_cast<double>(depth.kernel),
            .instructions = static_cast<double>(
                50 + depth.kernel * (reading + outputs * (across.kernel + height.kernel + 3))),
            .run_bytes = 128 * static_cast<double>(access) / static_cast<double>(step)});
  };
  return {.knobs = {block_threads(512), powers_of_two("rows", 1, 8, "output rows to a thread"),
                    powers_of_two("columns", 1, 8, "output columns to a thread")},
          .constraints = {{fmt::format("a thread's windows span at most {} inputs", most_tile_inputs),
                           [=](const Point& p) { return inputs(p) <= most_tile_inputs; }}},
          .cost = cycles};
}

}  // namespace

Implementation gpu_pool() {
  return implement_on_gpu(
      {.name = "window",
       .summary = "a tile of outputs to a thread, which reads each input under them once",
       .space = pool_space,
       .launches = [](const Workload& workload, const gpu::Platform& platform, const Point& p) {
         return gpu::Launches{{gpu::pool(platform, varying(workload.anchor(), pool_shape),
                                         varying(workload, fusion_of), {p[0], p[1], p[2]})}};
       }});
}

Obstacle has_small_window(const Workload& workload, const Target& /*target*/) {
  const auto [depth, height, width] = pool_shape(workload.anchor()).axes;
  const int64_t rows = gpu::inputs_under(height, 1);
  const int64_t columns = gpu::inputs_under(width, 1);
  if (std::max(rows, columns) <= most_window_span && rows * columns <= most_window_span &&
      depth.kernel <= most_window_depth)
    return std::nullopt;
  return fmt::format("needs a window that spans at most {} inputs of a plane, and {} planes",
                     most_window_span, most_window_depth);
}

}  // namespace temper::inline schedules

// Products with few rows, whose time goes on reading the weights once.
#include <cmath>

#include "core/arithmetic.h"
#include "schedules/matmul/gpu_common.h"
#include "schedules/matmul/matmul.h"

namespace temper::inline schedules {
namespace {

constexpr int64_t most_streamed_rows = 16;

// Each further tile of rows reads the weights again, though mostly from cache.
double streamed_bytes(const MatmulShape& shape, const gpu::Tiling& tile) {
  const int64_t rows = shape.m * size_of(shape.a.dtype);
  const int64_t columns = shape.n * size_of(shape.b.dtype);
  const int64_t again =
      columns * (ceil_div(shape.m, tile.m) - 1) + rows * (ceil_div(shape.n, tile.n) - 1) / 4;
  const int64_t each_depth = rows + columns + again / 3;
  return static_cast<double>(product(shape.batch) * shape.k) * static_cast<double>(each_depth);
}

double streaming_cycles(const gpu::Traits& traits, const MatmulShape& shape,
                        const gpu::StreamingKnobs& knobs) {
  const gpu::Tiling tile = knobs.tile(shape);
  const bool along = gpu::operand_b(shape).depth_major;
  if (knobs.rows >= 2 * shape.m || (knobs.items > 1 && tile.k >= 2 * shape.k)) return HUGE_VAL;
  const int64_t width = gpu::streaming_width(shape);
  const int64_t size = size_of(shape.b.dtype);
  const int64_t steps = std::max<int64_t>(1, tile.steps(shape));
  const int64_t weights = knobs.items * width * (along ? knobs.columns : 1);
  const int64_t sums = knobs.rows * knobs.columns;
  const int64_t row_reads = knobs.items * knobs.rows * (along ? 2 + width * size_of(shape.a.dtype) : 6);
  const int64_t ending = 80 + 4 * sums + knobs.lanes / 4;
  const double used = std::min(1.0, static_cast<double>(shape.k * shape.n) /
                                        static_cast<double>(tile.used_parts(shape) * steps * tile.k *
                                                            round_up(std::max<int64_t>(shape.n, 1), tile.n)));
  const double loop = gpu_model::cycles(
      traits,
      gpu_model::Streaming{
          .blocks = {tile.blocks(shape), knobs.threads,
                     24 + sums + weights * size / (steps > 1 ? 2 : 4) + 2 * width,
                     knobs.shared_bytes(traits, shape)},
          .bytes = streamed_bytes(shape, tile),
          .bytes_in_flight = used * static_cast<double>(weights * size),
          .waits = static_cast<double>(steps + 1) / 2,
          .instructions = static_cast<double>(ending + steps * (weights * (knobs.rows + 1) + row_reads + 8)),
          .run_bytes =
              static_cast<double>((along ? knobs.lanes : knobs.threads / knobs.lanes) * width * size)});
  return loop + parts_cycles(traits, shape, tile);
}

gpu::StreamingKnobs gpu_streaming_knobs(const Point& p) { return {p[0], p[1], p[2], p[3], p[4], p[5]}; }

Space streaming_space(const Workload& workload, const gpu::Traits& traits) {
  const MatmulShape shape = matmul_shape(workload.anchor());
  const bool along = gpu::operand_b(shape).depth_major;
  const int64_t width = gpu::streaming_width(shape);
  return {
      .knobs = {block_threads(512), powers_of_two("lanes", 4, 512, "threads that share K"),
                powers_of_two("rows", 1, most_streamed_rows, "output rows to a block"),
                powers_of_two("columns", along ? 1 : width, along ? 8 : width, "output columns to a thread"),
                powers_of_two("items", 1, along ? 8 : 16, "accesses along K that a thread makes together"),
                parts_knob(traits, shape, 1)},
      .constraints =
          {{"lanes is at most block, and a thread has at most 2048 products in a step",
            [=](const Point& p) { return p[1] <= p[0] && p[2] * p[3] * p[4] * (along ? width : 1) <= 2048; }},
           fits_device(
               traits, [](const Point& p) { return p[0]; },
               [=](const Point& p) { return gpu_streaming_knobs(p).shared_bytes(traits, shape); })},
      .cost = [=](const Point& p) { return streaming_cycles(traits, shape, gpu_streaming_knobs(p)); }};
}

gpu::MmaStreamingKnobs gpu_mma_streaming_knobs(const Point& p) { return {p[0], p[1], p[2], p[3]}; }

Space mma_streaming_space(const Workload& workload, const gpu::Traits& traits) {
  const MatmulShape shape = matmul_shape(workload.anchor());
  const auto cycles = [=](const Point& p) {
    const gpu::MmaStreamingKnobs knobs = gpu_mma_streaming_knobs(p);
    const gpu::Tiling tile = knobs.tile(shape);
    if (tile.k > 32 && tile.k >= 2 * shape.k) return HUGE_VAL;
    const int64_t steps = std::max<int64_t>(1, tile.steps(shape));
    const int64_t bytes = knobs.items * knobs.columns * size_of(shape.b.dtype);
    const double loop = gpu_model::cycles(
        traits, gpu_model::Streaming{
                    .blocks = {tile.blocks(shape), 32 * knobs.warps,
                               32 + knobs.columns / 2 + bytes / 2 + 4 * knobs.items},
                    .bytes = streamed_bytes(shape, tile),
                    .bytes_in_flight = static_cast<double>(bytes),
                    .waits = static_cast<double>(steps + 1) / 2,
                    .instructions = static_cast<double>(
                        80 + 2 * knobs.columns + steps * knobs.items * (2 * knobs.columns + 4 * tile.m)),
                    .run_bytes = static_cast<double>(32 * knobs.items * size_of(shape.b.dtype))});
    return loop + parts_cycles(traits, shape, tile);
  };
  return {.knobs = {powers_of_two("warps", 1, 16, "in a block; they share K"),
                    powers_of_two("columns", 8, 64, "output columns to a block"),
                    powers_of_two("items", 1, 8, "accesses along K that a thread makes together"),
                    parts_knob(traits, shape, 1)},
          .constraints = {{"columns times items is at most 128",
                           [](const Point& p) { return p[1] * p[2] <= 128; }}},
          .cost = cycles};
}

}  // namespace

Implementation gpu_streaming() {
  return implement_on_gpu(
      {.name = "streaming",
       .version = 2,
       .summary = "the weights pass once, straight into registers",
       .space = streaming_space,
       .launches = [](const Workload& workload, const gpu::Platform& platform, const Point& p) {
         return gpu::streaming_matmul(platform, gpu_matmul_of(workload), gpu_streaming_knobs(p));
       }});
}

Implementation gpu_mma_streaming() {
  return implement_on_gpu(
      {.name = "mma_streaming",
       .summary = "the weights pass once, straight into the tensor cores",
       .space = mma_streaming_space,
       .launches = [](const Workload& workload, const gpu::Platform& platform, const Point& p) {
         return gpu::mma_streaming_matmul(platform, gpu_matmul_of(workload), gpu_mma_streaming_knobs(p));
       }});
}

Obstacle is_narrow_product(const Workload& workload, const Target& /*target*/) {
  const MatmulShape shape = matmul_shape(workload.anchor());
  if (shape.m <= most_streamed_rows || shape.n <= 4) return std::nullopt;
  return fmt::format("needs at most {} rows or 4 columns, but the output is {}x{}", most_streamed_rows,
                     shape.m, shape.n);
}

Obstacle suits_mma_streaming(const Workload& workload, const Target& target) {
  if (auto obstacle = suits_mma(workload, target)) return obstacle;
  if (auto obstacle = is_narrow_product(workload, target)) return obstacle;
  const MatmulShape shape = matmul_shape(workload.anchor());
  for (const gpu::Operand& operand : {gpu::operand_a(shape), gpu::operand_b(shape)}) {
    if (!operand.depth_major || operand.aligned < 8)
      return "needs K last in both inputs, and a multiple of 8";
  }
  return std::nullopt;
}

}  // namespace temper::inline schedules

// Products with few rows, whose time goes on reading the weights once.
#include <cmath>

#include "core/arithmetic.h"
#include "schedules/matmul/gpu_common.h"

namespace temper::inline schedules {
namespace {

// Each further tile of rows reads the weights again, though mostly from cache.
double streamed_bytes(const MatmulShape& shape, const gpu::Tiling& tile) {
  const int64_t rows = shape.m * bits_of(shape.a.dtype);
  const int64_t columns = shape.n * bits_of(shape.b.dtype);
  const int64_t again =
      columns * (ceil_div(shape.m, tile.m) - 1) + rows * (ceil_div(shape.n, tile.n) - 1) / 4;
  const int64_t each_depth = rows + columns + again / 3;
  return static_cast<double>(product(shape.batch) * shape.k) * static_cast<double>(each_depth) / 8;
}

// What a piece of that many weights in blocks adds: its scale and its zero point, and making floats of it.
gpu::Gathering unpacking(const gpu::Matmul& matmul, int64_t weights) {
  if (!matmul.blocked) return {};
  const int64_t parameters = matmul.blocked->has_zero_points ? 2 : 1;
  return {.instructions = weights + 6 * parameters, .registers = 2 * parameters};
}

double streaming_cycles(const gpu::Traits& traits, const gpu::Varying<gpu::Matmul>& matmul,
                        const gpu::StreamingKnobs& knobs) {
  const MatmulShape& shape = matmul.shape;
  const gpu::Tiling tile = knobs.tile(matmul);
  const bool along = gpu::operands_of(matmul)[1].depth_major;
  if (knobs.rows >= 2 * shape.m || (knobs.items > 1 && tile.k >= 2 * shape.k)) return HUGE_VAL;
  const int64_t width = gpu::streaming_width(matmul);
  const int64_t access = ceil_div(width * bits_of(shape.b.dtype), 8);
  const int64_t steps = std::max<int64_t>(1, tile.steps(shape));
  const int64_t pieces = knobs.items * (along ? knobs.columns : 1);
  const gpu::Gathering unpacked = unpacking(matmul, width);
  const int64_t held = matmul.blocked && knobs.rows > 1 ? knobs.columns * width : 0;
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
                     24 + sums + pieces * access / (steps > 1 ? 2 : 4) + 2 * width +
                         pieces * unpacked.registers + held,
                     knobs.shared_bytes(traits, matmul)},
          .bytes = streamed_bytes(shape, tile),
          .bytes_in_flight = used * static_cast<double>(pieces * access),
          .waits = static_cast<double>(steps + 1) / 2,
          .instructions = static_cast<double>(
              ending + steps * (pieces * (width * (knobs.rows + 1) + unpacked.instructions) + row_reads + 8)),
          .run_bytes = static_cast<double>((along ? knobs.lanes : knobs.threads / knobs.lanes) * access)});
  return loop + parts_cycles(traits, shape, tile);
}

gpu::StreamingKnobs gpu_streaming_knobs(const Point& p) { return {p[0], p[1], p[2], p[3], p[4], p[5]}; }

Space streaming_space(const gpu::Varying<gpu::Matmul>& matmul, const gpu::Traits& traits) {
  const MatmulShape& shape = matmul.shape;
  const bool along = gpu::operands_of(matmul)[1].depth_major;
  const int64_t width = gpu::streaming_width(matmul);
  const int64_t most_products = matmul.blocked ? 1024 : 2048;  // HIP's compiler would unroll no more.
  return {
      .knobs = {block_threads(512), powers_of_two("lanes", 4, 512, "threads that share K"),
                powers_of_two("rows", 1, most_streamed_rows, "output rows to a block"),
                powers_of_two("columns", along ? 1 : width, along ? 8 : width, "output columns to a thread"),
                powers_of_two("items", 1, along ? 8 : 16, "accesses along K that a thread makes together"),
                parts_knob(traits, shape, 1)},
      .constraints = {{fmt::format("lanes is at most block, and a thread has at most {} products in a step",
                                   most_products),
                       [=](const Point& p) {
                         return p[1] <= p[0] && p[2] * p[3] * p[4] * (along ? width : 1) <= most_products;
                       }},
                      fits_device(
                          traits, [](const Point& p) { return p[0]; },
                          [=](const Point& p) {
                            return gpu_streaming_knobs(p).shared_bytes(traits, matmul);
                          })},
      .cost = [=](const Point& p) { return streaming_cycles(traits, matmul, gpu_streaming_knobs(p)); }};
}

gpu::MmaStreamingKnobs gpu_mma_streaming_knobs(const Point& p) { return {p[0], p[1], p[2], p[3]}; }

Space mma_streaming_space(const gpu::Varying<gpu::Matmul>& matmul, const gpu::Traits& traits) {
  const MatmulShape shape = matmul.shape;
  const int64_t width = gpu::widest(shape.a.dtype);
  const int64_t access = width * bits_of(shape.b.dtype) / 8;
  const gpu::Gathering unpacked = unpacking(matmul, width);
  const auto cycles = [=](const Point& p) {
    const gpu::MmaStreamingKnobs knobs = gpu_mma_streaming_knobs(p);
    const gpu::Tiling tile = knobs.tile(matmul);
    if (tile.k > 4 * width && tile.k >= 2 * shape.k) return HUGE_VAL;
    const int64_t steps = std::max<int64_t>(1, tile.steps(shape));
    const int64_t pieces = knobs.items * knobs.columns / 8;
    const int64_t bytes = pieces * access;
    const double loop = gpu_model::cycles(
        traits,
        gpu_model::Streaming{
            .blocks = {tile.blocks(shape), 32 * knobs.warps,
                       32 + knobs.columns / 2 + bytes / 2 + 4 * knobs.items + pieces * unpacked.registers},
            .bytes = streamed_bytes(shape, tile),
            .bytes_in_flight = static_cast<double>(bytes),
            .waits = static_cast<double>(steps + 1) / 2,
            .instructions = static_cast<double>(
                80 + 2 * knobs.columns +
                steps * (pieces * (16 + unpacked.instructions) + knobs.items * 4 * tile.m)),
            .run_bytes = static_cast<double>(4 * knobs.items * access)});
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

Implementation streaming_schedule(MatmulOf matmul_of) {
  return implement_on_gpu({.name = "streaming",
                           .version = 2,
                           .summary = "the weights pass once, straight into registers",
                           .space =
                               [=](const Workload& workload, const gpu::Traits& traits) {
                                 return streaming_space(varying(workload, matmul_of), traits);
                               },
                           .launches =
                               [=](const Workload& workload, const gpu::Platform& platform, const Point& p) {
                                 return gpu::streaming_matmul(platform, varying(workload, matmul_of),
                                                              gpu_streaming_knobs(p));
                               }});
}

Implementation mma_streaming_schedule(MatmulOf matmul_of) {
  return implement_on_gpu({.name = "mma_streaming",
                           .summary = "the weights pass once, straight into the tensor cores",
                           .space =
                               [=](const Workload& workload, const gpu::Traits& traits) {
                                 return mma_streaming_space(varying(workload, matmul_of), traits);
                               },
                           .launches =
                               [=](const Workload& workload, const gpu::Platform& platform, const Point& p) {
                                 return gpu::mma_streaming_matmul(platform, varying(workload, matmul_of),
                                                                  gpu_mma_streaming_knobs(p));
                               }});
}

}  // namespace temper::inline schedules

#include <algorithm>

#include <cmath>

#include "core/arithmetic.h"
#include "schedules/matmul/gpu_common.h"
#include "schedules/matmul/matmul.h"

namespace temper::inline schedules {
namespace {

// Of a multiprocessor of an H100.
constexpr double mma_products_a_cycle = 1400;
constexpr double wgmma_products_a_cycle = 2048;

// `shared_bytes_read` is for each step: tensor cores can multiply faster than a small tile can be read.
gpu_model::Tiled tensor_core_work(const MatmulShape& shape, const gpu::Tiling& tile, int64_t stages,
                                  double products_a_cycle, int64_t shared_bytes_read) {
  const auto steps = static_cast<double>(tile.steps(shape));
  const int64_t line_bytes = size_of(shape.a.dtype) * tile.k;
  const int64_t step_bytes = line_bytes * (tile.m + tile.n);
  // Two bytes take as long as one 16-bit element.
  const double multiplying = static_cast<double>(tile.m * tile.n * line_bytes) / 2 / products_a_cycle;
  // Loads sometimes take long, and a deeper ring rides out more of them.
  const double stalls = 1 + 0.2 / static_cast<double>(stages - 1);
  return {.arithmetic_cycles =
              stalls * steps *
              (40 + std::max(multiplying, static_cast<double>(shared_bytes_read + step_bytes) / 128)),
          .warps_needed = 2,
          .bytes = steps * static_cast<double>(step_bytes),
          .waiting_cycles = 700 * steps / static_cast<double>(stages - 1),
          .ending_cycles = 600 + static_cast<double>(tile.m * tile.n) / 12};
}

gpu::MmaKnobs gpu_mma_knobs(const Point& p) { return {{p[0], p[1], p[2], p[6]}, p[3], p[4], p[5]}; }

Space mma_space(const gpu::Varying<gpu::Matmul>& matmul, const gpu::Traits& traits) {
  const MatmulShape shape = matmul.shape;
  const std::array operands = gpu::operands_of(matmul);
  const int64_t size = size_of(shape.a.dtype);
  const int64_t widest = gpu::widest(shape.a.dtype);
  // Narrow accesses make long code.
  const int64_t access = std::min({operands[0].aligned, operands[1].aligned, widest});
  const bool copies = access * size >= 4 && !matmul.blocked;
  const bool has_line_sums = matmul.quantized.has_value();
  const bool has_scales = matmul.blocked.has_value();
  const auto cycles = [=](const Point& p) {
    const gpu::MmaKnobs knobs = gpu_mma_knobs(p);
    const gpu::Tiling& tile = knobs.tile;
    if (knobs.stages > 2 && knobs.stages > tile.steps(shape) + 1) return HUGE_VAL;
    gpu_model::Tiled work =
        tensor_core_work(shape, tile, copies ? knobs.stages : 2, mma_products_a_cycle,
                         knobs.threads() / 32 * size * tile.k * (knobs.each_m + knobs.each_n));
    work.arithmetic_cycles += work.bytes / static_cast<double>(25 * size * access) - work.bytes / 400;
    const gpu::Gathering gathering = gpu::gathering(operands, tile, knobs.threads(), widest);
    // Half of those instructions should fit between the products.
    work.arithmetic_cycles += static_cast<double>(tile.steps(shape)) *
                              static_cast<double>(gathering.instructions * knobs.threads()) / 256;
    // Two slices' scales, and the pieces that are on their way to shared memory.
    const int64_t unpacking =
        has_scales ? knobs.each_n + 4 * tile.n * tile.k / (access * knobs.threads()) : 0;
    work.blocks = {tile.blocks(shape), knobs.threads(),
                   knobs.each_m * knobs.each_n / 32 + (knobs.each_m + knobs.each_n) / 2 + 44 +
                       (tile.m + tile.n) * tile.k * size / (8 * knobs.threads()) + gathering.registers +
                       (has_line_sums ? (knobs.each_m + knobs.each_n) / 4 : 0) + unpacking,
                   knobs.shared_bytes(operands, shape.a.dtype)};
    return gpu_model::cycles(traits, work) + parts_cycles(traits, shape, tile);
  };
  return {
      .knobs = {powers_of_two("tile_m", 16, 256, "output rows to a block"),
                powers_of_two("tile_n", 32, 256, "output columns to a block"),
                powers_of_two("tile_k", 4 * widest, 16 * widest,
                              has_line_sums ? "a step along K, in words of four bytes" : "a step along K"),
                powers_of_two("each_m", 16, 64, "output rows to a warp"),
                powers_of_two("each_n", 16, 64, "output columns to a warp"),
                {"stages", {2, 3, 4, 6}, "steps in shared memory"},
                parts_knob(traits, shape, 1)},
      .constraints = {fits_device(
                          traits, [=](const Point& p) { return gpu_mma_knobs(p).threads(); },
                          [=](const Point& p) {
                            return gpu_mma_knobs(p).shared_bytes(operands, shape.a.dtype);
                          }),
                      {"a thread makes at most 32 accesses in a step",
                       [=](const Point& p) {
                         return (p[0] + p[1]) * p[2] <= 32 * access * gpu_mma_knobs(p).threads();
                       }}},
      .cost = cycles};
}

gpu::WgmmaKnobs gpu_wgmma_knobs(const Point& p) { return {{p[0], p[1], gpu::wgmma_depth, p[3]}, p[2]}; }

Space wgmma_space(const Workload& workload, const gpu::Traits& traits) {
  const MatmulShape shape = matmul_shape(workload.anchor());
  const auto cycles = [=](const Point& p) {
    const gpu::WgmmaKnobs knobs = gpu_wgmma_knobs(p);
    const gpu::Tiling& tile = knobs.tile;
    gpu_model::Tiled work =
        tensor_core_work(shape, tile, knobs.stages, wgmma_products_a_cycle, tile.m / 32 * tile.k * tile.n);
    work.warps_needed = 1;
    work.blocks = {tile.blocks(shape), knobs.threads(traits),
                   65536 / (knobs.resident(traits) * round_up(knobs.threads(traits), 288)),
                   knobs.shared_bytes()};
    return gpu_model::cycles(traits, work) + parts_cycles(traits, shape, tile);
  };
  Knob columns{"tile_n", {64, 128, 192, 256}, "output columns to a block"};
  if (gpu::operand_b(shape).depth_major) columns.values.insert(columns.values.begin(), 32);
  return {.knobs = {{"tile_m", {64, 128}, "output rows to a block"},
                    columns,
                    {"stages", {3, 4, 5, 6, 8}, "steps of 64 along K in shared memory"},
                    parts_knob(traits, shape, 1)},
          .constraints = {fits_device(
              traits, [=](const Point& p) { return gpu_wgmma_knobs(p).threads(traits); },
              [=](const Point& p) { return gpu_wgmma_knobs(p).shared_bytes(); })},
          .cost = cycles};
}

}  // namespace

Implementation mma_schedule(GpuSchedule named, MatmulOf matmul_of) {
  named.space = [=](const Workload& workload, const gpu::Traits& traits) {
    return mma_space(varying(workload, matmul_of), traits);
  };
  named.launches = [=](const Workload& workload, const gpu::Platform& platform, const Point& p) {
    return gpu::mma_matmul(platform, varying(workload, matmul_of), gpu_mma_knobs(p));
  };
  return implement_on_gpu(named);
}

Implementation gpu_wgmma() {
  return implement_on_gpu(
      {.name = "wgmma",
       .version = 2,
       .summary = "Hopper's tensor cores with wgmma, fed by its tile copy engine",
       .space = wgmma_space,
       .launches = [](const Workload& workload, const gpu::Platform& platform, const Point& p) {
         return gpu::wgmma_matmul(platform, varying(workload, gpu_matmul_of), gpu_wgmma_knobs(p));
       }});
}

Obstacle has_tensor_cores(const Workload& /*workload*/, const Target& target) {
  if (target.gpu->traits().has_mma()) return std::nullopt;
  return "needs an NVIDIA GPU, sm_80 or later";
}

Obstacle suits_mma(const Workload& workload, const Target& target) {
  if (auto obstacle = has_tensor_cores(workload, target)) return obstacle;
  const MatmulShape shape = matmul_shape(workload.anchor());
  if (size_of(shape.a.dtype) == 2 && (shape.b.dtype == shape.a.dtype || shape.b.dtype == DType::i8))
    return std::nullopt;
  return "needs f16 or bf16 data, with weights of the same dtype or i8";
}

Obstacle suits_wgmma(const Workload& workload, const Target& target) {
  if (!target.gpu->traits().has_wgmma()) return "needs sm_90";
  const MatmulShape shape = matmul_shape(workload.anchor());
  if (size_of(shape.a.dtype) != 2 || shape.b.dtype != shape.a.dtype)
    return "needs both inputs in f16, or in bf16";
  // The copy engine's coordinates are signed 32-bit numbers.
  for (const TensorType& input : std::span(workload.anchor().inputs).first(2)) {
    if (input.elements() == 0 || input.stored_elements() > 8LL * INT32_MAX ||
        std::ranges::max(input.shape) > 1 << 30)
      return "needs inputs that are neither empty nor past 32-bit coordinates";
  }
  const auto [a, b] = gpu::operands_of(
      varying(workload.anchor(), [](const Stage& stage) { return gpu::Matmul{matmul_shape(stage)}; }));
  if (std::min(a.aligned, b.aligned) < 8)
    return "needs the inputs' last sizes and their strides to be multiples of 8";
  return std::nullopt;
}

}  // namespace temper::inline schedules

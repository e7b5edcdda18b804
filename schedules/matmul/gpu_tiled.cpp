#include "schedules/matmul/gpu_common.h"

namespace temper::inline schedules {
namespace {

// Only a schedule that splits K has a seventh knob.
gpu::TiledKnobs tiled_knobs(const Point& p, bool splits = false) {
  return {
      .tile = {p[0], p[1], p[4] * p[5], splits ? p[6] : 1}, .each_m = p[2], .each_n = p[3], .slices = p[5]};
}

// A thread's share of a step of both operands.
int64_t staged_by_thread(const gpu::TiledKnobs& knobs) {
  return knobs.tile.k * (knobs.tile.m + knobs.tile.n) / knobs.threads();
}

double tiled_cycles(const gpu::Traits& traits, const MatmulShape& shape,
                    const std::array<gpu::Operand, 2>& operands, const gpu::TiledKnobs& knobs) {
  const gpu::Tiling& tile = knobs.tile;
  const auto steps = static_cast<double>(tile.steps(shape));
  const int64_t sums = knobs.each_m * knobs.each_n;
  const int64_t depth = tile.k / knobs.slices;
  // Shared memory gives a warp a word a cycle at worst, while it could multiply four.
  const int64_t reads = knobs.each_m + knobs.each_n;
  const int64_t instructions = std::max(depth * (sums + reads / 2), depth * reads * 5 / 2) +
                               4 * staged_by_thread(knobs) + 24 +
                               gpu::gathering(operands, tile, knobs.threads(), 4).instructions;
  const double loop = gpu_model::cycles(
      traits,
      gpu_model::Tiled{
          .blocks = {tile.blocks(shape), knobs.threads(), knobs.registers(operands), knobs.shared_bytes()},
          .arithmetic_cycles = steps * static_cast<double>(instructions * knobs.threads()) / 128,
          .warps_needed = 2,
          .bytes = steps *
                   static_cast<double>(tile.k *
                                       (tile.m * bits_of(shape.a.dtype) + tile.n * bits_of(shape.b.dtype))) /
                   8,
          .waiting_cycles = 500 * steps,
          .ending_cycles = 600 + static_cast<double>(tile.m * tile.n * (2 + knobs.slices)) / 24});
  return loop + parts_cycles(traits, shape, tile);
}

Space tiled_space(const gpu::Varying<gpu::Matmul>& matmul, const gpu::Traits& traits,
                  std::optional<int64_t> least_parts) {
  const MatmulShape shape = matmul.shape;
  const std::array operands = gpu::operands_of(matmul);
  // Gathering, zero points and scales take the registers that the largest tiles would need.
  const int64_t most_sums = matmul.implicit || matmul.quantized || matmul.blocked ? 64 : 128;
  Space space{
      .knobs = {powers_of_two("tile_m", 16, 256, "output rows to a block"),
                powers_of_two("tile_n", 16, 256, "output columns to a block"),
                powers_of_two("each_m", 2, 16, "output rows to a thread"),
                powers_of_two("each_n", 4, 16, "output columns to a thread"),
                powers_of_two("depth", 4, 32, "what a slice takes of K in a step"),
                powers_of_two("slices", 1, 8, "groups of threads that share each step of K")},
      .constraints = {fits_device(
                          traits, [](const Point& p) { return tiled_knobs(p).threads(); },
                          [](const Point& p) { return tiled_knobs(p).shared_bytes(); }),
                      {fmt::format(
                           "a thread has at most {} sums, 2048 products in a step, and 64 elements to stage",
                           most_sums),
                       [=](const Point& p) {
                         return p[2] * p[3] <= most_sums && p[2] * p[3] * p[4] <= 2048 &&
                                staged_by_thread(tiled_knobs(p)) <= 64;
                       }}},
      .cost = [=](const Point& p) {
        return tiled_cycles(traits, shape, operands, tiled_knobs(p, least_parts.has_value()));
      }};
  if (least_parts) space.knobs.push_back(parts_knob(traits, shape, *least_parts));
  return space;
}

}  // namespace

Implementation tiled_schedule(GpuSchedule named, MatmulOf matmul_of, std::optional<int64_t> least_parts) {
  named.space = [=](const Workload& workload, const gpu::Traits& traits) {
    return tiled_space(varying(workload, matmul_of), traits, least_parts);
  };
  named.launches = [=](const Workload& workload, const gpu::Platform& platform, const Point& p) {
    return gpu::tiled_matmul(platform, varying(workload, matmul_of), tiled_knobs(p, least_parts.has_value()));
  };
  return implement_on_gpu(named);
}

}  // namespace temper::inline schedules

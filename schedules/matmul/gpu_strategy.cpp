#include "kernels/gpu/nbits/blocked.h"
#include "schedules/matmul/gpu_common.h"

namespace temper::inline schedules {
namespace {

constexpr int64_t least_split_k = 512;

// A K that varies may be shorter than the one for which it was chosen.
Obstacle has_few_tiles(const gpu::Varying<gpu::Matmul>& matmul, const gpu::Traits& traits) {
  const MatmulShape& shape = matmul.shape;
  const bool k_varies = matmul.other_or_now().shape.k != shape.k;
  if ((shape.k >= least_split_k || k_varies) && gpu::Tiling{64, 64, 1}.blocks(shape) < traits.units)
    return std::nullopt;
  return fmt::format("needs K of at least {}, and too few outputs to fill the GPU",
                     matmul.quantized ? 4 * least_split_k : least_split_k);
}

Obstacle is_narrow(const MatmulShape& shape) {
  if (shape.m <= most_streamed_rows || shape.n <= 4) return std::nullopt;
  return fmt::format("needs at most {} rows or 4 columns, but the output is {}x{}", most_streamed_rows,
                     shape.m, shape.n);
}

Obstacle streams_into_mma(const gpu::Varying<gpu::Matmul>& matmul) {
  if (auto obstacle = is_narrow(matmul.shape)) return obstacle;
  for (const gpu::Operand& operand : gpu::operands_of(matmul)) {
    if (!operand.depth_major || operand.aligned < gpu::widest(matmul.shape.a.dtype))
      return "needs K last in both inputs, and a multiple of 8";
  }
  if (matmul.blocked && gpu::scale_run(*matmul.blocked) < 32) return "needs blocks that are multiples of 32";
  return std::nullopt;
}

}  // namespace

Strategy products_on_gpu(MatmulOf matmul_of) {
  const Implementation tiled = tiled_schedule(
      {.name = "tiled", .version = 2, .summary = "tiles in shared memory and in registers, double-buffered"},
      matmul_of, std::nullopt);
  const Implementation split_k = tiled_schedule(
      {.name = "split_k", .version = 2, .summary = "the same tiles, with K cut among blocks"}, matmul_of, 2);
  const auto suits_split_k = [=](const Workload& workload, const Target& target) {
    return has_few_tiles(varying(workload, matmul_of), target.gpu->traits());
  };
  const auto splitting_pays = [=](const Workload& workload, const Target& /*target*/) {
    return workload.anchor().varying_axes.empty() || matmul_of(workload).shape.k >= least_split_k;
  };
  const auto suits_streaming = [=](const Workload& workload, const Target& /*target*/) {
    return is_narrow(matmul_of(workload).shape);
  };
  Strategy strategy;
  strategy.add(tiled, {.plevel = 10});
  strategy.when(suits_split_k).add(split_k, {.plevel = 12, .pays = splitting_pays});
  strategy.when(suits_streaming).add(streaming_schedule(matmul_of), {.plevel = 20});
  return strategy;
}

Strategy products_on_cuda(MatmulOf matmul_of, const Condition& suits) {
  const Implementation mma = mma_schedule(
      {.name = "mma", .summary = "tensor cores with mma.sync, fed by a ring of cp.async copies"}, matmul_of);
  const auto suits_streaming = [=](const Workload& workload, const Target& target) -> Obstacle {
    if (auto obstacle = suits(workload, target)) return obstacle;
    return streams_into_mma(varying(workload, matmul_of));
  };
  // Its accesses take only 8 weights in blocks, and for one row the other kernel has time to spare.
  const auto streaming_pays = [=](const Workload& workload, const Target& /*target*/) {
    const gpu::Matmul matmul = matmul_of(workload);
    return !matmul.blocked || matmul.shape.m > 1;
  };
  Strategy strategy = products_on_gpu(matmul_of);
  strategy.when(suits).add(mma, {.plevel = 15});
  strategy.when(suits_streaming)
      .add(mma_streaming_schedule(matmul_of), {.plevel = 22, .pays = streaming_pays});
  return strategy;
}

}  // namespace temper::inline schedules

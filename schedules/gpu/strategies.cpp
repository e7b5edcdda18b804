#include "schedules/gpu/strategies.h"

#include "schedules/gpu/schedules.h"

namespace temper::inline schedules {
namespace {

Strategy matmul_on_gpu() {
  Strategy strategy;
  strategy.add(gpu_tiled(), {.plevel = 10});
  strategy.when(has_few_long_tiles).add(gpu_split_k(), {.plevel = 12});
  strategy.when(is_narrow_product).add(gpu_streaming(), {.plevel = 20});
  return strategy;
}

Strategy matmul_on_cuda() {
  Strategy strategy = matmul_on_gpu();
  strategy.when(suits_mma).add(gpu_mma(), {.plevel = 15});
  strategy.when(suits_wgmma).add(gpu_wgmma(), {.plevel = 17});
  strategy.when(suits_mma_streaming).add(gpu_mma_streaming(), {.plevel = 22});
  strategy.when(suits_cublaslt).add(cublaslt_matmul(), {.plevel = 7});
  strategy.when(suits_cublas).add(cublas_matmul(), {.plevel = 6});
  return strategy;
}

// temper's own kernels don't use AMD's matrix cores, so the library is the better guess.
Strategy dense_on_rocm() {
  Strategy strategy = matmul_on_gpu();
  strategy.when(suits_rocblas).add(rocblas_matmul(), {.plevel = 15});
  return strategy;
}

Strategy lines_on_gpu() {
  Strategy strategy;
  strategy.add(gpu_block_lines(), {.plevel = 10});
  strategy.when(has_short_lines).add(gpu_warp_lines(), {.plevel = 15});
  strategy.when(has_few_long_lines).add(gpu_split_lines(), {.plevel = 15});
  return strategy;
}

Strategy pool_on_gpu() {
  Strategy strategy;
  strategy.when(has_small_window).add(gpu_pool(), {.plevel = 20});
  for (const Strategy lines = lines_on_gpu(); const Strategy::Member& member : lines.members())
    strategy.when(with_large_window(member.condition)).add(*member.implementation, {member.plevel});
  return strategy;
}

Strategy reduce_on_gpu() {
  Strategy strategy;
  for (const Strategy lines = lines_on_gpu(); const Strategy::Member& member : lines.members())
    strategy.when(on_floats(member.condition)).add(*member.implementation, {member.plevel});
  strategy.when(reduces_integers).add(gpu_serial(), {.plevel = 10});
  return strategy;
}

Strategy injective_on_gpu() {
  Strategy strategy;
  strategy.add(gpu_map(), {.plevel = 10});
  strategy.when(turns_its_input).add(gpu_transpose(), {.plevel = 15});
  return strategy;
}

GenericFunction<Strategy>::Body only(Implementation (*make)()) {
  return [make] {
    Strategy strategy;
    strategy.add(make());
    return strategy;
  };
}

}  // namespace

void add_gpu_strategies(Registry& registry) {
  registry.strategy("dense").on("gpu", matmul_on_gpu).on("cuda", matmul_on_cuda).on("rocm", dense_on_rocm);
  registry.strategy("batch_matmul").on("gpu", matmul_on_gpu).on("cuda", matmul_on_cuda);
  registry.strategy("binary_dense").on("gpu", matmul_on_gpu);
  for (const char* family : {"softmax", "normalization", "global_pool"})
    registry.strategy(family).on("gpu", lines_on_gpu);
  registry.strategy("reduce").on("gpu", reduce_on_gpu);
  registry.strategy("scan").on("gpu", only(gpu_serial));
  registry.strategy("pool").on("gpu", pool_on_gpu);
  registry.strategy("lrn").on("gpu", only(gpu_lrn));
  registry.strategy("injective").on("gpu", injective_on_gpu);
  registry.strategy("binarize_pack").on("gpu", only(gpu_map));
}

}  // namespace temper::inline schedules

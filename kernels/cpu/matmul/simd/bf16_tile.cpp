// The tiles of bf16 pairs.
#include "kernels/cpu/matmul/simd/tile.h"
#include "kernels/cpu/simd/bf16_products.h"

namespace temper::cpu::TEMPER_ISA {
#if TEMPER_HAS_BF16
namespace {

// They prefetch at their own pace, or at a quarter of it.
TileMicrokernel find_bf16_tiles(int64_t rows, int64_t vectors, int64_t round_step) {
  return with_constant<1, 2, 3, 4, 5, max_bf16_rows>(rows, [&]<int Rows>(Constant<Rows>) {
    return with_constant<1, 2, 3, max_tile_vectors>(vectors, [&]<int Vectors>(Constant<Vectors>) {
      return round_step > Vectors * lanes ? panel_tiles<Bf16Products, Rows, Vectors, tile_round * Vectors>
                                          : panel_tiles<Bf16Products, Rows, Vectors, Vectors>;
    });
  });
}

}  // namespace

extern constinit const MatmulTiles bf16_tiles{
    {0, max_bf16_rows, max_bf16_rows, max_bf16_rows, max_bf16_rows}, find_bf16_tiles, longest_tile_sum / 2};
#else
extern constinit const MatmulTiles bf16_tiles{};
#endif
}  // namespace temper::cpu::TEMPER_ISA

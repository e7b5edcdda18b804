// Tiles of f32 whose panel is in a narrower dtype. They widen it in registers, and store what they have
// widened for the tiles below them. Their arithmetic hides those stores, which a pass of its own would wait
// for.
#include "kernels/cpu/matmul/simd/tile.h"
#include "kernels/cpu/simd/narrow_types.h"

namespace temper::cpu::TEMPER_ISA {
namespace {

template <class Stored, int Rows, int Vectors>
TEMPER_INLINE inline void add_widened_products(Vec (&sums)[Rows][Vectors], const TileRun& run) {
  constexpr int64_t width = Vectors * lanes;
  constexpr int64_t line = line_floats * sizeof(float) / sizeof(Stored);
  RowsOfA<Rows> a(run.a, run.a_stride);
  const auto* b = reinterpret_cast<const Stored*>(run.b);
  const int64_t ahead = run.widening.prefetch * width * static_cast<int64_t>(sizeof(float) / sizeof(Stored));
  const bool keeps = run.widening.keeps;
  float* wide = run.widening.to;
#pragma GCC unroll 1
  for (const Stored* const end = b + run.depth * width; b != end; b += width) {
    TEMPER_UNROLL for (int64_t at = 0; at < width; at += line) prefetch_for_later(address_of(b, ahead + at));
    Vec row[Vectors];
    TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) row[v] = widened(b + v * lanes);
    if (keeps) {
      TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) store(wide + v * lanes, row[v]);
      wide += width;
    }
    add_outer_product_of(sums, a, 0, [&](int v) TEMPER_INLINE { return row[v]; });
    a.advance(1);
  }
}

template <int Rows, int Vectors>
void widening_tile(const TileRun& run) {
  Vec sums[Rows][Vectors] = {};
  if (run.widening.dtype == DType::f16) {
    add_widened_products<Half>(sums, run);
  } else if (run.widening.dtype == DType::bf16) {
    add_widened_products<Brain>(sums, run);
  } else {
    add_widened_products<int8_t>(sums, run);
  }
  finish_tile(sums, run, run.bias, run.y, Some{run.columns - (Vectors - 1) * lanes});
}

}  // namespace

TileMicrokernel find_widening_tile(int64_t rows, int64_t vectors) {
  return with_constant<1, 2, 3, 4, 5, max_widening_rows>(rows, [&]<int Rows>(Constant<Rows>) {
    return with_constant<1, 2, 3, max_tile_vectors>(vectors,
                                                    []<int Vectors>(Constant<Vectors>) -> TileMicrokernel {
                                                      if constexpr (Rows <= max_tile_rows(Vectors))
                                                        return widening_tile<Rows, Vectors>;
                                                      return nullptr;
                                                    });
  });
}

}  // namespace temper::cpu::TEMPER_ISA

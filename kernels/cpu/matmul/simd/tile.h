// The microkernel: Rows x Vectors sums stay in registers while K passes.
// Every smaller tile is compiled too, so an edge runs at nearly full speed and touches nothing outside Y.
#pragma once

#include "kernels/cpu/matmul/microkernels.h"
#include "kernels/cpu/simd/register_tile.h"

namespace temper::cpu::TEMPER_ISA {

// x86 can add a stride once or twice to an address for nothing, so one pointer serves three rows.
template <int Rows>
class RowsOfA {
 public:
  TEMPER_INLINE RowsOfA(const float* a, int64_t stride)
      : stride_bytes_(stride * static_cast<int64_t>(sizeof(float))) {
    TEMPER_UNROLL for (int i = 0; i < groups; ++i) firsts_[i] = a + stride * 3 * i;
  }

  TEMPER_INLINE Vec broadcast(int row, int k) const {
    return splat(load<float>(reinterpret_cast<const char*>(firsts_[row / 3] + k) + row % 3 * stride_bytes_));
  }

  // Hides how the rows are related. Otherwise g++ keeps an offset for every row and step, and spills them.
  TEMPER_INLINE void advance(int64_t steps) {
    TEMPER_UNROLL for (const float*& first : firsts_) {
      first += steps;
      asm("" : "+r"(first), "+r"(stride_bytes_));
    }
  }

 private:
  static constexpr int groups = (Rows + 2) / 3;
  const float* firsts_[groups];
  int64_t stride_bytes_;
};

// What the sums are added to comes last, so that waiting for it overlaps the products.
template <int Rows, int Vectors, class Last>
TEMPER_INLINE inline void complete_sums(Vec (&sums)[Rows][Vectors], const TileRun& run, const float* bias,
                                        const float* y, Last last) {
  if (const float* const start = run.accumulate ? y : bias; start != nullptr) {
    for_tile(sums, start, run.accumulate ? run.y_stride : 0, last,
             [](Vec& sum, const float* from, auto piece) TEMPER_INLINE { sum += piece.load(from); });
  }
  if (run.rectify) {
    TEMPER_UNROLL for (auto& row : sums) { TEMPER_UNROLL for (Vec& sum : row) sum = max(Vec{}, sum); }
  }
}

template <int Rows, int Vectors, class Last>
TEMPER_INLINE inline void finish_tile(Vec (&sums)[Rows][Vectors], const TileRun& run, const float* bias,
                                      float* y, Last last) {
  complete_sums(sums, run, bias, y, last);
  for_tile(sums, y, run.y_stride, last,
           [](Vec sum, float* to, auto piece) TEMPER_INLINE { piece.store(to, sum); });
}

// It prefetches `Lines` cache lines in a round. If that keeps pace with its own reading, they are its own.
template <class Products, int Rows, int Vectors, int Lines>
void panel_tiles(const TileRun& run) {
  constexpr int64_t width = Vectors * lanes;
  for (int64_t tile = 0; tile < run.count; ++tile) {
    Vec sums[Rows][Vectors] = {};
    RowsOfA<Rows> a(run.a + tile * run.row_step * run.a_stride, run.a_stride);
    const float* b = run.b + tile * run.b_step;
    const float* const end = b + run.depth * width;
    uintptr_t ahead = address_of(run.ahead.at, tile * run.ahead.tile_step);
    const uintptr_t ahead_step = run.ahead.round_step * sizeof(float);
    for (const float* const stop = end - run.depth % tile_round * width; b != stop; b += tile_round * width) {
      TEMPER_UNROLL for (int k = 0; k < tile_round; ++k) {
        TEMPER_UNROLL for (int line = k * Lines / tile_round; line < (k + 1) * Lines / tile_round; ++line) {
          const uintptr_t address = ahead + line * line_floats * sizeof(float);
          Lines* line_floats >= tile_round* width ? prefetch(address) : prefetch_for_later(address);
        }

        add_outer_product<Products>(sums, a, k, b + k * width);
      }
      a.advance(tile_round);
      ahead += ahead_step;
    }
#pragma GCC unroll 1
    for (; b != end; b += width) {
      add_outer_product<Products>(sums, a, 0, b);
      a.advance(1);
    }

    float* const y = run.y + tile * (run.row_step * run.y_stride + run.column_step);
    const float* const bias = run.bias != nullptr ? run.bias + tile * run.column_step : nullptr;
    if constexpr (requires { &Products::store_rounded; }) {
      if (const auto [rounded, stride] = run.rounded; rounded != nullptr) {
        complete_sums(sums, run, bias, y, Full{});
        for_tile(sums, rounded + tile * (run.row_step * stride + run.column_step), stride, Full{},
                 [](Vec sum, uint16_t* to, Full) TEMPER_INLINE { Products::store_rounded(to, sum); });
        continue;
      }
    }
    run.columns == width ? finish_tile(sums, run, bias, y, Full{})
                         : finish_tile(sums, run, bias, y, Partial{run.columns - (width - lanes)});
  }
}

}  // namespace temper::cpu::TEMPER_ISA

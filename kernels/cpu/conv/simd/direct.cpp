// The register tiles of the direct convolution. Every smaller tile is compiled too, for the edges.
#include <type_traits>

#include "kernels/cpu/conv/direct_microkernels.h"
#include "kernels/cpu/simd/bf16_products.h"
#include "kernels/cpu/simd/loops.h"
#include "kernels/cpu/simd/register_tile.h"

namespace temper::cpu::TEMPER_ISA {
namespace {

// Each pixel's window has a register, and one more holds the place in all of them.
template <int Rows>
struct WindowRows {
  uintptr_t starts[Rows];
  uintptr_t at;

  TEMPER_INLINE Vec broadcast(int row, int k) const {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return splat(reinterpret_cast<const float*>(starts[row] + at)[k]);
  }

  // Hides that the addresses are the same as before. Otherwise g++ keeps each sum of them, and spills those.
  TEMPER_INLINE void advance(int64_t steps) {
    at += steps * sizeof(float);
    TEMPER_UNROLL for (uintptr_t& start : starts) asm volatile("" : "+r"(start), "+r"(at));
  }
};

template <class Stored, int Rows, int Vectors, class Last>
TEMPER_INLINE inline void finish_pixels(Vec (&sums)[Rows][Vectors], const DirectRun& run, int64_t y_offset,
                                        Last last) {
  const auto add = [&](const float* start) TEMPER_INLINE {
    for_tile(sums, reinterpret_cast<const Stored*>(start) + y_offset, run.y_stride, last,
             [](Vec& sum, const Stored* from, auto piece)
                 TEMPER_INLINE { sum += load_widened(from, piece); });
  };
  const Epilogue& epilogue = run.epilogue;
  if (run.accumulates) {
    add(run.y);
  } else if (epilogue.bias != nullptr) {
    // Each vector is loaded once, since a tile with few terms is bound by its loads.
    TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) {
      const Vec bias =
          v + 1 < Vectors ? load(epilogue.bias + v * lanes) : last.load(epilogue.bias + v * lanes);
      TEMPER_UNROLL for (auto& row : sums) row[v] += bias;
    }
  }
  if (epilogue.residual != nullptr) add(epilogue.residual);
  if (epilogue.low != -infinity) {
    const Vec low = splat(epilogue.low);
    TEMPER_UNROLL for (auto& row : sums) { TEMPER_UNROLL for (Vec& sum : row) sum = max(low, sum); }
  }
  if (epilogue.high != infinity) {
    const Vec high = splat(epilogue.high);
    TEMPER_UNROLL for (auto& row : sums) { TEMPER_UNROLL for (Vec& sum : row) sum = min(high, sum); }
  }
  for_tile(sums, reinterpret_cast<Stored*>(run.y) + y_offset, run.y_stride, last,
           [](Vec sum, Stored* to, auto piece) TEMPER_INLINE {
             if constexpr (std::is_same_v<Stored, Brain>) {
               Bf16Products::store_rounded(to, sum);
             } else {
               piece.store(to, sum);
             }
           });
}

template <class Products, int Rows, int Vectors>
const PixelTile* pixel_tiles(DirectRun& run, const PixelTile* tile) {
  constexpr int64_t width = Vectors * lanes;
  uintptr_t ahead = run.ahead.at;
  for (; tile->rows == Rows; ++tile) {
    Vec sums[Rows][Vectors] = {};
    const float* b = run.weights;
    for (int64_t i = run.first_segment; i < run.end_segment; ++i) {
      const WindowSegment segment = run.segments[i];
      const uintptr_t* const starts = tile->windows + i * tile->step;
      WindowRows<Rows> a;
      TEMPER_UNROLL for (int r = 0; r < Rows; ++r) a.starts[r] = starts[r];
      a.at = (segment.offset + run.channel) * sizeof(float);
      const float* const end = b + segment.length * width;
      for (const float* const stop = b + (segment.length & -direct_round) * width; b != stop;
           b += direct_round * width) {
        TEMPER_UNROLL for (int k = 0; k < direct_round; ++k) {
          if (k % 2 == 0) prefetch_for_later(ahead + k / 2 * line_floats * sizeof(float));
          add_outer_product<Products>(sums, a, k, b + k * width);
          a.advance(k + 1 == direct_round ? direct_round : 0);
        }
        ahead += run.ahead.step;
      }
#pragma GCC unroll 1
      for (; b != end; b += width) {
        add_outer_product<Products>(sums, a, 0, b);
        a.advance(1);
      }
    }
    if constexpr (std::is_same_v<Products, Bf16Products>) {
      if (run.is_bf16) {
        finish_pixels<Brain>(sums, run, tile->y_offset, Full{});
        continue;
      }
    }
    run.columns == width
        ? finish_pixels<float>(sums, run, tile->y_offset, Full{})
        : finish_pixels<float>(sums, run, tile->y_offset, Partial{run.columns - (width - lanes)});
  }
  run.ahead.at = ahead;
  return tile;
}

template <class Products, int MostRows, int Rows = 1, int Vectors = 1>
constexpr DirectMicrokernels with_pixel_tiles(DirectMicrokernels table) {
  table.tiles[Vectors][Rows] = pixel_tiles<Products, Rows, Vectors>;
  table.max_rows[Vectors] = Rows;
  if constexpr (Rows < max_tile_rows(Vectors) && Rows < MostRows) {
    return with_pixel_tiles<Products, MostRows, Rows + 1, Vectors>(table);
  } else if constexpr (Vectors < max_direct_vectors) {
    return with_pixel_tiles<Products, MostRows, 1, Vectors + 1>(table);
  } else {
    return table;
  }
}

}  // namespace

extern constinit const DirectMicrokernels direct_microkernels =
    with_pixel_tiles<FloatProducts, max_direct_rows>({});
#if TEMPER_HAS_BF16
extern constinit const DirectMicrokernels bf16_direct_microkernels =
    with_pixel_tiles<Bf16Products, max_bf16_rows>({});
#else
extern constinit const DirectMicrokernels bf16_direct_microkernels{};
#endif

}  // namespace temper::cpu::TEMPER_ISA

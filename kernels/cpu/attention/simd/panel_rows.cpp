// Between rows in memory and the lanes of a panel: its queries, its mask and its results.
#include "kernels/cpu/attention/simd/parts.h"

namespace temper::cpu::TEMPER_ISA {
namespace {

// `Count` vectors that are `Step` apart become their even parts, followed by their odd parts.
template <int Count, int Step, auto Even, auto Odd>
TEMPER_INLINE inline void unzip_vectors(Vec* vectors) {
  Vec given[Count];
  TEMPER_UNROLL for (int i = 0; i < Count; ++i) given[i] = vectors[i * Step];
  TEMPER_UNROLL for (int i = 0; i < Count / 2; ++i) {
    vectors[i * Step] = shuffle<Even>(given[2 * i], given[2 * i + 1]);
    vectors[(i + Count / 2) * Step] = shuffle<Odd>(given[2 * i], given[2 * i + 1]);
  }
}

// Unzipping 2^n vectors n times transposes them. This does so within the quads, and then among them.
TEMPER_INLINE inline void transpose_square(Vec (&square)[lanes]) {
  TEMPER_UNROLL for (int first = 0; first < lanes; first += 4) {
    unzip_vectors<4, 1, within_quad<0>, within_quad<1>>(square + first);
    unzip_vectors<4, 1, within_quad<0>, within_quad<1>>(square + first);
  }
  TEMPER_UNROLL for (int first = 0; first < 4; ++first) {
    TEMPER_UNROLL for (int round = 0; round < lanes / 8; ++round)
        unzip_vectors<lanes / 4, 4, among_quads<0>, among_quads<1>>(square + first);
  }
}

void widen_square(ListedRows from, int64_t at, int64_t columns, Vec* square) {
  with_mask_type(from.dtype, [&]<class Stored>() TEMPER_INLINE {
    for (int row = 0; row < lanes; ++row) {
      const Stored* const x = static_cast<const Stored*>(from.rows[row]) + at;
      square[row] = columns == lanes ? load_widened(x, Full{}) : load_widened(x, Partial{columns});
    }
  });
}

// Calls body(column, its elements in the first `lanes` rows) for up to `lanes` columns from `at` on.
template <class Body>
TEMPER_INLINE inline void for_columns_of(ListedRows from, int64_t at, int64_t columns, const Body& body) {
  Vec square[lanes];
  if (from.dtype == DType::f32 && columns == lanes) {
    TEMPER_UNROLL for (int row = 0; row < lanes; ++row) square[row] =
        load(static_cast<const float*>(from.rows[row]) + at);
  } else {
    Vec staged[lanes];
    widen_square(from, at, columns, staged);
    TEMPER_UNROLL for (int row = 0; row < lanes; ++row) square[row] = staged[row];
  }
  transpose_square(square);
  TEMPER_UNROLL for (int column = 0; column < lanes; ++column) {
    if (column < columns) body(at + column, square[column]);
  }
}

}  // namespace

void load_panel_queries(const QueryPanel& panel, ListedRows q, float scale) {
  const int64_t width = panel.vectors * lanes;
  for (int64_t first = 0; first < width; first += lanes) {
    store(panel.tops + first, splat(-infinity));
    store(panel.totals + first, Vec{});
    float* const to = panel.q + first;
    for (int64_t at = 0; at < panel.head_size; at += lanes) {
      for_columns_of({q.rows + first, q.dtype}, at, smaller(lanes, panel.head_size - at),
                     [&](int64_t column, Vec x) TEMPER_INLINE { store(to + column * width, x * scale); });
    }
  }
}

void add_panel_mask(const QueryPanel& panel, int64_t begin, int64_t end) {
  const int64_t width = panel.vectors * lanes;
  for (int64_t first = 0; first < width; first += lanes) {
    float* const scores = panel.scores + first;
    for (int64_t at = begin; at < end; at += lanes - at % lanes) {
      if (const auto [least, greatest] = panel.strips[at / strip_keys]; least == 0 && greatest == 0) continue;
      for_columns_of({panel.mask.rows + first, panel.mask.dtype}, at, smaller(lanes - at % lanes, end - at),
                     [&](int64_t key, Vec added) TEMPER_INLINE {
                       float* const score = scores + (key - begin) * width;
                       store(score, load(score) + added);
                     });
    }
  }
}

bool store_panel_results(const QueryPanel& panel, const float* factors, void* const* y, DType dtype,
                         int64_t count) {
  const int64_t width = panel.vectors * lanes;
  Vec zeros{};  // Or NaNs, if a sum is not finite.
  for (int64_t first = 0; first < count; first += lanes) {
    const Vec factor = load(factors + first);
    for (int64_t at = 0; at < panel.value_size; at += lanes) {
      const int64_t columns = smaller(lanes, panel.value_size - at);
      Vec square[lanes];
      Vec checks[4] = {};
      TEMPER_UNROLL for (int column = 0; column < lanes; ++column) {
        const Vec sum = column < columns ? load(panel.sums + (at + column) * width + first) : Vec{};
        checks[column % 4] = fma(sum, Vec{}, checks[column % 4]);
        square[column] = sum * factor;
      }
      zeros += (checks[0] + checks[1]) + (checks[2] + checks[3]);
      transpose_square(square);
      if (dtype == DType::f32 && columns == lanes && first + lanes <= count) {
        TEMPER_UNROLL for (int row = 0; row < lanes; ++row)
            store(static_cast<float*>(y[first + row]) + at, square[row]);
        continue;
      }
      Vec staged[lanes];
      TEMPER_UNROLL for (int row = 0; row < lanes; ++row) staged[row] = square[row];
#pragma GCC unroll 1
      for (int64_t row = 0; row < smaller(lanes, count - first); ++row)
        store_in_row(y[first + row], dtype, at, columns, staged[row]);
    }
  }
  return all_below(zeros, 1);
}

// It reads a few rows at a time, since the processor prefetches only so many streams.
void summarize_mask_strips(ListedRows mask, int64_t rows, int64_t keys, MaskStrip* strips) {
  constexpr int64_t streams = 16;
  for (int64_t key = 0; key < keys; key += strip_keys) strips[key / strip_keys] = {infinity, -infinity};
  with_mask_type(mask.dtype, [&]<class Stored>() TEMPER_INLINE {
    for (int64_t first = 0; first < rows; first += streams) {
      for_vectors<1>(keys, [&](int64_t at, int /*way*/, auto piece) TEMPER_INLINE {
        Vec lows = splat(infinity);
        Vec highs = splat(-infinity);
        for (int64_t row = first; row < smaller(first + streams, rows); ++row) {
          const Vec added = load_widened(static_cast<const Stored*>(mask.rows[row]) + at, piece);
          lows = min(added, lows);
          highs = max(min(added, splat(infinity)), highs);
        }
        MaskStrip& strip = strips[at / strip_keys];
        strip = {-max_lanes(max(within(piece, -lows, splat(-infinity)), splat(-strip.least))),
                 max_lanes(max(within(piece, highs, splat(-infinity)), splat(strip.greatest)))};
      });
    }
  });
}

}  // namespace temper::cpu::TEMPER_ISA

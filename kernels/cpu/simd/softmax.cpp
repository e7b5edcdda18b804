// Three passes: the maximum, the exponentials with their sum, and the scaling.
// The maximum need not keep a NaN: it reaches the sum through its exponential, and from there the whole line.
#include "kernels/cpu/simd/declarations.h"
#include "kernels/cpu/simd/functions.h"
#include "kernels/cpu/simd/loops.h"

namespace temper::cpu::TEMPER_ISA {
namespace {

template <int Unroll>
TEMPER_INLINE inline Vec unfolded_max(const float* x, int64_t length) {
  Vec tops[Unroll];
  TEMPER_UNROLL for (Vec& top : tops) top = splat(-infinity);
  for_vectors<Unroll>(length, [&](int64_t at, int way, auto piece) TEMPER_INLINE {
    tops[way] = max(piece.load(x + at, -infinity), tops[way]);
  });
  TEMPER_UNROLL for (int way = 1; way < Unroll; ++way) tops[0] = max(tops[0], tops[way]);
  return tops[0];
}

template <int Unroll>
TEMPER_INLINE inline void find_maxima(const float* x, int64_t stride, int64_t rows, int64_t length,
                                      float* tops) {
  Vec unfolded[lanes];
  for (int64_t r = 0; r < rows; ++r) unfolded[r] = unfolded_max<Unroll>(x + r * stride, length);
  if (rows == lanes) return store(tops, fold_each(unfolded, max));
  for (int64_t r = 0; r < rows; ++r) tops[r] = max_lanes(unfolded[r]);
}

// Each pass ends in a chain of dependent steps. Taking several rows through a pass lets those chains overlap.
// The second pass has time to spare for memory, so it fetches the next rows.
template <int Unroll, bool Log>
void softmax_rows(const LineBlock block) {
  const int64_t rows = smaller(block.rows, lanes);
  const int64_t x_ahead = block.prefetch != 0 ? rows * block.stride : 0;
  for (int64_t first = 0; first < block.lines; first += rows) {
    const int64_t count = smaller(rows, block.lines - first);
    const auto x = [&](int64_t r) { return block.x + (first + r) * block.stride; };
    const auto y = [&](int64_t r) { return block.y + (first + r) * block.y_stride; };
    float tops[lanes];
    find_maxima<Unroll>(x(0), block.stride, count, block.length, tops);
    const Vec totals = sum_each_line<Unroll>(
        count, block.length, 1,
        [&]<int Vectors>(int64_t r, int64_t at, Constant<Vectors>, auto piece, Vec* sums) TEMPER_INLINE {
          if (block.prefetch != 0) {
            prefetch_vectors<Vectors>(x(r) + at, x_ahead);
            prefetch_vectors<Vectors>(y(r) + at, block.prefetch);
          }
          Vec powers[Vectors];
          TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) powers[v] =
              quick_exponential(piece.load(x(r) + at + v * lanes, -infinity) - tops[r]);
          TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) {
            if constexpr (!Log) piece.store(y(r) + at + v * lanes, powers[v]);
            sums[v] += powers[v];
          }
        });
    float factors[lanes];
    store(factors, Log ? logarithm(totals) : 1 / totals);
    for (int64_t r = 0; r < count; ++r) {
      const float* const from = Log ? x(r) : y(r);
      float* const to = y(r);
      const Vec top = splat(tops[r]);
      const Vec factor = splat(factors[r]);
      for_vectors<Unroll>(block.length, [&](int64_t at, int /*way*/, auto piece) TEMPER_INLINE {
        piece.store(to + at, Log ? piece.load(from + at) - top - factor : piece.load(from + at) * factor);
      });
    }
  }
}

// Each lane is a line of its own.
template <int Vectors, bool Log, class Piece>
void column_strip(const LineBlock block, int64_t column, Piece piece) {
  const auto for_rows = [&](int64_t first, int64_t end, const auto& body) TEMPER_INLINE {
    for (int64_t row = first; row < end; ++row) {
      const float* const x = block.x + row * block.stride + column;
      float* const y = block.y + row * block.y_stride + column;
      TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) body(x + v * lanes, y + v * lanes, v);
    }
  };

  Vec tops[Vectors];
  TEMPER_UNROLL for (Vec& top : tops) top = splat(-infinity);
  for_rows(0, block.length,
           [&](const float* x, float* /*y*/, int v) TEMPER_INLINE { tops[v] = max(piece.load(x), tops[v]); });

  WideVec totals[Vectors] = {};
  for (int64_t start = 0; start < block.length; start += terms_a_lane) {
    Vec sums[Vectors] = {};
    for_rows(start, smaller(start + terms_a_lane, block.length),
             [&](const float* x, float* y, int v) TEMPER_INLINE {
               const Vec power = quick_exponential(piece.load(x) - tops[v]);
               if (!Log) piece.store(y, power);
               sums[v] += power;
             });
    TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) totals[v] += __builtin_convertvector(sums[v], WideVec);
  }

  Vec factors[Vectors];
  for (int v = 0; v < Vectors; ++v) {
    const Vec sum = __builtin_convertvector(totals[v], Vec);
    factors[v] = Log ? logarithm(sum) : 1 / sum;
  }
  for_rows(0, block.length, [&](const float* x, float* y, int v) TEMPER_INLINE {
    piece.store(y, Log ? piece.load(x) - tops[v] - factors[v] : piece.load(y) * factors[v]);
  });
}

template <bool Log>
void along_rows(const LineBlock& block) {
  with_unroll(block.unroll, [&]<int Unroll>(Constant<Unroll>) { softmax_rows<Unroll, Log>(block); });
}

template <bool Log>
void along_columns(const LineBlock& block) {
  with_unroll(block.unroll, [&]<int Unroll>(Constant<Unroll>) {
    for_vector_groups<Unroll>(block.lines, [&]<int Vectors>(int64_t column, Constant<Vectors>, auto piece) {
      column_strip<Vectors, Log>(block, column, piece);
    });
  });
}

}  // namespace

LineLeaves softmax_leaves(bool logarithm) {
  return logarithm ? LineLeaves{along_rows<true>, along_columns<true>}
                   : LineLeaves{along_rows<false>, along_columns<false>};
}

}  // namespace temper::cpu::TEMPER_ISA

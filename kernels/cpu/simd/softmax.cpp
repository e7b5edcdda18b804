// Three passes: the maximum, the exponentials with their sum, and the scaling.
// The maximum need not keep a NaN: it reaches the sum through its exponential, and from there the whole line.
#include "kernels/cpu/simd/declarations.h"
#include "kernels/cpu/simd/functions.h"
#include "kernels/cpu/simd/loops.h"

namespace temper::cpu::TEMPER_ISA {
namespace {

// A float sum takes this many terms in each lane before it moves to a double. In a long line, small terms
// would otherwise vanish against the total.
constexpr int64_t terms_a_lane = 32;

template <int Unroll>
TEMPER_INLINE inline float row_max(const float* x, int64_t length) {
  Vec tops[Unroll];
  TEMPER_UNROLL for (Vec& top : tops) top = splat(-infinity);
  for_vectors<Unroll>(length, [&](int64_t at, int way, auto piece) TEMPER_INLINE {
    tops[way] = max(piece.load(x + at, -infinity), tops[way]);
  });
  TEMPER_UNROLL for (int way = 1; way < Unroll; ++way) tops[0] = max(tops[0], tops[way]);
  return max_lanes(tops[0]);
}

template <int Unroll>
TEMPER_INLINE inline float store_exponentials(const float* x, float* y, int64_t length, float top) {
  double total = 0;
  for (int64_t start = 0; start < length; start += terms_a_lane * lanes) {
    Vec sum{};
    for_vectors<Unroll>(smaller(terms_a_lane * lanes, length - start),
                        [&](int64_t at, int /*way*/, auto piece) TEMPER_INLINE {
                          const Vec power = exp_of_nonpositive(piece.load(x + start + at, -infinity) - top);
                          piece.store(y + start + at, power);
                          sum += power;
                        });
    total += sum_lanes(sum);
  }
  return static_cast<float>(total);
}

// Each pass ends in a chain of dependent steps. Taking several rows through a pass lets those chains overlap.
template <int Unroll>
void rows(const LineBlock block) {
  for (int64_t first = 0; first < block.lines; first += block.rows) {
    const int64_t count = smaller(block.rows, block.lines - first);
    const float* const x = block.x + first * block.stride;
    float* const y = block.y + first * block.stride;
    float tops[max_softmax_rows];
    float scales[max_softmax_rows];
    for (int64_t r = 0; r < count; ++r) tops[r] = row_max<Unroll>(x + r * block.stride, block.length);
    for (int64_t r = 0; r < count; ++r) {
      scales[r] =
          1 / store_exponentials<Unroll>(x + r * block.stride, y + r * block.stride, block.length, tops[r]);
    }
    for (int64_t r = 0; r < count; ++r) {
      float* const row = y + r * block.stride;
      const Vec scale = splat(scales[r]);
      for_vectors<Unroll>(block.length, [&](int64_t at, int /*way*/, auto piece) TEMPER_INLINE {
        piece.store(row + at, piece.load(row + at) * scale);
      });
    }
  }
}

// Each lane is a line of its own.
template <int Vectors, class Piece>
void column_strip(const LineBlock block, int64_t column, Piece piece) {
  const auto for_rows = [&](int64_t first, int64_t end, const auto& body) TEMPER_INLINE {
    for (int64_t row = first; row < end; ++row) {
      TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) body(row * block.stride + column + v * lanes, v);
    }
  };

  Vec tops[Vectors];
  TEMPER_UNROLL for (Vec& top : tops) top = splat(-infinity);
  for_rows(0, block.length,
           [&](int64_t at, int v) TEMPER_INLINE { tops[v] = max(piece.load(block.x + at), tops[v]); });

  WideVec totals[Vectors] = {};
  for (int64_t start = 0; start < block.length; start += terms_a_lane) {
    Vec sums[Vectors] = {};
    for_rows(start, smaller(start + terms_a_lane, block.length), [&](int64_t at, int v) TEMPER_INLINE {
      const Vec power = exp_of_nonpositive(piece.load(block.x + at) - tops[v]);
      piece.store(block.y + at, power);
      sums[v] += power;
    });
    TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) totals[v] += __builtin_convertvector(sums[v], WideVec);
  }

  Vec scales[Vectors];
  TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) scales[v] = 1 / __builtin_convertvector(totals[v], Vec);
  for_rows(0, block.length, [&](int64_t at, int v) TEMPER_INLINE {
    piece.store(block.y + at, piece.load(block.y + at) * scales[v]);
  });
}

}  // namespace

void softmax_rows(const LineBlock& block) {
  with_unroll(block.unroll, [&]<int Unroll>(Constant<Unroll>) { rows<Unroll>(block); });
}

void softmax_columns(const LineBlock& block) {
  with_unroll(block.unroll, [&]<int Unroll>(Constant<Unroll>) {
    for_vector_groups<Unroll>(block.lines, [&]<int Vectors>(int64_t column, Constant<Vectors>, auto piece) {
      column_strip<Vectors>(block, column, piece);
    });
  });
}

}  // namespace temper::cpu::TEMPER_ISA

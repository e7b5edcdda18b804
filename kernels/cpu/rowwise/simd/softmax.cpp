// Three passes: the maximum, the exponentials with their sum, and the scaling.
// The first is left out for rows whose exponentials are safe as they stand.
// The maximum need not keep a NaN: it reaches the sum through its exponential, and from there the whole line.
#include "kernels/cpu/rowwise/microkernels.h"
#include "kernels/cpu/simd/functions.h"
#include "kernels/cpu/simd/loops.h"

namespace temper::cpu::TEMPER_ISA {
namespace {

// With this sum or more, the exponentials that are flushed to 0 stand for subnormal results, or very nearly.
constexpr float least_unshifted_sum = 0.5F;
constexpr float hopeless_top = -5;  // Of a row's first vector.
constexpr float most_unshifted_sum = 0x1p100F;

constexpr int64_t most_l1_floats = 4096;

// The maximum adds exactly 1 to its line's sum. Below this sum, rounding has lost over 10 bits of the other
// terms, and the maximum's own log-probability consists of them, so they are added again without it.
constexpr float least_accurate_sum = 1 + 0x1p-10F;

// The exponential of a difference from the maximum, or 0 for the maximum itself.
TEMPER_INLINE inline Vec lesser_exponential(Vec offset) {
  return offset < 0 ? quick_exponential(offset) : Vec{};
}

// The other terms are so small that three terms of the series give log(1 + others).
[[gnu::noinline]] float log_sum_of_dominated_row(const float* x, int64_t length, float top) {
  const auto others = static_cast<float>(long_sum<4>(length, [&](int64_t at, auto piece) TEMPER_INLINE {
    return lesser_exponential(piece.load(x + at, -infinity) - top);
  }));
  return others * (1 - others * (0.5F - others * (1.0F / 3)));
}

// Each lane is a line. Those that are not dominated by their maximum keep the logarithm of `sums`.
[[gnu::noinline]] Vec log_sums_of_columns(const float* x, int64_t stride, int64_t length, int64_t columns,
                                          Vec tops, Vec sums) {
  if (all_below(-sums, -least_accurate_sum)) return logarithm(sums);
  const Some piece{columns};
  WideVec others{};
  for (int64_t row = 0; row < length; ++row)
    others += __builtin_convertvector(lesser_exponential(piece.load(x + row * stride) - tops), WideVec);
  return sums < least_accurate_sum ? log_one_plus(__builtin_convertvector(others, Vec)) : logarithm(sums);
}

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

// Rows that go through each pass together. A pass ends in a chain of dependent steps, and this lets them
// overlap.
template <int Unroll, bool Log>
struct RowGroup {
  const LineBlock& block;
  const float* x;
  float* y;
  int64_t count;

  // This pass has time to spare for memory, so it fetches the next rows. Gives the sums.
  template <class Exponent>
  TEMPER_INLINE Vec exponentials(const Exponent& exponent) const {
    const int64_t x_ahead = block.length < most_l1_floats ? count * block.stride : block.prefetch;
    return sum_each_line<Unroll>(
        count, block.length, 1,
        [&]<int Vectors>(int64_t r, int64_t at, Constant<Vectors>, auto piece, Vec* sums) TEMPER_INLINE {
          const float* const from = x + r * block.stride + at;
          float* const to = y + r * block.y_stride + at;
          if (block.prefetch != 0) {
            prefetch_vectors<Vectors>(from, x_ahead);
            prefetch_vectors<Vectors>(to, block.prefetch);
          }
          Vec powers[Vectors];
          TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) powers[v] =
              quick_exponential(exponent(r, piece.load(from + v * lanes, -infinity)));
          TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) {
            if constexpr (!Log) piece.store(to + v * lanes, powers[v]);
            sums[v] += powers[v];
          }
        });
  }

  TEMPER_INLINE void finish(Vec totals, const float* tops) const {
    float factors[lanes];
    const Vec all = Log ? logarithm(totals) : 1 / totals;
    store(factors, all);
    // An element that is its row's whole sum must become exactly 1. About one sum in seven, times its rounded
    // inverse, does not, and those rows divide their own way: by the inverse and what it lacks.
    float lacks[lanes];
    store(lacks, totals * all < 1 ? all * fma(-totals, all, splat(1)) : Vec{});
    for (int64_t r = 0; r < count; ++r) {
      const float* const from = Log ? x + r * block.stride : y + r * block.y_stride;
      float* const to = y + r * block.y_stride;
      const Vec top = splat(Log ? tops[r] : 0);
      const bool is_dominated = Log && totals[r] < least_accurate_sum;
      const Vec factor =
          splat(is_dominated ? log_sum_of_dominated_row(from, block.length, tops[r]) : factors[r]);
      if (has_fma && !Log && lacks[r] != 0) {
        const Vec lack = splat(lacks[r]);
        for_vectors<Unroll>(block.length, [&](int64_t at, int /*way*/, auto piece) TEMPER_INLINE {
          const Vec power = piece.load(to + at);
          piece.store(to + at, fma(power, factor, power * lack));
        });
        continue;
      }
      for_vectors<Unroll>(block.length, [&](int64_t at, int /*way*/, auto piece) TEMPER_INLINE {
        piece.store(to + at, Log ? piece.load(from + at) - top - factor : piece.load(from + at) * factor);
      });
    }
  }

  // False, with Y spoilt, if a sum is too small or too large.
  TEMPER_INLINE bool try_unshifted() const {
    const Partial first{smaller(block.length, lanes)};
    for (int64_t r = 0; r < count; ++r) {
      if (all_below(first.load(x + r * block.stride, -infinity), hopeless_top)) return false;
    }
    const Vec totals =
        exponentials([](int64_t /*r*/, Vec value) TEMPER_INLINE { return min(splat(88), value); });
    const Vec used = lane_numbers() < static_cast<int32_t>(count) ? totals : splat(1);
    if (!all_below(used, most_unshifted_sum) || !all_below(-used, -least_unshifted_sum)) return false;
    finish(totals, nullptr);
    return true;
  }

  TEMPER_INLINE void run_shifted() const {
    float tops[lanes];
    find_maxima<Unroll>(x, block.stride, count, block.length, tops);
    finish(exponentials([&](int64_t r, Vec value) TEMPER_INLINE { return value - tops[r]; }), tops);
  }
};

// Once rows have needed their maximum, the rest are taken to need it too, so at most one pass is wasted.
template <int Unroll, bool Log>
void softmax_rows(const LineBlock block) {
  const int64_t rows = smaller(block.rows, lanes);
  bool unshifted = has_fma && block.x != block.y;
  for (int64_t first = 0; first < block.lines; first += rows) {
    const RowGroup<Unroll, Log> group{block, block.x + first * block.stride, block.y + first * block.y_stride,
                                      smaller(rows, block.lines - first)};
    unshifted = !Log && unshifted && group.try_unshifted();
    if (!unshifted) group.run_shifted();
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
    const int64_t first = column + v * lanes;
    factors[v] = Log ? log_sums_of_columns(block.x + first, block.stride, block.length,
                                           smaller(lanes, block.lines - first), tops[v], sum)
                     : 1 / sum;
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

LineMicrokernels softmax_microkernels(bool logarithm) {
  return logarithm ? LineMicrokernels{along_rows<true>, along_columns<true>}
                   : LineMicrokernels{along_rows<false>, along_columns<false>};
}

}  // namespace temper::cpu::TEMPER_ISA

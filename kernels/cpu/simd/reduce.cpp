// Reductions. In a sum, short stretches are added in floats and the stretches in doubles, so the error
// doesn't grow with length.
#include "kernels/cpu/simd/declarations.h"
#include "kernels/cpu/simd/functions.h"
#include "kernels/cpu/simd/loops.h"

namespace temper::cpu::TEMPER_ISA {
namespace {

template <int Rows, int Unroll>
TEMPER_INLINE inline void sum_stretch(const float* x, int64_t stride, int64_t length, float (&totals)[Rows]) {
  Vec sums[Rows][Unroll] = {};
  for_vectors<Unroll>(length, [&](int64_t at, int way, auto piece) TEMPER_INLINE {
    TEMPER_UNROLL for (int r = 0; r < Rows; ++r) sums[r][way] += piece.load(x + r * stride + at);
  });
  TEMPER_UNROLL for (int r = 0; r < Rows; ++r) {
    TEMPER_UNROLL for (int way = 1; way < Unroll; ++way) sums[r][0] += sums[r][way];
    totals[r] = sum_lanes(sums[r][0]);
  }
}

template <int Rows, int Unroll>
void row_groups(const LineBlock block, int64_t first, int64_t end) {
  constexpr int64_t stretch = terms_a_lane * lanes * Unroll;
  const auto divisor = static_cast<float>(block.divisor);
  for (int64_t row = first; row < end; row += Rows) {
    const float* const x = block.x + row * block.stride;
    float sums[Rows];
    if (block.length <= stretch) {
      sum_stretch<Rows, Unroll>(x, block.stride, block.length, sums);
      TEMPER_UNROLL for (int r = 0; r < Rows; ++r) block.y[row + r] = sums[r] / divisor;
      continue;
    }
    double totals[Rows] = {};
    for (int64_t start = 0; start < block.length; start += stretch) {
      sum_stretch<Rows, Unroll>(x + start, block.stride, smaller(stretch, block.length - start), sums);
      TEMPER_UNROLL for (int r = 0; r < Rows; ++r) totals[r] += sums[r];
    }
    TEMPER_UNROLL for (int r = 0; r < Rows; ++r) block.y[row + r] =
        static_cast<float>(totals[r] / block.divisor);
  }
}

// Sweeps across the columns a few rows at a time, which keeps the reads sequential.
template <int Unroll>
void sum_column_stretch(const LineBlock block, int64_t first_row, int64_t end_row, Vec* totals) {
  for (int64_t v = 0; v * lanes < block.lines; ++v) totals[v] = Vec{};
  for (int64_t start = first_row; start < end_row; start += block.rows) {
    const int64_t end = smaller(start + block.rows, end_row);
    for_vector_groups<Unroll>(
        block.lines, [&]<int Vectors>(int64_t column, Constant<Vectors>, auto piece) TEMPER_INLINE {
          Vec sums[Vectors] = {};
          for (int64_t row = start; row < end; ++row) {
            const float* const x = block.x + row * block.stride + column;
            TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) sums[v] += piece.load(x + v * lanes);
          }
          TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) totals[column / lanes + v] += sums[v];
        });
  }
}

template <int Unroll>
void columns(const LineBlock block) {
  const int64_t stretch = terms_a_lane * block.rows;
  const int64_t vectors = (block.lines + lanes - 1) / lanes;
  Vec sums[max_sum_columns / lanes];
  if (block.length <= stretch) {
    sum_column_stretch<Unroll>(block, 0, block.length, sums);
  } else {
    WideVec totals[max_sum_columns / lanes];
    for (int64_t v = 0; v < vectors; ++v) totals[v] = WideVec{};
    for (int64_t start = 0; start < block.length; start += stretch) {
      sum_column_stretch<Unroll>(block, start, smaller(start + stretch, block.length), sums);
      for (int64_t v = 0; v < vectors; ++v) totals[v] += __builtin_convertvector(sums[v], WideVec);
    }
    for (int64_t v = 0; v < vectors; ++v) sums[v] = __builtin_convertvector(totals[v], Vec);
  }
  const auto divisor = static_cast<float>(block.divisor);
  for_vectors<1>(block.lines, [&](int64_t column, int /*way*/, auto piece) TEMPER_INLINE {
    piece.store(block.y + column, sums[column / lanes] / divisor);
  });
}

void sum_rows(const LineBlock& block) {
  with_unroll(block.unroll, [&]<int Unroll>(Constant<Unroll>) {
    with_constant<1, 2, 4>(block.rows, [&]<int Rows>(Constant<Rows>) {
      const int64_t grouped = block.lines - block.lines % Rows;
      row_groups<Rows, Unroll>(block, 0, grouped);
      row_groups<1, Unroll>(block, grouped, block.lines);
    });
  });
}

void sum_columns(const LineBlock& block) {
  with_unroll(block.unroll, [&]<int Unroll>(Constant<Unroll>) { columns<Unroll>(block); });
}

template <Combine Kind>
constexpr float identity = Kind == Combine::prod ? 1 : (Kind == Combine::min ? infinity : -infinity);

template <Combine Kind>
TEMPER_INLINE inline Vec join(Vec so_far, Vec next) {
  if constexpr (Kind == Combine::prod) return so_far * next;
  return Kind == Combine::min ? least(next, so_far) : greatest(next, so_far);
}

template <Combine Kind>
float fold_row(const float* x, int64_t length) {
  constexpr int ways = 4;
  Vec folds[ways];
  TEMPER_UNROLL for (Vec& fold : folds) fold = splat(identity<Kind>);
  for_vectors<ways>(length, [&](int64_t at, int way, auto piece) TEMPER_INLINE {
    folds[way] = join<Kind>(folds[way], piece.load(x + at, identity<Kind>));
  });
  return fold_lanes(join<Kind>(join<Kind>(folds[0], folds[1]), join<Kind>(folds[2], folds[3])),
                    [](auto a, auto b) {
                      if constexpr (Kind == Combine::prod) return a * b;
                      // NOLINTNEXTLINE(misc-redundant-expression): it is false for NaN.
                      return a <= a ? ((Kind == Combine::min ? a < b : a > b) ? a : b) : a;
                    });
}

template <Combine Kind>
void fold_rows(const LineBlock& block) {
  for (int64_t row = 0; row < block.lines; ++row)
    block.y[row] = fold_row<Kind>(block.x + row * block.stride, block.length);
}

template <Combine Kind>
void fold_columns(const LineBlock& given) {
  const LineBlock block = given;
  for (int64_t start = 0; start == 0 || start < block.length; start += block.rows) {
    const int64_t end = smaller(start + block.rows, block.length);
    for_vectors<1>(block.lines, [&](int64_t column, int /*way*/, auto piece) TEMPER_INLINE {
      Vec fold = start == 0 ? splat(identity<Kind>) : piece.load(block.y + column);
      for (int64_t row = start; row < end; ++row)
        fold = join<Kind>(fold, piece.load(block.x + row * block.stride + column));
      piece.store(block.y + column, fold);
    });
  }
}

// The maximum is taken out before the exponentials. If it is not finite, it is the answer.
Vec add_log_of_sum(Vec top, Vec sum) { return magnitude(top) < infinity ? top + logarithm(sum) : top; }

void log_sum_exp_rows(const LineBlock& block) {
  for (int64_t row = 0; row < block.lines; ++row) {
    const float* const x = block.x + row * block.stride;
    const Vec top = splat(fold_row<Combine::max>(x, block.length));
    const double sum = long_sum(block.length, [&](int64_t at, auto piece) TEMPER_INLINE {
      return quick_exponential(piece.load(x + at, -infinity) - top);
    });
    block.y[row] = add_log_of_sum(top, splat(static_cast<float>(sum)))[0];
  }
}

void log_sum_exp_columns(const LineBlock& block) {
  fold_columns<Combine::max>(block);
  for_vectors<1>(block.lines, [&](int64_t column, int /*way*/, auto piece) TEMPER_INLINE {
    const Vec top = piece.load(block.y + column);
    WideVec total{};
    for (int64_t start = 0; start < block.length; start += terms_a_lane) {
      Vec sum{};
      for (int64_t row = start; row < smaller(start + terms_a_lane, block.length); ++row) {
        sum += quick_exponential(piece.load(block.x + row * block.stride + column) - top);
      }
      total += __builtin_convertvector(sum, WideVec);
    }
    piece.store(block.y + column, add_log_of_sum(top, __builtin_convertvector(total, Vec)));
  });
}

}  // namespace

LineLeaves reduce_leaves(Combine combine) {
  if (combine == Combine::sum) return {sum_rows, sum_columns};
  if (combine == Combine::max) return {fold_rows<Combine::max>, fold_columns<Combine::max>};
  if (combine == Combine::min) return {fold_rows<Combine::min>, fold_columns<Combine::min>};
  if (combine == Combine::prod) return {fold_rows<Combine::prod>, fold_columns<Combine::prod>};
  return {log_sum_exp_rows, log_sum_exp_columns};
}

}  // namespace temper::cpu::TEMPER_ISA

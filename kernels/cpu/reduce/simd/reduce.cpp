// Reductions. In a sum, short stretches are added in floats and the stretches in doubles, so the error
// doesn't grow with length.
#include "kernels/cpu/reduce/microkernels.h"
#include "kernels/cpu/simd/functions.h"
#include "kernels/cpu/simd/loops.h"

namespace temper::cpu::TEMPER_ISA {
namespace {

template <Combine Kind>
constexpr float identity = Kind == Combine::sum    ? 0
                           : Kind == Combine::prod ? 1
                           : Kind == Combine::min  ? infinity
                                                   : -infinity;

template <Combine Kind>
TEMPER_INLINE inline Vec join(Vec so_far, Vec next) {
  if constexpr (Kind == Combine::sum) return so_far + next;
  if constexpr (Kind == Combine::prod) return so_far * next;
  return extreme_or_nan < Kind == Combine::max > (so_far, next);
}

template <Combine Kind>
TEMPER_INLINE inline float join_lanes(Vec value) {
  return fold_lanes(value, [](auto a, auto b) {
    if constexpr (Kind == Combine::sum) return a + b;
    if constexpr (Kind == Combine::prod) return a * b;
    // NOLINTNEXTLINE(misc-redundant-expression): it is false for NaN.
    return a <= a ? ((Kind == Combine::min ? a < b : a > b) ? a : b) : a;
  });
}

// Leaves a vector for each row, whose lanes are still to be joined.
template <Combine Kind, int Rows, int Unroll>
TEMPER_INLINE inline void join_vectors(const float* x, int64_t stride, int64_t length, Vec* results) {
  Vec folds[Rows][Unroll];
  TEMPER_UNROLL for (auto& row : folds) { TEMPER_UNROLL for (Vec& fold : row) fold = splat(identity<Kind>); }
  for_vectors<Unroll>(length, [&](int64_t at, int way, auto piece) TEMPER_INLINE {
    TEMPER_UNROLL for (int r = 0; r < Rows; ++r) {
      const float* const from = x + r * stride + at;
      folds[r][way] = join<Kind>(folds[r][way],
                                 Kind == Combine::sum ? piece.load(from) : piece.load(from, identity<Kind>));
    }
  });
  TEMPER_UNROLL for (int r = 0; r < Rows; ++r) {
    TEMPER_UNROLL for (int way = 1; way < Unroll; ++way) folds[r][0] = join<Kind>(folds[r][0], folds[r][way]);
    results[r] = folds[r][0];
  }
}

// Joining the lanes is much of the work, so it is done for a vector of rows at once. Gives how many were
// done.
template <Combine Kind>
int64_t short_rows(const ReduceBlock block) {
  constexpr int side_by_side = 4;
  const int64_t end = block.length <= terms_a_lane * lanes ? block.lines - block.lines % lanes : 0;
  for (int64_t row = 0; row < end; row += lanes) {
    Vec unfolded[lanes];
#pragma GCC unroll 1
    for (int64_t r = 0; r < lanes; r += side_by_side)
      join_vectors<Kind, side_by_side, 1>(block.x + (row + r) * block.stride, block.stride, block.length,
                                          unfolded + r);
    const Vec folds = fold_each(unfolded, join<Kind>);
    store(block.y + row, Kind == Combine::sum ? folds / static_cast<float>(block.divisor) : folds);
  }
  return end;
}

// The rows that go side by side are far apart, so that each is part of one long stream through memory.
template <Combine Kind, int Rows, int Unroll>
void long_rows(const ReduceBlock block, int64_t first, int64_t apart) {
  constexpr int64_t stretch = terms_a_lane * lanes * Unroll;
  for (int64_t row = first; row < first + apart; ++row) {
    const float* const x = block.x + row * block.stride;
    Vec unfolded[Rows];
    if (Kind != Combine::sum || block.length <= stretch) {
      join_vectors<Kind, Rows, Unroll>(x, apart * block.stride, block.length, unfolded);
      TEMPER_UNROLL for (int r = 0; r < Rows; ++r) {
        const float fold = join_lanes<Kind>(unfolded[r]);
        block.y[row + r * apart] = Kind == Combine::sum ? fold / static_cast<float>(block.divisor) : fold;
      }
      continue;
    }
    double totals[Rows] = {};
    for (int64_t start = 0; start < block.length; start += stretch) {
      join_vectors<Kind, Rows, Unroll>(x + start, apart * block.stride,
                                       smaller(stretch, block.length - start), unfolded);
      TEMPER_UNROLL for (int r = 0; r < Rows; ++r) totals[r] += sum_lanes(unfolded[r]);
    }
    TEMPER_UNROLL for (int r = 0; r < Rows; ++r) block.y[row + r * apart] =
        static_cast<float>(totals[r] / block.divisor);
  }
}

template <Combine Kind>
void reduce_rows(const ReduceBlock& block) {
  const int64_t first = short_rows<Kind>(block);
  with_constant<1, 2, 4, 8>(block.rows, [&]<int Rows>(Constant<Rows>) {
    const int64_t apart = (block.lines - first) / Rows;
    long_rows<Kind, Rows, Rows <= 2 ? 4 : 8 / Rows>(block, first, apart);
    long_rows<Kind, 1, 4>(block, first + Rows * apart, (block.lines - first) % Rows);
  });
}

// Sweeps across the columns a few rows at a time, which keeps the reads sequential.
template <int Unroll>
void sum_column_stretch(const ReduceBlock block, int64_t first_row, int64_t end_row, Vec* totals) {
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
void columns(const ReduceBlock block) {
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

void sum_columns(const ReduceBlock& block) {
  with_unroll(block.unroll, [&]<int Unroll>(Constant<Unroll>) { columns<Unroll>(block); });
}

template <Combine Kind>
void fold_columns(const ReduceBlock& given) {
  const ReduceBlock block = given;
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

void log_sum_exp_rows(const ReduceBlock& block) {
  for (int64_t row = 0; row < block.lines; ++row) {
    const float* const x = block.x + row * block.stride;
    Vec top;
    join_vectors<Combine::max, 1, 4>(x, 0, block.length, &top);
    top = splat(join_lanes<Combine::max>(top));
    const double sum = long_sum(block.length, [&](int64_t at, auto piece) TEMPER_INLINE {
      return quick_exponential(piece.load(x + at, -infinity) - top);
    });
    block.y[row] = add_log_of_sum(top, splat(static_cast<float>(sum)))[0];
  }
}

void log_sum_exp_columns(const ReduceBlock& block) {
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

Reducer reducer_of(Combine combine) {
  if (combine == Combine::sum) return {reduce_rows<Combine::sum>, sum_columns};
  if (combine == Combine::max) return {reduce_rows<Combine::max>, fold_columns<Combine::max>};
  if (combine == Combine::min) return {reduce_rows<Combine::min>, fold_columns<Combine::min>};
  if (combine == Combine::prod) return {reduce_rows<Combine::prod>, fold_columns<Combine::prod>};
  return {log_sum_exp_rows, log_sum_exp_columns};
}

}  // namespace

constexpr ReduceMicrokernels reduce_microkernels{reducer_of};
extern constinit const FamilyTable reduce_table(reduce_microkernels);

}  // namespace temper::cpu::TEMPER_ISA

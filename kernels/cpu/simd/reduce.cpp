// Sums. Short stretches are added in floats and the stretches in doubles, so the error doesn't grow with
// length.
#include "kernels/cpu/simd/declarations.h"
#include "kernels/cpu/simd/loops.h"

namespace temper::cpu::TEMPER_ISA {
namespace {

constexpr int64_t terms_a_lane = 64;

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

}  // namespace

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

}  // namespace temper::cpu::TEMPER_ISA

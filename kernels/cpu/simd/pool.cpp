#include "kernels/cpu/simd/declarations.h"
#include "kernels/cpu/simd/functions.h"
#include "kernels/cpu/simd/loops.h"

namespace temper::cpu::TEMPER_ISA {
namespace {

struct Max {
  static constexpr bool rounds = false;
  static constexpr float identity = -infinity;
  static Vec combine(Vec so_far, Vec next) { return greatest(next, so_far); }
  static Vec finish(Vec value, Vec /*divisor*/) { return value; }
};

struct Average {
  static constexpr bool rounds = true;
  static constexpr float identity = 0;
  static Vec combine(Vec so_far, Vec next) { return so_far + next; }
  static Vec finish(Vec value, Vec divisor) { return value / divisor; }
};

// The input rows under one output row.
struct InputRows {
  const float* first;
  int64_t depth_taps;
  int64_t depth_step;
  int64_t height_taps;
  int64_t height_step;
  float divisor;
};

// Walks through the output rows, with no division after the first.
class RowCursor {
 public:
  explicit RowCursor(const PoolBlock& block)
      : block_(block),
        plane_(block.first_row / block.height.output / block.depth.output),
        depth_(block.first_row / block.height.output % block.depth.output),
        height_(block.first_row % block.height.output) {}

  TEMPER_INLINE InputRows next() {
    const int64_t row_floats = block_.width.input * block_.channels;
    const PoolWindow depth = block_.depth.windows[depth_];
    const PoolWindow height = block_.height.windows[height_];
    const int64_t row = (plane_ * block_.depth.input + depth.first) * block_.height.input + height.first;
    const InputRows rows{
        .first = block_.x + (row * row_floats - block_.x_origin),
        .depth_taps = depth.taps,
        .depth_step = depth.taps > 1 ? block_.depth.dilation * block_.height.input * row_floats : 0,
        .height_taps = height.taps,
        .height_step = height.taps > 1 ? block_.height.dilation * row_floats : 0,
        .divisor = block_.depth.divisors[depth_] * block_.height.divisors[height_]};
    if (++height_ == block_.height.output) {
      height_ = 0;
      if (++depth_ == block_.depth.output) {
        depth_ = 0;
        ++plane_;
      }
    }
    return rows;
  }

 private:
  const PoolBlock& block_;
  int64_t plane_;
  int64_t depth_;
  int64_t height_;
};

template <class Tap>
Vec sum_many_taps(int64_t count, const Tap& tap) {
  WideVec total{};
  for (int64_t start = 0; start < count; start += terms_a_lane) {
    Vec sum{};
    for (int64_t i = start; i < smaller(start + terms_a_lane, count); ++i) sum += tap(i);
    total += __builtin_convertvector(sum, WideVec);
  }
  return __builtin_convertvector(total, Vec);
}

// Combines tap(0) to tap(count - 1). `Taps` is the count where it is known when compiling, and otherwise 0.
template <class Op, int Taps, class Tap>
TEMPER_INLINE inline Vec combine_taps(int64_t count, const Tap& tap) {
  if constexpr (Taps == 0) {
    if (Op::rounds && count > terms_a_lane) return sum_many_taps(count, tap);
    Vec value = splat(Op::identity);
    for (int64_t i = 0; i < count; ++i) value = Op::combine(value, tap(i));
    return value;
  } else {
    Vec value = tap(0);
    TEMPER_UNROLL for (int i = 1; i < Taps; ++i) value = Op::combine(value, tap(i));
    return value;
  }
}

// Lanes past the end of the row get the identity, as the padding that follows it must.
template <class Op>
TEMPER_INLINE inline void combine_rows(const InputRows rows, int64_t width, float* to) {
  with_constant<2, 3, 0>(
      rows.depth_taps == 1 ? rows.height_taps : 0, [&]<int Taps>(Constant<Taps>) TEMPER_INLINE {
        for_vectors<1>(width, [&](int64_t at, int /*way*/, auto piece) TEMPER_INLINE {
          const auto slice = [&](int64_t d) TEMPER_INLINE {
            return combine_taps<Op, Taps>(rows.height_taps, [&](int64_t h) TEMPER_INLINE {
              return piece.load(rows.first + d * rows.depth_step + h * rows.height_step + at, Op::identity);
            });
          };
          store(to + at, combine_taps < Op, Taps == 0 ? 0 : 1 > (rows.depth_taps, slice));
        });
      });
}

// `Stride` is 1, 2, or 0 for any other.
template <int Stride>
TEMPER_INLINE inline Vec load_strided(const float* from, int64_t stride, int64_t count) {
  if constexpr (Stride == 1) return load(from);
  if constexpr (Stride == 2) return even_lanes(load(from), load(from + lanes));
  Vec values{};
  for (int64_t lane = 0; lane < smaller(count, lanes); ++lane) values[lane] = from[lane * stride];
  return values;
}

// Pooling is separable. First the input rows under an output row are combined into one padded row, and then
// windows slide along that. Doing several rows of each step at a time keeps the second step's unaligned loads
// from waiting on the first one's stores.
template <class Op, int Stride, int Taps>
void planes(const PoolBlock block) {
  for (int64_t at = 0; at < block.rows * block.pitch; at += lanes)
    store(block.scratch + at, splat(Op::identity));
  const int64_t stride = Stride == 0 ? block.stride : Stride;
  RowCursor cursor(block);
  for (int64_t first = block.first_row, count = 0; first < block.end_row; first += count) {
    count = smaller(block.rows, block.end_row - first);
    float divisors[max_pool_rows];
    for (int64_t r = 0; r < count; ++r) {
      const InputRows rows = cursor.next();
      divisors[r] = rows.divisor;
      combine_rows<Op>(rows, block.width.input, block.scratch + r * block.pitch + block.pad_before);
    }
    for (int64_t r = 0; r < count; ++r) {
      const float* const padded = block.scratch + r * block.pitch;
      float* const y = block.y + (first - block.first_row + r) * block.width.output;
      for_vectors<1>(block.width.output, [&](int64_t at, int /*way*/, auto piece) TEMPER_INLINE {
        const Vec value = combine_taps<Op, Taps>(block.kernel, [&](int64_t tap) TEMPER_INLINE {
          return load_strided<Stride>(padded + at * stride + tap * block.width.dilation, stride,
                                      block.width.output - at);
        });
        piece.store(y + at, Op::finish(Stride == 2 ? in_order(value) : value,
                                       load(block.width.divisors + at) * divisors[r]));
      });
    }
  }
}

template <class Op, int Vectors, class Piece>
TEMPER_INLINE inline void combine_pixels(const InputRows rows, int64_t taps, int64_t step, Piece piece,
                                         float* y) {
  Vec values[Vectors];
  TEMPER_UNROLL for (Vec& value : values) value = splat(Op::identity);
  for (int64_t d = 0; d < rows.depth_taps; ++d) {
    for (int64_t h = 0; h < rows.height_taps; ++h) {
      const float* const row = rows.first + d * rows.depth_step + h * rows.height_step;
      for (int64_t w = 0; w < taps; ++w) {
        TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) {
          values[v] = Op::combine(values[v], piece.load(row + w * step + v * lanes));
        }
      }
    }
  }
  TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) {
    piece.store(y + v * lanes, Op::finish(values[v], splat(rows.divisor)));
  }
}

// A window too large for one float to sum.
template <class Piece>
void average_many_pixels(const InputRows rows, int64_t taps, int64_t step, Piece piece, float* y) {
  const Vec sum = sum_many_taps(rows.depth_taps * rows.height_taps, [&](int64_t i) {
    const float* const row =
        rows.first + i / rows.height_taps * rows.depth_step + i % rows.height_taps * rows.height_step;
    return sum_many_taps(taps, [&](int64_t w) { return piece.load(row + w * step); });
  });
  piece.store(y, sum / rows.divisor);
}

template <class Op, int Unroll>
void channels(const PoolBlock block) {
  RowCursor cursor(block);
  float* y = block.y;
  for (int64_t row = block.first_row; row < block.end_row; ++row) {
    const InputRows rows = cursor.next();
    for (int64_t column = 0; column < block.width.output; ++column, y += block.channels) {
      const PoolWindow window = block.width.windows[column];
      const int64_t step = window.taps > 1 ? block.width.dilation * block.channels : 0;
      InputRows pixels = rows;
      pixels.divisor *= block.width.divisors[column];
      if (Op::rounds && rows.depth_taps * rows.height_taps * window.taps > 2 * terms_a_lane) {
        for_vectors<1>(block.channels, [&](int64_t at, int /*way*/, auto piece) {
          pixels.first = rows.first + window.first * block.channels + at;
          average_many_pixels(pixels, window.taps, step, piece, y + at);
        });
        continue;
      }
      for_vector_groups<Unroll>(block.channels,
                                [&]<int Vectors>(int64_t at, Constant<Vectors>, auto piece) TEMPER_INLINE {
                                  pixels.first = rows.first + window.first * block.channels + at;
                                  combine_pixels<Op, Vectors>(pixels, window.taps, step, piece, y + at);
                                });
    }
  }
}

}  // namespace

void pool_planes(const PoolBlock& block) {
  with_constant<1, 2, 0>(block.stride, [&]<int Stride>(Constant<Stride>) {
    with_constant<2, 3, 0>(Stride == 0 ? 0 : block.kernel, [&]<int Taps>(Constant<Taps>) {
      constexpr int taps = Stride == 0 ? 0 : Taps;
      (block.average ? planes<Average, Stride, taps> : planes<Max, Stride, taps>)(block);
    });
  });
}

void pool_channels(const PoolBlock& block) {
  with_unroll(block.unroll, [&]<int Unroll>(Constant<Unroll>) {
    (block.average ? channels<Average, Unroll> : channels<Max, Unroll>)(block);
  });
}

}  // namespace temper::cpu::TEMPER_ISA

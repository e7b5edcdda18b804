// Pooling with the channels innermost.
#include "kernels/cpu/pool/simd/pooling.h"

namespace temper::cpu::TEMPER_ISA {
namespace {

constexpr int64_t most_listed_taps = 2 * terms_a_lane;

// Where a window's pixels lie from its first one. That changes only at the edges of the image.
class TapList {
 public:
  TEMPER_INLINE void update(const InputRows& rows, int64_t taps, int64_t step) {
    if (rows.depth_taps == depth_ && rows.height_taps == height_ && taps == width_) return;
    depth_ = rows.depth_taps;
    height_ = rows.height_taps;
    width_ = taps;
    count = 0;
    for (int64_t d = 0; d < depth_; ++d) {
      for (int64_t h = 0; h < height_; ++h) {
        for (int64_t w = 0; w < width_; ++w)
          offsets[count++] = d * rows.depth_step + h * rows.height_step + w * step;
      }
    }
  }

  int64_t offsets[most_listed_taps];
  int64_t count = 0;

 private:
  int64_t depth_ = 0;
  int64_t height_ = 0;
  int64_t width_ = 0;
};

template <class Op, int Vectors, class Piece>
TEMPER_INLINE inline void combine_pixels(const float* x, const TapList& taps, float divisor, Piece piece,
                                         float* y) {
  Vec values[Vectors];
  TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) values[v] = piece.load(x + v * lanes);
  for (int64_t i = 1; i < taps.count; ++i) {
    const float* const pixel = opaque(x + taps.offsets[i]);
    TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) values[v] =
        Op::combine(values[v], piece.load(pixel + v * lanes));
  }
  TEMPER_UNROLL for (int v = 0; v < Vectors; ++v)
      piece.store(y + v * lanes, Op::finish(values[v], splat(divisor)));
}

// A window that is empty, or too large to list.
template <class Op>
void combine_any_pixels(const InputRows rows, int64_t taps, int64_t step, int64_t channels, float* y) {
  for (int64_t at = 0; at < channels; at += lanes) {
    const Some piece{smaller(lanes, channels - at)};
    const Vec value = combine_taps<Op, 0>(rows.depth_taps * rows.height_taps, [&](int64_t i) {
      const float* const row =
          rows.first + i / rows.height_taps * rows.depth_step + i % rows.height_taps * rows.height_step;
      return combine_taps<Op, 0>(taps, [&](int64_t w) { return piece.load(row + w * step + at); });
    });
    piece.store(y + at, Op::finish(value, splat(rows.divisor)));
  }
}

// Windows that are 3 wide overlap if their stride is 1 or 2. Each column under them is combined only once.
template <class Op, int Height, int Vectors, class Piece>
void slide_along_row(const PoolBlock& block, const InputRows rows, Piece piece, float* y) {
  const int64_t channels = block.channels;
  const int64_t width = block.width.input;
  const bool prefetches = block.prefetch != 0;
  Vec pairs[Vectors];
  Vec lasts[Vectors];
  TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) pairs[v] = lasts[v] = splat(Op::identity);
  const int64_t first_end = 2 - block.pad_before;  // The last column of the first window.
  const int64_t end = (block.width.output - 1) * block.stride + first_end + 1;
  int64_t output = 0;
  int64_t window_end = first_end;
  for (int64_t column = 0; column < end; ++column) {
    Vec values[Vectors];
    TEMPER_UNROLL for (Vec& value : values) value = splat(Op::identity);
    if (column < width) [[likely]] {
      const float* const x = rows.first + column * channels;
      for (int64_t h = 0; prefetches && h < block.stride; ++h)
        prefetch_vectors<Vectors>(x, (Height + h) * rows.height_step);
      const float* lines[Height];
      TEMPER_UNROLL for (int h = 0; h < Height; ++h) lines[h] = opaque(x + h * rows.height_step);
      TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) values[v] = combine_taps<Op, Height>(
          Height, [&](int64_t h) TEMPER_INLINE { return piece.load(lines[h] + v * lanes); });
    }
    if (column == window_end) {
      float* const to = opaque(y + output * channels);
      if (prefetches) prefetch_vectors<Vectors>(to, block.width.output * channels);
      const Vec divisor = splat(rows.divisor * block.width.divisors[output]);
      ++output;
      window_end += block.stride;
      TEMPER_UNROLL for (int v = 0; v < Vectors; ++v)
          piece.store(to + v * lanes, Op::finish(Op::combine(pairs[v], values[v]), divisor));
    }
    if (column + 1 == window_end) {
      TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) pairs[v] = Op::combine(lasts[v], values[v]);
    }
    TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) lasts[v] = values[v];
  }
}

template <class Op, int Unroll>
bool try_sliding(const PoolBlock& block, const InputRows rows, float* y) {
  if (block.kernel != 3 || block.stride > 2 || block.width.dilation != 1 || block.pad_before > 2 ||
      rows.depth_taps != 1 || (rows.height_taps != 2 && rows.height_taps != 3))
    return false;
  for_vector_groups<Unroll>(block.channels, [&]<int Vectors>(int64_t at, Constant<Vectors>, auto piece) {
    InputRows some = rows;
    some.first += at;
    rows.height_taps == 3 ? slide_along_row<Op, 3, Vectors>(block, some, piece, y + at)
                          : slide_along_row<Op, 2, Vectors>(block, some, piece, y + at);
  });
  return true;
}

template <class Op, int Unroll>
void channels(const PoolBlock block) {
  RowCursor cursor(block);
  TapList list;
  float* y = block.y;
  for (int64_t row = block.first_row; row < block.end_row; ++row) {
    const InputRows rows = cursor.next();
    if (try_sliding<Op, Unroll>(block, rows, y)) {
      y += block.width.output * block.channels;
      continue;
    }
    for (int64_t column = 0; column < block.width.output; ++column, y += block.channels) {
      const PoolWindow window = block.width.windows[column];
      const int64_t step = window.taps > 1 ? block.width.dilation * block.channels : 0;
      InputRows pixels = rows;
      pixels.first += window.first * block.channels;
      pixels.divisor *= block.width.divisors[column];
      if (const int64_t taps = rows.depth_taps * rows.height_taps * window.taps;
          taps == 0 || taps > most_listed_taps) {
        combine_any_pixels<Op>(pixels, window.taps, step, block.channels, y);
        continue;
      }
      list.update(rows, window.taps, step);
      for_vector_groups<Unroll>(
          block.channels, [&]<int Vectors>(int64_t at, Constant<Vectors>, auto piece) TEMPER_INLINE {
            if (block.prefetch != 0) {
              prefetch_vectors<Vectors>(pixels.first + at, list.offsets[list.count - 1] + block.prefetch);
              prefetch_vectors<Vectors>(y + at, block.prefetch);
            }
            combine_pixels<Op, Vectors>(pixels.first + at, list, pixels.divisor, piece, y + at);
          });
    }
  }
}

}  // namespace

void pool_channels(const PoolBlock& block) {
  with_unroll(block.unroll, [&]<int Unroll>(Constant<Unroll>) {
    (block.average ? channels<Average, Unroll> : channels<Max, Unroll>)(block);
  });
}

}  // namespace temper::cpu::TEMPER_ISA

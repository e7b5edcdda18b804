// Products of a few rows with an unpacked B, whose stored rows are read Streams at a time.
// Only the x86 strategy streams, so the 4-lane code, which would take the longest to compile, is left out.
#if TEMPER_LANES > 4

#include "kernels/cpu/matmul/microkernels.h"
#include "kernels/cpu/simd/narrow_types.h"

namespace temper::cpu::TEMPER_ISA {
namespace {

// Calls body(offset, the streams' addresses, offset from those, Full or Partial) for each vector of the
// streams, and prefetches once a cache line.
template <int Streams, class Stored, class Body>
TEMPER_INLINE inline void walk(const Stored* b, int64_t stride, int64_t next_row, int64_t length,
                               int64_t ahead, const Body& body) {
  constexpr int64_t line = line_floats * sizeof(float) / sizeof(Stored);
  constexpr int64_t round = line < 4 * lanes ? 4 * lanes : line;
  const Stored* streams[Streams];
  TEMPER_UNROLL for (int s = 0; s < Streams; ++s) streams[s] = b + s * stride;
  const auto advance = [&](int64_t count) TEMPER_INLINE {
    TEMPER_UNROLL for (const Stored*& stream : streams) stream = opaque(stream + count);
  };
  int64_t at = 0;
  for (; at + round <= length; at += round) {
    if (ahead != 0) {
      // Near the end of its row, a stream looks ahead into the row that it will read next.
      const int64_t distance = at + ahead < length ? ahead : ahead + next_row - length;
      TEMPER_UNROLL for (const Stored* stream : streams)
          prefetch_vectors<round / line * line_floats / lanes>(stream, distance);
    }
    TEMPER_UNROLL for (int64_t part = 0; part < round; part += lanes) body(at + part, streams, part, Full{});
    advance(round);
  }
  for (; at + lanes <= length; at += lanes, advance(lanes)) body(at, streams, 0, Full{});
  if (at < length) body(at, streams, 0, Partial{length - at});
}

// Each of Streams streams takes `count` columns in turn.
struct ColumnStreams {
  int64_t first;
  int64_t count;
  int64_t apart;     // In columns, from a stream to the next.
  int64_t next_row;  // In elements, from what a stream reads of a column to what it will read next.
};

template <int Rows, int Streams, class Stored>
TEMPER_INLINE inline void short_dot_products(const MatmulBlock& block, const ColumnStreams& columns) {
  const auto* const a = static_cast<const float*>(block.a.data);
  const int64_t a_stride = block.a.line_stride;
  const int64_t stride = columns.apart * block.b.line_stride;
  const float* const start = block.accumulate ? block.y : block.bias;
  const bool has_start = block.accumulate || block.bias != nullptr;
  const int64_t start_stride = block.accumulate ? block.y_stride : 0;
  for (int64_t column = columns.first; column < columns.first + columns.count; ++column) {
    const Stored* const b = static_cast<const Stored*>(block.b.data) + column * block.b.line_stride;
    Vec sums[Rows][Streams] = {};
    walk<Streams>(b, stride, columns.next_row, block.depth, block.prefetch,
                  [&](int64_t k, const Stored* const* streams, int64_t part, auto piece) TEMPER_INLINE {
                    TEMPER_UNROLL for (int s = 0; s < Streams; ++s) {
                      const Vec b_values = load_widened(streams[s] + part, piece);
                      TEMPER_UNROLL for (int r = 0; r < Rows; ++r) {
                        sums[r][s] = fma(piece.load(a + r * a_stride + k), b_values, sums[r][s]);
                      }
                    }
                  });
    constexpr int together = Streams < lanes ? Streams : lanes;
    TEMPER_UNROLL for (int r = 0; r < Rows; ++r) {
      TEMPER_UNROLL for (int first = 0; first < Streams; first += together) {
        const Vec totals = fold_each<together>(sums[r] + first, [](Vec x, Vec y) { return x + y; });
        TEMPER_UNROLL for (int s = 0; s < together; ++s) {
          const int64_t at = column + (first + s) * columns.apart;
          block.y[r * block.y_stride + at] = totals[s] + (has_start ? start[r * start_stride + at] : 0);
        }
      }
    }
  }
}

// B is stored as [N][K]: each stream is one column's dot products, and then the next column's. The streams
// are `apart` columns from each other, so each is one long run through memory, which prefetchers follow best.
// The sums are added to Y after each stretch of K, before a lane has enough terms to lose accuracy.
template <int Rows, int Streams, class Stored = float>
void dot_products(const MatmulBlock& given, int64_t first_column, int64_t end_column) {
  constexpr int64_t stretch = 256 * lanes;
  const MatmulBlock block = given;
  const int64_t apart = (end_column - first_column) / Streams;
  const int64_t count = block.depth <= stretch ? apart : 1;
  for (int64_t column = first_column; column < first_column + apart; column += count) {
    for (int64_t step = 0; step == 0 || step < block.depth; step += stretch) {
      MatmulBlock part = block;
      part.a.data = static_cast<const float*>(block.a.data) + step;
      part.b.data = static_cast<const Stored*>(block.b.data) + step;
      part.depth = smaller(stretch, block.depth - step);
      part.accumulate = step > 0;
      const int64_t next_row = step + stretch < block.depth ? stretch : block.b.line_stride - step;
      short_dot_products<Rows, Streams, Stored>(part, {column, count, apart, next_row});
    }
  }
}

// B is stored as [K][N]: each stream is one step of K, scaled and added to Y.
template <int Rows, int Streams>
void scaled_sums(const MatmulBlock& block, int64_t first_step, int64_t end_step) {
  float* const y = block.y;
  const int64_t y_stride = block.y_stride;
  const int64_t stride = block.b.depth_stride;
  for (int64_t k = first_step; k < end_step; k += Streams) {
    const float* const b = static_cast<const float*>(block.b.data) + k * stride;
    Vec scales[Rows][Streams];
    TEMPER_UNROLL for (int r = 0; r < Rows; ++r) {
      TEMPER_UNROLL for (int s = 0; s < Streams; ++s) {
        scales[r][s] = splat(static_cast<const float*>(block.a.data)[r * block.a.line_stride + k + s]);
      }
    }
    walk<Streams>(
        b, stride, Streams * stride, block.columns, block.prefetch,
        [&](int64_t column, const float* const* streams, int64_t part, auto piece) TEMPER_INLINE {
          Vec sums[Rows];
          TEMPER_UNROLL for (int r = 0; r < Rows; ++r) sums[r] = piece.load(y + r * y_stride + column);
          TEMPER_UNROLL for (int s = 0; s < Streams; ++s) {
            const Vec b_values = piece.load(streams[s] + part);
            TEMPER_UNROLL for (int r = 0; r < Rows; ++r) sums[r] = fma(scales[r][s], b_values, sums[r]);
          }
          TEMPER_UNROLL for (int r = 0; r < Rows; ++r) piece.store(y + r * y_stride + column, sums[r]);
        });
  }
}

void start_from_bias(const MatmulBlock& block) {
  for (int64_t row = 0; row < block.rows; ++row) {
    for_vectors<1>(block.columns, [&](int64_t at, int /*way*/, auto piece) TEMPER_INLINE {
      piece.store(block.y + row * block.y_stride + at,
                  block.bias != nullptr ? piece.load(block.bias + at) : Vec{});
    });
  }
}

// Converting B takes registers too, so the narrow types have one number of streams.
template <class Stored>
void narrow_dot_products(const MatmulBlock& block) {
  with_constant<1, 2, 3, max_streaming_rows>(block.rows, [&]<int Rows>(Constant<Rows>) {
    constexpr int streams = Rows <= 2 ? 4 : 2;
    const int64_t grouped = block.columns - block.columns % streams;
    dot_products<Rows, streams, Stored>(block, 0, grouped);
    dot_products<Rows, 1, Stored>(block, grouped, block.columns);
  });
}

}  // namespace

void matmul_stream(const MatmulBlock& block, DType b_dtype, int streams) {
  if (b_dtype == DType::f16) return narrow_dot_products<Half>(block);
  if (b_dtype == DType::bf16) return narrow_dot_products<Brain>(block);
  if (b_dtype == DType::i8) return narrow_dot_products<int8_t>(block);

  const bool by_columns = block.b.depth_stride == 1;
  const int64_t count = by_columns ? block.columns : block.depth;
  const int64_t grouped = count - count % streams;
  if (!by_columns) start_from_bias(block);

  with_constant<1, 2, 3, max_streaming_rows>(block.rows, [&]<int Rows>(Constant<Rows>) {
    const auto run = [&]<int Streams>(Constant<Streams>, int64_t first, int64_t end) {
      (by_columns ? dot_products<Rows, Streams> : scaled_sums<Rows, Streams>)(block, first, end);
    };
    with_constant<1, 2, 3, 4, max_streams>(streams, [&](auto group) { run(group, 0, grouped); });
    run(Constant<1>{}, grouped, count);
  });
}

}  // namespace temper::cpu::TEMPER_ISA

#endif

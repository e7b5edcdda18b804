// Reads packed weights, whose layout is in ../microkernels.h, and streams them past a few rows.
#pragma once

#include "kernels/cpu/nbits/microkernels.h"
#include "kernels/cpu/simd/narrow_types.h"

namespace temper::cpu::TEMPER_ISA {

constexpr int64_t vector_bytes = sizeof(Vec);
constexpr int64_t prefetched_bytes = line_floats * sizeof(float);

TEMPER_INLINE inline Vec load_block_parameter(DType dtype, const std::byte* from) {
  if (dtype == DType::f32) return load(from);
  if (dtype == DType::i8) return widened(reinterpret_cast<const int8_t*>(from));
  return dtype == DType::f16 ? widened(reinterpret_cast<const Half*>(from))
                             : widened(reinterpret_cast<const Brain*>(from));
}

TEMPER_INLINE inline Vec block_scales(const BlockLayout& layout, const std::byte* block) {
  return load_block_parameter(layout.scale_dtype, block);
}

TEMPER_INLINE inline Vec block_zero_points(const BlockLayout& layout, const std::byte* block) {
  return load_block_parameter(layout.zero_point_dtype, block + layout.zero_points_at);
}

TEMPER_INLINE inline int64_t groups_of(int64_t columns) { return (columns + lanes - 1) / lanes; }

// The same place in several rows or groups.
template <int Count>
struct Cursors {
  const std::byte* at[Count];

  TEMPER_INLINE void advance(int64_t bytes) {
    TEMPER_UNROLL for (const std::byte*& place : at) place = opaque(place + bytes);
  }
};

template <int Rows>
TEMPER_INLINE inline Cursors<Rows> rows_from(const std::byte* first, int64_t stride) {
  Cursors<Rows> rows;
  TEMPER_UNROLL for (int r = 0; r < Rows; ++r) rows.at[r] = opaque(first + r * stride);
  return rows;
}

// Memory is fastest with several streams. Each has its own share of the groups, so it runs straight on from
// one to the next, and so do its prefetches. Those that end early repeat the last group.
//
// add_block(sums, x, w) adds the products of one block, and moves both on to the next.
template <int Rows, int Streams, class AddBlock>
TEMPER_INLINE inline void stream_groups(const BlockLayout& layout, WeightPiece piece, const ProductRows& rows,
                                        const AddBlock& add_block) {
  const int64_t groups = groups_of(piece.columns);
  const int64_t share = (groups + Streams - 1) / Streams;
  for (int64_t turn = 0; turn < share; ++turn) {
    const auto group_of = [&](int stream)
                              TEMPER_INLINE { return smaller(stream * share + turn, groups - 1); };
    Cursors<Rows> x = rows_from<Rows>(rows.x, rows.x_bytes);
    Cursors<Streams> w;
    TEMPER_UNROLL for (int v = 0; v < Streams; ++v) w.at[v] = piece.data + group_of(v) * layout.group_bytes;
    Vec sums[Rows][Streams] = {};
    for (int64_t left = piece.blocks; left > 0; --left) add_block(sums, x, w);
    TEMPER_UNROLL for (int v = 0; v < Streams; ++v) {
      const int64_t column = group_of(v) * lanes;
      const Some some{smaller(lanes, piece.columns - column)};
      TEMPER_UNROLL for (int r = 0; r < Rows; ++r)
          some.store(rows.y + r * rows.y_stride + column, sums[r][v]);
    }
  }
}

// L2 can wait for more lines from memory than L1 can, so they come in two stages.
template <int Streams>
TEMPER_INLINE inline void prefetch_streams(const Cursors<Streams>& w, StreamsAhead ahead,
                                           int64_t offset = 0) {
  constexpr int64_t l1_ahead = 512;
  TEMPER_UNROLL for (int v = 0; v < Streams; ++v) {
    prefetch_for_later(address_of(w.at[v], ahead.bytes[v % 2] + offset));
    prefetch(w.at[v], l1_ahead + offset);
  }
}

}  // namespace temper::cpu::TEMPER_ISA

// Packed weights times x in 8 bits: streamed past a few rows, or unpacked into a panel for tiles.
#include "kernels/cpu/nbits/simd/block_sums.h"

namespace temper::cpu::TEMPER_ISA {
namespace {

constexpr int block_tile_rows = registers >= 32 ? 6 : 4;
constexpr int64_t byte_panel_row = byte_panel_vectors * vector_bytes;

TEMPER_INLINE inline Bits nibbles_as_bytes(Bits word, int half) { return word >> 4 * half & 0x0f0f0f0fU; }

// The two sources of weights for `add_quantized_block`.

template <int Width, int Streams>
struct StreamedBytes {
  const BlockLayout& layout;
  Cursors<Streams>& w;
  StreamsAhead ahead;

  TEMPER_INLINE void start_block() {
    prefetch_streams(w, ahead);
    w.advance(layout.words_at);
  }
  TEMPER_INLINE Bits bytes(int v, int half) const {
    return Width == 4 ? nibbles_as_bytes(load<Bits>(w.at[v]), half)
                      : load<Bits>(w.at[v] + half * vector_bytes);
  }
  TEMPER_INLINE void end_round() {
    constexpr int64_t round_bytes = Width / 4 * vector_bytes;
    TEMPER_UNROLL for (int64_t at = 0; at < round_bytes; at += prefetched_bytes)
        prefetch_streams(w, ahead, at);
    w.advance(round_bytes);
  }
  // These two look back from the end of the block.
  TEMPER_INLINE Vec scales(int v) const { return block_scales(layout, w.at[v] - layout.block_bytes); }
  TEMPER_INLINE Vec zero_points(int v) const {
    return centred_zero_points(layout, w.at[v] - layout.block_bytes);
  }
};

struct PanelBytes {
  const std::byte* at;
  const std::byte* block = nullptr;

  TEMPER_INLINE void start_block() {
    block = at;
    at += 2 * byte_panel_row;
  }
  TEMPER_INLINE Bits bytes(int v, int half) const {
    return load<Bits>(at + half * byte_panel_row + v * vector_bytes);
  }
  TEMPER_INLINE void end_round() { at += 2 * byte_panel_row; }
  TEMPER_INLINE Vec scales(int v) const { return load(block + v * vector_bytes); }
  TEMPER_INLINE Vec zero_points(int v) const { return load(block + byte_panel_row + v * vector_bytes); }
};

template <ByteDot Dot, int Width, int Rows>
void stream_byte_rows(BlockLayout layout, WeightPiece piece, const ProductRows& rows, StreamsAhead ahead) {
  constexpr int streams = Rows <= registers / 16 ? max_nbits_streams : 2;
  stream_groups<Rows, streams>(layout, piece, rows,
                               [&](auto& sums, Cursors<Rows>& x, Cursors<streams>& w) TEMPER_INLINE {
                                 StreamedBytes<Width, streams> weights{layout, w, ahead};
                                 add_quantized_block<Dot>(layout, sums, x, weights);
                               });
}

// A tile prefetches `lines` of each group in each block, from `ahead` on.
struct BlockTileAhead {
  uintptr_t at;
  int64_t lines;
};

template <ByteDot Dot, int Rows>
__attribute__((noinline)) void block_tile(BlockLayout layout, const BytePanelProduct& product,
                                          int64_t first_row, BlockTileAhead ahead) {
  const ProductRows rows = product.rows;
  float* const y = rows.y + first_row * rows.y_stride;
  Cursors<Rows> x = rows_from<Rows>(rows.x + first_row * rows.x_bytes, rows.x_bytes);
  PanelBytes weights{product.panel};
  Vec sums[Rows][byte_panel_vectors] = {};
  TEMPER_UNROLL for (int r = 0; r < Rows; ++r) prefetch_vectors<byte_panel_vectors>(y, r * rows.y_stride);
  for (int64_t left = product.blocks; left > 0; --left) {
    for (int64_t line = 0; line < ahead.lines; ++line, ahead.at += prefetched_bytes) {
      TEMPER_UNROLL for (int v = 0; v < byte_panel_vectors; ++v)
          prefetch_for_later(ahead.at + v * layout.group_bytes);
    }
    add_quantized_block<Dot>(layout, sums, x, weights);
  }
  const auto finish = [&, accumulate = product.accumulate](const auto& piece_of) TEMPER_INLINE {
    for_each_block_sum<Rows, byte_panel_vectors>([&](int r, int v) TEMPER_INLINE {
      float* const to = y + r * rows.y_stride + v * lanes;
      piece_of(v).store(to, accumulate ? sums[r][v] + piece_of(v).load(to) : sums[r][v]);
    });
  };
  if (const int64_t columns = product.columns; columns == byte_panel_vectors * lanes) {
    finish([](int /*v*/) { return Full{}; });
  } else {
    finish([&](int v) { return Partial{columns > v * lanes ? smaller(lanes, columns - v * lanes) : 0}; });
  }
}

// Calls body(Constant<rows>), which are at least `Least`.
template <int Least, int Rows = block_tile_rows, class Body>
TEMPER_INLINE inline void with_block_tile_rows(int64_t rows, const Body& body) {
  if constexpr (Rows > Least) {
    if (rows < Rows) return with_block_tile_rows<Least, Rows - 1>(rows, body);
  }
  body(Constant<Rows>{});
}

// The tiles share the prefetching, and the rows, which are more than one tile could take.
template <ByteDot Dot>
void block_tiles(const BlockLayout& layout, const BytePanelProduct& product) {
  const int64_t tiles = (product.rows.rows + block_tile_rows - 1) / block_tile_rows;
  const int64_t short_rows = product.rows.rows / tiles;
  const int64_t tall_tiles = product.rows.rows % tiles;
  BlockTileAhead ahead{address_of(product.next, 0),
                       (layout.block_bytes - 1) / (tiles * prefetched_bytes) + 1};
  const uintptr_t end = address_of(product.next, product.blocks * layout.block_bytes);
  for (int64_t tile = 0, row = 0; tile < tiles; ++tile) {
    const int64_t rows = short_rows + (tile < tall_tiles ? 1 : 0);
    if (ahead.at >= end) ahead.lines = 0;
    with_block_tile_rows<block_tile_rows / 2>(
        rows, [&]<int Rows>(Constant<Rows>) { block_tile<Dot, Rows>(layout, product, row, ahead); });
    ahead.at += product.blocks * ahead.lines * prefetched_bytes;
    row += rows;
  }
}

template <ByteDot OfNibbles, ByteDot OfBytes>
constexpr ByteProducts block_byte_products{
    block_tile_rows,
    [](const BlockLayout& layout, WeightPiece piece, const ProductRows& rows, StreamsAhead ahead) {
      with_block_tile_rows<1>(rows.rows, [&]<int Rows>(Constant<Rows>) {
        (layout.bits == 4 ? stream_byte_rows<OfNibbles, 4, Rows>
                          : stream_byte_rows<OfBytes, 8, Rows>)(layout, piece, rows, ahead);
      });
    },
    [](const BlockLayout& layout, const BytePanelProduct& product) {
      (layout.bits == 4 ? block_tiles<OfNibbles> : block_tiles<OfBytes>)(layout, product);
    }};

// A panel that has too few groups repeats the last.
template <int Width>
void unpack_byte_panel(BlockLayout layout, WeightPiece piece, std::byte* panel) {
  Cursors<byte_panel_vectors> w;
  TEMPER_UNROLL for (int v = 0; v < byte_panel_vectors; ++v) w.at[v] =
      piece.data + smaller(v, groups_of(piece.columns) - 1) * layout.group_bytes;
  const auto store_row = [&](int row, const auto& vector_at) TEMPER_INLINE {
    TEMPER_UNROLL for (int v = 0; v < byte_panel_vectors; ++v)
        store(panel + row * byte_panel_row + v * vector_bytes, vector_at(v));
  };
  for (int64_t block = 0; block < piece.blocks; ++block) {
    store_row(0, [&](int v) TEMPER_INLINE { return block_scales(layout, w.at[v]); });
    if (layout.has_zero_points)
      store_row(1, [&](int v) TEMPER_INLINE { return centred_zero_points(layout, w.at[v]); });
    panel += 2 * byte_panel_row;
    w.advance(layout.words_at);
    for (int64_t left = layout.length; left > 0; left -= 32 / Width) {
      Bits words[byte_panel_vectors];
      TEMPER_UNROLL for (int v = 0; v < byte_panel_vectors; ++v) words[v] = load<Bits>(w.at[v]);
      TEMPER_UNROLL for (int half = 0; half < 8 / Width; ++half) store_row(half, [&](int v) TEMPER_INLINE {
        return Width == 4 ? nibbles_as_bytes(words[v], half) : words[v];
      });
      panel += 8 / Width * byte_panel_row;
      w.advance(vector_bytes);
    }
  }
}

}  // namespace

extern constinit const ByteProducts plain_block_products =
    block_byte_products<ByteDot::nibbles, ByteDot::centred_bytes>;
#if TEMPER_HAS_EXTENSIONS
extern constinit const ByteProducts vnni_block_products = block_byte_products<ByteDot::vnni, ByteDot::vnni>;
#endif

void unpack_block_bytes(const BlockLayout& layout, WeightPiece piece, std::byte* panel) {
  (layout.bits == 4 ? unpack_byte_panel<4> : unpack_byte_panel<8>)(layout, piece, panel);
}

}  // namespace temper::cpu::TEMPER_ISA

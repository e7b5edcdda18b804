// What the register tiles of 8-bit products share. Every smaller tile is compiled too, for the edges.
//
// A tile hands its sums to the epilogue through L1. Those stores and loads use ports that the arithmetic
// leaves idle, and so each shape of tile is compiled once, and not for each epilogue.
#pragma once

#include "kernels/cpu/quantized/simd/byte_products.h"

namespace temper::cpu::TEMPER_ISA {

constexpr int64_t byte_line = line_floats * sizeof(float);

// A tile holds its sums, and a row of weights or of partial sums.
template <class Product>
constexpr int max_byte_rows(int vectors) {
  const int rows = (registers - Product::spare_registers) / vectors - 1;
  return rows < max_byte_tile_rows ? rows : max_byte_tile_rows;
}

TEMPER_INLINE inline const uint8_t* bytes_at(uintptr_t address) {
  return reinterpret_cast<const uint8_t*>(address);  // NOLINT(performance-no-int-to-ptr)
}

template <int Rows>
TEMPER_INLINE inline bool all_lead_to(const uintptr_t (&rows)[Rows], uintptr_t address) {
  TEMPER_UNROLL for (const uintptr_t row : rows) {
    if (__builtin_expect(row != address, 1)) return false;
  }
  return true;
}

template <int Vectors>
TEMPER_INLINE inline void prefetch_for_word(uintptr_t& ahead, uintptr_t step) {
  constexpr int64_t lines = (Vectors * byte_lanes / 2 + byte_line - 1) / byte_line;
  TEMPER_UNROLL for (int line = 0; line < lines; ++line) prefetch_for_later(ahead + line * byte_line);
  ahead += step;
}

template <int Rows, int Vectors>
TEMPER_INLINE inline void start_byte_tile(const ByteRun& run, Bits (&sums)[Rows][Vectors]) {
  TEMPER_UNROLL for (auto& row : sums) {
    TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) row[v] =
        load<Bits>(run.place.column_terms->starts + v * lanes);
  }
}

__attribute__((noinline)) inline void subtract_zero_points(const ByteRun& run, const PixelTile& tile,
                                                           int64_t vectors, uint32_t* sums) {
  for (int64_t r = 0; r < tile.rows; ++r) {
    const uint32_t row_sum = run.row_sums[tile.y_offset + r * tile.pitch];
    for (int64_t v = 0; v < vectors; ++v, sums += lanes)
      store(sums, load<Bits>(sums) - load<Bits>(run.place.column_terms->zero_points + v * lanes) * row_sum);
  }
}

template <int Rows, int Vectors>
TEMPER_INLINE inline void finish_byte_tile(const ByteRun& run, const PixelTile& tile,
                                           const Bits (&sums)[Rows][Vectors]) {
  constexpr int64_t width = Vectors * lanes;
  alignas(byte_lanes) uint32_t stored[Rows * width];
  TEMPER_UNROLL for (int r = 0; r < Rows; ++r) {
    TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) store(stored + r * width + v * lanes, sums[r][v]);
  }
  if (run.row_sums != nullptr) subtract_zero_points(run, tile, Vectors, stored);
  run.finish(run.place, stored, tile.y_offset, Rows, tile.pitch);
}

// The high bytes of widened elements are 0, so these are sums of bytes too.
template <int ElementBytes>
void sum_byte_rows(const ByteRun& run, const PixelTile* tile) {
  const int64_t bytes = run.segments[0].length * ElementBytes;
  for (; tile->rows != 0; ++tile) {
    for (int64_t r = 0; r < tile->rows; ++r) {
      Bits sums{};
      for (int64_t i = 0; i < run.segment_count; ++i) {
        const uint8_t* const from =
            bytes_at(tile->windows[i * tile->step + r] +
                     static_cast<uintptr_t>(run.segments[i].offset + run.channel) * ElementBytes);
        for (int64_t at = 0; at < bytes; at += byte_lanes) {
          const Bits words = load_leading_bytes(from + at, smaller(byte_lanes, bytes - at));
          const Bits pairs = PairProduct::x_part(words, 0) + PairProduct::x_part(words, 1);
          sums += (pairs & 0xffffU) + (pairs >> 16);
        }
      }
      uint32_t sum = 0;
      for (int lane = 0; lane < lanes; ++lane) sum += sums[lane];
      run.row_sums[tile->y_offset + r * tile->pitch] = sum;
    }
  }
}

template <class Product>
void seal_byte_panel(uint32_t* panel, int64_t width, int64_t words) {
  Bits sums[max_panel_vectors] = {};
  const Bits ones = Product::x_part(in_every_byte(1), 0);
  for (uint32_t* row = panel + width; row != panel + (words + 1) * width; row += width) {
    TEMPER_UNROLL for (int v = 0; v < max_panel_vectors; ++v) {
      if (v * lanes >= width) break;
      const Bits ordered = Product::in_panel_order(load<Bits>(row + v * lanes));
      if (Product::parts > 1) store(row + v * lanes, ordered);
      for (int part = 0; part < Product::parts; ++part)
        Product::add(sums[v], ones, Product::w_part(ordered, part));
    }
  }
  TEMPER_UNROLL for (int v = 0; v < max_panel_vectors; ++v) {
    if (v * lanes < width) store(panel + v * lanes, sums[v]);
  }
}

// tile_of(Constant<rows>, Constant<vectors>) gives each microkernel.
template <class Product, int Rows = 1, int Vectors = 1, class TileOf>
constexpr ByteProductMicrokernels with_byte_tiles(ByteProductMicrokernels table, TileOf tile_of) {
  table.tiles[Vectors][Rows] = tile_of(Constant<Rows>{}, Constant<Vectors>{});
  table.max_rows[Vectors] = Rows;
  if constexpr (Rows < max_byte_rows<Product>(Vectors)) {
    return with_byte_tiles<Product, Rows + 1, Vectors>(table, tile_of);
  } else if constexpr (Vectors < Product::most_vectors) {
    return with_byte_tiles<Product, 1, Vectors + 1>(table, tile_of);
  } else {
    return table;
  }
}

}  // namespace temper::cpu::TEMPER_ISA

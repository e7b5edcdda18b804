// The register tiles of 8-bit products and convolutions. Every smaller tile is compiled too, for the edges.
//
// A tile hands its sums to the epilogue through L1. Those stores and loads use ports that the arithmetic
// leaves idle, and so each shape of tile is compiled once, and not for each epilogue.
#include "kernels/cpu/quantized/simd/byte_products.h"

namespace temper::cpu::TEMPER_ISA {
namespace {

constexpr int64_t byte_round = 4;
constexpr int64_t byte_line = line_floats * sizeof(float);

// A tile holds its sums, and a row of weights.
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

// Four terms of each sum.
template <class Product, int Rows, int Vectors>
TEMPER_INLINE inline void add_word_products(Bits (&sums)[Rows][Vectors], uintptr_t (&rows)[Rows],
                                            uintptr_t& at, int step, const uint32_t* weights) {
  TEMPER_UNROLL for (int part = 0; part < Product::parts; ++part) {
    Bits w[Vectors];
    // Loading them again for the second part spares registers.
    if (part > 0) weights = opaque(weights);
    TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) w[v] =
        Product::w_part(load<Bits>(weights + v * lanes), part);
    TEMPER_UNROLL for (int r = 0; r < Rows; ++r) {
      const Bits x =
          Bits{} + load<uint32_t>(bytes_at(rows[r] + at) + (step * Product::parts + part) * sizeof(uint32_t));
      TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) Product::add(sums[r][v], x, w[v]);
    }
  }
  // Otherwise g++ keeps each sum of a row and `at` for the next step, and spills those.
  TEMPER_UNROLL for (uintptr_t& row : rows) asm volatile("" : "+r"(row), "+r"(at));
}

__attribute__((noinline)) void subtract_zero_points(const ByteRun& run, const PixelTile& tile,
                                                    int64_t vectors, uint32_t* sums) {
  for (int64_t r = 0; r < tile.rows; ++r) {
    const uint32_t row_sum = run.row_sums[tile.y_offset + r];
    for (int64_t v = 0; v < vectors; ++v, sums += lanes)
      store(sums, load<Bits>(sums) - load<Bits>(run.place.column_terms->zero_points + v * lanes) * row_sum);
  }
}

template <class Product, int Rows, int Vectors>
const PixelTile* byte_tiles(ByteRun& run, const PixelTile* tile) {
  constexpr int64_t width = Vectors * lanes;
  const int64_t segment_words = (run.segments[0].length + terms_in_word - 1) / terms_in_word * width;
  // Rounds of several steps take fewer instructions, which counts where another thread shares the core. They
  // prefetch little, so they serve only a panel that has many tiles.
  constexpr bool has_rounds =
      Product::parts == 1 && Rows + 1 >= max_byte_rows<Product>(Vectors) && Vectors > 1;
  constexpr int64_t lines_a_step = (width * terms_in_word / 2 + byte_line - 1) / byte_line;
  const uintptr_t ahead_step = run.ahead_step;
  const int64_t words_in_rounds =
      ahead_step * byte_round <= 2 * byte_line ? segment_words - segment_words % (byte_round * width) : 0;
  for (; tile->rows == Rows; ++tile) {
    Bits sums[Rows][Vectors];
    TEMPER_UNROLL for (auto& row : sums) {
      TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) row[v] =
          load<Bits>(run.place.column_terms->starts + v * lanes);
    }
    const uint32_t* weights = run.weights;
    uintptr_t ahead = run.ahead;
    for (int64_t i = 0; i < run.segment_count; ++i) {
      uintptr_t rows[Rows];
      TEMPER_UNROLL for (int r = 0; r < Rows; ++r) rows[r] = tile->windows[i * tile->step + r];
      uintptr_t at = static_cast<uintptr_t>(run.segments[i].offset + run.channel) * Product::parts;
      const uint32_t* const end = weights + segment_words;
      if (all_lead_to(rows, run.zeros - static_cast<uintptr_t>(run.segments[i].offset) * Product::parts)) {
        weights = end;
        continue;
      }
      if constexpr (has_rounds) {
        for (const uint32_t* const stop = weights + words_in_rounds; weights != stop;
             weights += byte_round * width) {
          TEMPER_UNROLL for (int step = 0; step < byte_round; ++step) {
            if (step % 2 == 0) prefetch_for_later(ahead + step / 2 * byte_line);
            add_word_products<Product>(sums, rows, at, step, weights + step * width);
          }
          ahead += byte_round * ahead_step;
          at += byte_round * terms_in_word;
        }
      }
#pragma GCC unroll 1
      for (; weights != end; weights += width) {
        TEMPER_UNROLL for (int line = 0; line < lines_a_step; ++line)
            prefetch_for_later(ahead + line * byte_line);
        ahead += ahead_step;
        add_word_products<Product>(sums, rows, at, 0, weights);
        at += terms_in_word * Product::parts;
      }
    }
    run.ahead = ahead;
    alignas(byte_lanes) uint32_t stored[Rows * width];
    TEMPER_UNROLL for (int r = 0; r < Rows; ++r) {
      TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) store(stored + r * width + v * lanes, sums[r][v]);
    }
    if (run.row_sums != nullptr) subtract_zero_points(run, *tile, Vectors, stored);
    run.finish(run.place, stored, tile->y_offset, Rows);
  }
  return tile;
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
      run.row_sums[tile->y_offset + r] = sum;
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

template <class Product, int Rows = 1, int Vectors = 1>
constexpr ByteProductMicrokernels with_byte_tiles(ByteProductMicrokernels table) {
  table.tiles[Vectors][Rows] = byte_tiles<Product, Rows, Vectors>;
  table.max_rows[Vectors] = Rows;
  if constexpr (Rows < max_byte_rows<Product>(Vectors)) {
    return with_byte_tiles<Product, Rows + 1, Vectors>(table);
  } else if constexpr (Vectors < max_panel_vectors) {
    return with_byte_tiles<Product, 1, Vectors + 1>(table);
  } else {
    return table;
  }
}

template <class Product>
constexpr ByteProductMicrokernels byte_product_microkernels() {
  return with_byte_tiles<Product>(
      {Product::parts, {}, {}, sum_byte_rows<Product::parts>, seal_byte_panel<Product>});
}

}  // namespace

extern constinit const ByteProductMicrokernels pair_product_tiles = byte_product_microkernels<PairProduct>();
#if TEMPER_HAS_EXTENSIONS
extern constinit const ByteProductMicrokernels vnni_product_tiles = byte_product_microkernels<VnniProduct>();
#endif

}  // namespace temper::cpu::TEMPER_ISA

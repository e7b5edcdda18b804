// The register tiles of 8-bit products and convolutions that take any weights.
#include "kernels/cpu/quantized/simd/tile_parts.h"

namespace temper::cpu::TEMPER_ISA {
namespace {

constexpr int64_t byte_round = 4;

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

template <class Product, int Rows, int Vectors>
const PixelTile* byte_tiles(ByteRun& run, const PixelTile* tile) {
  constexpr int64_t width = Vectors * lanes;
  const int64_t segment_words = (run.segments[0].length + terms_in_word - 1) / terms_in_word * width;
  // Rounds of several steps take fewer instructions, which counts where another thread shares the core. They
  // prefetch little, so they serve only a panel that has many tiles.
  constexpr bool has_rounds =
      Product::parts == 1 && Rows + 1 >= max_byte_rows<Product>(Vectors) && Vectors > 1;
  const uintptr_t ahead_step = run.ahead_step;
  const int64_t words_in_rounds =
      ahead_step * byte_round <= 2 * byte_line ? segment_words - segment_words % (byte_round * width) : 0;
  for (; tile->rows == Rows; ++tile) {
    Bits sums[Rows][Vectors];
    start_byte_tile(run, sums);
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
        prefetch_for_word<Vectors>(ahead, ahead_step);
        add_word_products<Product>(sums, rows, at, 0, weights);
        at += terms_in_word * Product::parts;
      }
    }
    run.ahead = ahead;
    finish_byte_tile(run, *tile, sums);
  }
  return tile;
}

template <class Product>
constexpr ByteProductMicrokernels byte_product_microkernels() {
  return with_byte_tiles<Product>(
      {Product::parts, {}, {}, sum_byte_rows<Product::parts>, seal_byte_panel<Product>, nullptr},
      []<int Rows, int Vectors>(Constant<Rows>, Constant<Vectors>) {
        return byte_tiles<Product, Rows, Vectors>;
      });
}

}  // namespace

extern constinit const ByteProductMicrokernels pair_product_tiles = byte_product_microkernels<PairProduct>();
#if TEMPER_HAS_EXTENSIONS
extern constinit const ByteProductMicrokernels vnni_product_tiles = byte_product_microkernels<VnniProduct>();
#endif

}  // namespace temper::cpu::TEMPER_ISA

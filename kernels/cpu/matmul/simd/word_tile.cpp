// Tiles for products of integers and of bits. They read the same panels as the float tiles, a word for each
// column, so no sum ever crosses lanes.
#include "kernels/cpu/matmul/microkernels.h"
#include "kernels/cpu/simd/functions.h"
#include "kernels/cpu/simd/loops.h"

namespace temper::cpu::TEMPER_ISA {
namespace {

// The tiles for integers and bits need registers for more than their sums.
constexpr int word_tile_rows = 4;
constexpr int word_tile_vectors = 2;

// multiply_pairs: each lane holds two i16s, and gives the sum of their two products.
// count_nibbles: each byte, which is below 16, becomes the number of its bits that are set.
#if TEMPER_AVX512

Bits multiply_pairs(Bits a, Bits b) {
  return __builtin_bit_cast(
      Bits, _mm512_madd_epi16(__builtin_bit_cast(__m512i, a), __builtin_bit_cast(__m512i, b)));
}
Bits count_nibbles(Bits nibbles) {
  const __m512i table = _mm512_set4_epi32(0x04030302, 0x03020201, 0x03020201, 0x02010100);
  return __builtin_bit_cast(Bits, _mm512_shuffle_epi8(table, __builtin_bit_cast(__m512i, nibbles)));
}

#elif TEMPER_AVX2

Bits multiply_pairs(Bits a, Bits b) {
  return __builtin_bit_cast(
      Bits, _mm256_madd_epi16(__builtin_bit_cast(__m256i, a), __builtin_bit_cast(__m256i, b)));
}
Bits count_nibbles(Bits nibbles) {
  const __m256i table =
      _mm256_broadcastsi128_si256(_mm_set_epi32(0x04030302, 0x03020201, 0x03020201, 0x02010100));
  return __builtin_bit_cast(Bits, _mm256_shuffle_epi8(table, __builtin_bit_cast(__m256i, nibbles)));
}

#else

Bits multiply_pairs(Bits a, Bits b) {
  const auto high = [](Bits pair) { return __builtin_bit_cast(Mask, pair) >> 16; };
  return __builtin_bit_cast(Bits, high(a) * high(b) + high(a << 16) * high(b << 16));
}
Bits count_nibbles(Bits nibbles) {
  const Bits pairs = nibbles - (nibbles >> 1 & 0x05050505U);
  return (pairs & 0x03030303U) + (pairs >> 2 & 0x03030303U);
}

#endif

struct IntegerProduct {
  static constexpr int64_t max_steps = INT64_MAX;

  static Bits term(Bits a, Bits b) { return multiply_pairs(a, b); }
  static Vec add_to(Vec start, Bits sum, int64_t /*steps*/) { return from_bits(to_bits(start) + sum); }
};

// Counts stay in bytes, which hold 31 steps of up to 8 each.
struct BitProduct {
  static constexpr int64_t max_steps = 31;

  static Bits term(Bits a, Bits b) {
    const Bits different = a ^ b;
    return count_nibbles(different & 0x0f0f0f0fU) + count_nibbles(different >> 4 & 0x0f0f0f0fU);
  }
  static Vec add_to(Vec start, Bits bytes, int64_t steps) {
    const Bits halves = (bytes & 0x00ff00ffU) + (bytes >> 8 & 0x00ff00ffU);
    const Mask different = __builtin_bit_cast(Mask, (halves & 0xffffU) + (halves >> 16));
    return start + __builtin_convertvector(static_cast<int32_t>(32 * steps) - 2 * different, Vec);
  }
};

template <class Kind, int Rows, int Vectors>
TEMPER_INLINE inline void word_tile(const TileRun& block, int64_t tile) {
  const float* const a = block.a + tile * block.row_step * block.a_stride;
  const float* const b = block.b + tile * block.b_step;
  const float* const bias = block.bias != nullptr ? block.bias + tile * block.column_step : nullptr;
  for (int64_t first = 0, steps = 0; first == 0 || first < block.depth; first += steps > 0 ? steps : 1) {
    steps = smaller(Kind::max_steps, block.depth - first);
    Bits sums[Rows][Vectors] = {};
    for (int64_t k = first; k < first + steps; ++k) {
      TEMPER_UNROLL for (int r = 0; r < Rows; ++r) {
        const Bits word = Bits{} + load<uint32_t>(a + r * block.a_stride + k);
        TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) sums[r][v] +=
            Kind::term(word, load<Bits>(b + (k * Vectors + v) * lanes));
      }
    }
    TEMPER_UNROLL for (int r = 0; r < Rows; ++r) {
      float* const y = block.y + (tile * block.row_step + r) * block.y_stride + tile * block.column_step;
      const float* const start = block.accumulate || first > 0 ? y : bias;
      TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) {
        const int64_t count = smaller(lanes, block.columns - v * lanes);
        const Vec sum =
            Kind::add_to(start != nullptr ? load_first(start + v * lanes, count) : Vec{}, sums[r][v], steps);
        count == lanes ? store(y + v * lanes, sum) : store_first(y + v * lanes, count, sum);
      }
    }
  }
}

template <class Kind, int Rows, int Vectors>
void word_tiles(const TileRun& given) {
  const TileRun run = given;
  for (int64_t tile = 0; tile < run.count; ++tile) word_tile<Kind, Rows, Vectors>(run, tile);
}

template <class Kind>
TileMicrokernel find_word_tiles(int64_t rows, int64_t vectors, int64_t /*round_step*/) {
  return with_constant<1, 2, 3, word_tile_rows>(rows, [&]<int Rows>(Constant<Rows>) -> TileMicrokernel {
    return vectors == 1 ? word_tiles<Kind, Rows, 1> : word_tiles<Kind, Rows, word_tile_vectors>;
  });
}

}  // namespace

extern constinit const MatmulTiles integer_tiles{{0, word_tile_rows, word_tile_rows},
                                                 find_word_tiles<IntegerProduct>};
extern constinit const MatmulTiles bit_tiles{{0, word_tile_rows, word_tile_rows},
                                             find_word_tiles<BitProduct>};

}  // namespace temper::cpu::TEMPER_ISA

// The register tiles for small weights, which add several words in 16 bits. See ../microkernels.h. The rule
// for intrinsics is that of vec.h.
#include "kernels/cpu/quantized/simd/tile_parts.h"

#if TEMPER_HAS_SMALL_WEIGHT_TILES

namespace temper::cpu::TEMPER_ISA {
namespace {

// Pairs serve for the sums of its columns.
struct SmallWeightProduct : PairProduct {
  static constexpr int spare_registers = 4;
  static constexpr int most_vectors = max_small_weight_vectors;

  TEMPER_INLINE static Bits in_panel_order(Bits words) { return words; }
};

// In each half of a lane, two unsigned bytes of x times two signed ones of w, saturated. The weights are an
// operand in memory, which leaves the registers to the sums.
TEMPER_INLINE inline PairLanes saturated_pairs(Bits x, const uint32_t* w) {
#if TEMPER_AVX2
  PairLanes pairs;
  asm volatile("vpmaddubsw %2, %1, %0"
               : "=v"(pairs)
               : "v"(x), "m"(*reinterpret_cast<const uint32_t(*)[lanes]>(w)));
  return pairs;
#else
  const auto term = [&](int odd) {
    return __builtin_bit_cast(PairLanes, unsigned_byte_pairs(x, odd)) *
           __builtin_bit_cast(PairLanes, signed_byte_pairs(load<Bits>(w), odd));
  };
  const PairLanes even = term(0);
  const PairLanes sum = even + term(1);
  const auto overflows = __builtin_bit_cast(SignedPairLanes, (even ^ sum) & (term(1) ^ sum)) < 0;
  return overflows ? (even >> 15) + 0x7fff : sum;
#endif
}

// `order` is one of term_orders. All the lanes of `word` are equal.
TEMPER_INLINE inline Bits in_term_order(Bits word, Bits order) {
#if TEMPER_AVX2
  return __builtin_bit_cast(
      Bits, _mm256_shuffle_epi8(__builtin_bit_cast(__m256i, word), __builtin_bit_cast(__m256i, order)));
#else
  return with_terms_ordered(word, order[0]);
#endif
}

template <int Words, bool HasOrder, int Rows, int Vectors>
TEMPER_INLINE inline void add_word_group(Bits (&sums)[Rows][Vectors], const uintptr_t (&rows)[Rows],
                                         const uint32_t* weights, uintptr_t step, Bits ones) {
  const uintptr_t term = HasOrder ? step - step % terms_in_word : step;
  const Bits order = Bits{} + term_orders[step - term];
  weights = opaque(weights + term * (Vectors * lanes / terms_in_word));
  TEMPER_UNROLL for (int r = 0; r < Rows; ++r) {
    PairLanes halves[Vectors] = {};
    TEMPER_UNROLL for (int word = 0; word < Words; ++word) {
      Bits x = Bits{} + load<uint32_t>(bytes_at(rows[r] + term) + word * terms_in_word);
      if (HasOrder) x = in_term_order(x, order);
      TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) {
        PairLanes sum = saturated_pairs(x, weights + (word * Vectors + v) * lanes);
        if (word > 0) sum += halves[v];
#if TEMPER_AVX2
        asm volatile("" : "+v"(sum));  // Or g++ does all the multiplications first, and spills them.
#endif
        halves[v] = sum;
      }
    }
    TEMPER_UNROLL for (int v = 0; v < Vectors; ++v)
        add_pair_products(sums[r][v], __builtin_bit_cast(Bits, halves[v]), ones);
  }
}

template <int Rows, int Vectors>
const PixelTile* small_weight_tile(ByteRun& run, const PixelTile* tile) {
  const int64_t segment_words =
      (run.segments[0].length + terms_in_word - 1) / terms_in_word * Vectors * lanes;
  const uintptr_t ahead_step = run.ahead_step;
  for (; tile->rows == Rows; ++tile) {
    Bits sums[Rows][Vectors];
    start_byte_tile(run, sums);
    const Bits ones = Bits{} + 0x00010001U;
    const uint32_t* weights = run.weights;
    const ScheduleEntry* ends = run.schedule;
    uintptr_t ahead = run.ahead;
    for (int64_t i = 0; i < run.segment_count;
         ++i, weights += segment_words, ends += ends[schedule_lists - 1]) {
      uintptr_t rows[Rows];
      TEMPER_UNROLL for (int r = 0; r < Rows; ++r) rows[r] =
          tile->windows[i * tile->step + r] + run.segments[i].offset;
      if (all_lead_to(rows, run.zeros)) continue;
      TEMPER_UNROLL for (uintptr_t& row : rows) row = opaque(row + run.channel);
      const ScheduleEntry* step = ends + schedule_lists;
      const auto add_list = [&]<int List>(Constant<List>) TEMPER_INLINE {
        constexpr int words = words_in_group[List];
#pragma GCC unroll 1
        for (const ScheduleEntry* const end = ends + ends[List]; step != end; ++step) {
          TEMPER_UNROLL for (int word = 0; word < words; ++word)
              prefetch_for_word<Vectors>(ahead, ahead_step);
          add_word_group<words, List == schedule_lists - 1>(sums, rows, weights, *step, ones);
        }
      };
      add_list(Constant<0>{});
      add_list(Constant<1>{});
      add_list(Constant<2>{});
      add_list(Constant<3>{});
    }
    run.ahead = ahead;
    finish_byte_tile(run, *tile, sums);
  }
  return tile;
}

}  // namespace

void group_small_words(uint32_t* words, int64_t width, int64_t count, WordGroup* groups);

extern constinit const ByteProductMicrokernels small_weight_tiles = with_byte_tiles<SmallWeightProduct>(
    {1, {}, {}, sum_byte_rows<1>, seal_byte_panel<SmallWeightProduct>, group_small_words},
    []<int Rows, int Vectors>(Constant<Rows>, Constant<Vectors>) {
      return small_weight_tile<Rows, Vectors>;
    });

}  // namespace temper::cpu::TEMPER_ISA

#endif

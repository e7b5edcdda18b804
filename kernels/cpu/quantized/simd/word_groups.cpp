// Finds the words of a panel that are safe to add in 16 bits. See ../microkernels.h.
#include "kernels/cpu/quantized/simd/byte_products.h"

#if TEMPER_HAS_SMALL_WEIGHT_TILES

namespace temper::cpu::TEMPER_ISA {
namespace {

// For each half of each column's word: the sum of the positive weights so far, and minus that of the
// negative.
class WeightBounds {
 public:
  explicit WeightBounds(int64_t width) : vectors_(width / lanes) {}

  // Says whether the sums still fit.
  template <uint32_t Order = terms_in_order>
  TEMPER_INLINE bool add(const uint32_t* row) {
    SignedPairLanes excess{};
    TEMPER_UNROLL for (int v = 0; v < max_small_weight_vectors; ++v) {
      if (v == vectors_) break;
      const Bits words = with_terms_ordered(load<Bits>(row + v * lanes), Order);
      TEMPER_UNROLL for (int odd = 0; odd < 2; ++odd) {
        const auto weights = __builtin_bit_cast(SignedPairLanes, signed_byte_pairs(words, odd));
        const SignedPairLanes positive = weights > 0 ? weights : 0;
        above_[v] += positive;
        below_[v] += positive - weights;
      }
      excess |= (above_[v] > most_weight_in_16_bits) | (below_[v] > most_weight_in_16_bits);
    }
    return all_below(__builtin_bit_cast(Bits, excess) != 0 ? splat(1) : Vec{}, 1);
  }

 private:
  int64_t vectors_;
  SignedPairLanes above_[max_small_weight_vectors] = {};
  SignedPairLanes below_[max_small_weight_vectors] = {};
};

template <uint32_t Order>
bool reorder_if_it_fits(uint32_t* row, int64_t width) {
  if (!WeightBounds(width).add<Order>(row)) return false;
  for (int64_t at = 0; at < width; at += lanes)
    store(row + at, with_terms_ordered(load<Bits>(row + at), Order));
  return true;
}

}  // namespace

void group_small_words(uint32_t* words, int64_t width, int64_t count, WordGroup* groups) {
  for (int64_t word = 0; word < count;) {
    uint32_t* const row = words + word * width;
    WeightBounds bounds(width);
    int64_t fitting = 0;
    while (fitting < smaller(4, count - word) && bounds.add(row + fitting * width)) ++fitting;
    const WordGroup group = fitting == 4                                     ? WordGroup::four
                            : fitting >= 2                                   ? WordGroup::two
                            : fitting == 1                                   ? WordGroup::one
                            : reorder_if_it_fits<term_orders[0]>(row, width) ? WordGroup::reordered
                            : reorder_if_it_fits<term_orders[1]>(row, width) ? WordGroup::reordered_otherwise
                                                                             : WordGroup::halved;
    for (int64_t left = words_in_group[static_cast<int>(group)]; left > 0; --left) groups[word++] = group;
  }
}

}  // namespace temper::cpu::TEMPER_ISA

#endif

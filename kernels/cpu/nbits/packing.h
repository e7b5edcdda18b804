// Packs weights that are quantised in blocks into the layout of microkernels.h.
//
// The blocks of that layout have one length, a multiple of 8 and at most 256. A model's usual blocks are so
// already. A longer one is cut into equal parts that repeat its scale, and a shorter part is padded; x is
// then padded with zeros in the same places.
#pragma once

#include "kernels/cpu/nbits/microkernels.h"
#include "kernels/cpu/tensors.h"
#include "kernels/shapes/nbits.h"

namespace temper::cpu {

class BlockPacking {
 public:
  BlockPacking(const NbitsShape& shape, const Microkernels& microkernels);

  const BlockLayout& layout() const { return layout_; }
  int64_t bytes(int64_t columns) const { return ceil_div(columns, lanes_) * layout_.group_bytes; }

  // Which elements along K a packed block holds.
  struct Span {
    int64_t first;
    int64_t count;
  };
  Span span_of(int64_t block) const;

  // Whether no block of x needs padding.
  bool is_gapless() const { return layout_.blocks * layout_.length == k_; }

  // Columns from `first` on, which starts a group. `inputs` are the op's.
  void pack(Inputs inputs, int64_t first, int64_t columns, std::byte* to) const;

 private:
  struct Lines {
    int64_t first;
    int64_t count;
  };

  void pack_parameters(Inputs inputs, Lines lines, std::byte* group) const;
  int64_t pack_in_place(const void* integers, Lines lines, std::byte* group) const;
  void pack_from_copy(const void* integers, Lines lines, int64_t block, std::byte* group) const;

  BlockedMatrix w_;
  int64_t k_;
  int64_t lanes_;
  const NbitsMicrokernels* table_;
  int64_t stored_length_;  // Of the model's blocks, but at most K.
  int64_t stored_blocks_;
  int64_t parts_;  // Of each.
  BlockLayout layout_;
};

}  // namespace temper::cpu

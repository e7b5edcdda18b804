// An operand of a matrix product, in the 32-bit words that the tiles multiply.
#pragma once

#include "kernels/cpu/leaves.h"
#include "kernels/cpu/parallel.h"
#include "kernels/shapes.h"

namespace temper::cpu {

// K, in words.
int64_t depth_in_words(const MatmulShape& shape);

class WideOperand {
 public:
  WideOperand(const MatmulShape& shape, const MatmulOperand& stored, int64_t lines);

  // 0 if the stored operand is words already, and is used where it lies.
  int64_t words() const { return words_; }
  const MatmulOperand& layout() const { return wide_; }

  // Gives the operand in `layout`, which is `to` if there are any words to fill.
  const void* widen(const void* from, float* to, Sharing sharing, const Leaves& leaves) const;

 private:
  MatmulOperand stored_;
  MatmulOperand wide_;
  Shape batch_;  // Without the axes that are broadcast.
  int64_t lines_;
  int64_t depth_;
  bool in_pairs_;
  int64_t words_ = 0;
};

}  // namespace temper::cpu

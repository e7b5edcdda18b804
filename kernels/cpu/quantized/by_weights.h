// A product or a convolution in two forms, between which its weights choose as they are packed: the tiles for
// small weights (see microkernels.h) where those are faster, and otherwise the tiles for any. Both are exact.
#pragma once

#include <algorithm>

#include "kernels/cpu/quantized/panels.h"

namespace temper::cpu {

template <class Kernel>
class ByWeights {
 public:
  template <class Geometry>
  ByWeights(const ByteProduct& product, const Geometry& shape, ByteTileKnobs knobs, Extension extension,
            const Microkernels& microkernels)
      : w_input_(product.operands.inputs.w),
        any_(product, shape, knobs, *multiplying(microkernels, extension).product, microkernels) {
    if (!product.is_packed || knobs.small_nr == 0) return;
    knobs.mr = knobs.small_mr;
    knobs.nr = knobs.small_nr;
    small_.emplace(product, shape, knobs, *multiplying(microkernels, extension).small_weights, microkernels);
  }

  // The last byte says whether the weights are small.
  int64_t packed_bytes() const {
    return small_ ? std::max(any_.packed_bytes(), small_->packed_bytes()) + cache_line_bytes
                  : any_.packed_bytes();
  }

  Shape form() const {
    Shape form = any_.form();
    for (const int64_t number : small_ ? small_->form() : Shape()) form.push_back(number);
    return form;
  }

  void pack(Inputs inputs, std::byte* packed) const {
    const bool are_small = small_ && small_->pack(inputs, packed);
    if (!are_small) any_.pack(inputs, packed);
    std::fill(packed + (are_small ? *small_ : any_).packed_bytes(), packed + packed_bytes(),
              static_cast<std::byte>(are_small));
  }

  int64_t workspace_bytes() const {
    return std::max(any_.workspace_bytes(), small_ ? small_->workspace_bytes() : 0);
  }

  void operator()(const Tensors& tensors) const {
    const auto* const packed = static_cast<const uint8_t*>(tensors.inputs[w_input_]);
    (small_ && packed[packed_bytes() - 1] != 0 ? *small_ : any_)(tensors);
  }

 private:
  int w_input_;
  Kernel any_;
  std::optional<Kernel> small_;
};

}  // namespace temper::cpu

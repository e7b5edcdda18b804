// What every CPU kernel for 8-bit products and convolutions is made from.
#pragma once

#include "kernels/cpu/quantized/microkernels.h"
#include "kernels/cpu/tensors.h"
#include "kernels/shapes/quantized.h"

namespace temper::cpu {

struct ByteProduct {
  QuantizedProduct operands;
  Fusion fusion;
  Sharing sharing;
  bool is_packed = false;  // Calls give the result of the kernel's `pack` in place of the weights.

  // Whether x is input 0 as it is stored, with no op before the product.
  bool reads_stored_x() const {
    const std::vector<Step>& steps = fusion.before.steps;
    return steps.size() == 1 && steps.front().function == Function::identity && fusion.before.views.empty();
  }

  // What makes x unsigned, and w signed.
  uint8_t x_flip() const { return operands.x == DType::i8 ? top_bit : 0; }
  uint8_t w_flip() const { return operands.w == DType::u8 ? top_bit : 0; }
};

inline const QuantizedMicrokernels::Multiplying& multiplying(const Microkernels& microkernels,
                                                             Extension extension) {
  const auto& table = microkernels.of<QuantizedMicrokernels>();
  return extension == Extension::vnni ? table.vnni : table.plain;
}

// A part of a workspace that holds something other than floats.
template <class Element>
class Scratch {
 public:
  Scratch() = default;
  Scratch(Workspace& workspace, int64_t count, int64_t slots = 1)
      : part_(workspace.add(ceil_div(count * static_cast<int64_t>(sizeof(Element)), float_bytes), slots)) {}

  Element* in(const Tensors& tensors, int64_t slot = 0) const {
    return reinterpret_cast<Element*>(part_.in(tensors, slot));
  }

 private:
  Workspace::Part part_;
};

}  // namespace temper::cpu

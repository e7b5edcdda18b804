// Decides which of the ops after an 8-bit product its microkernels do themselves, and reads the scales and
// the zero points of a call for them.
//
// They take, each if it is there: a quantize_linear, a dequantize_linear, the add of a residual that is f32
// or quantised, a relu or a clip, and a last quantize_linear. A Chain does whatever follows those, on floats.
#pragma once

#include <optional>

#include "kernels/cpu/quantized/product.h"

namespace temper::cpu {

// The numbers of one call.
struct ProductTerms {
  ColumnOperands columns;
  FinishTerms finish;
  bool has_w_zero_points;  // Any that is not 0.
};

class ByteEpilogue {
 public:
  // `is_in_order` says that the output is rows of `columns`, as the microkernels write it.
  ByteEpilogue(const ByteProduct& product, int64_t columns, int64_t depth, bool is_in_order);

  FinishKind kind() const { return kind_; }
  int64_t result_bytes() const { return kind_.stores_bytes ? 1 : float_bytes; }
  int64_t residual_bytes() const { return kind_.residual == ResidualKind::bytes ? 1 : float_bytes; }

  // What is left to do. Where that is nothing, or only moves 32-bit sums, it is a plain copy of f32.
  const Program& rest() const { return rest_; }

  // `dynamic` is what was found for an x that came as f32.
  ProductTerms terms(Inputs inputs, std::optional<DynamicScale> dynamic = {}) const;

  // For results that start at element `at` of the output. They go to `floats` if that is not null, in rows
  // that are `stride` apart, and otherwise into the output.
  SumPlace place(const Tensors& tensors, int64_t at, float* floats, int64_t stride) const;

  // The same place, so many columns further.
  SumPlace moved(SumPlace place, int64_t columns) const;

 private:
  // The inputs that are a tensor's scale and zero point.
  struct Scaling {
    int scale = no_input;
    int zero_point = no_input;
  };

  void take_steps(bool is_in_order);
  FinishTerms finish_terms(Inputs inputs) const;
  int32_t integer(Inputs inputs, int input) const;
  uint8_t flip_of(int input) const;

  QuantizedProduct operands_;
  uint8_t x_flip_;
  uint8_t w_flip_;
  int64_t columns_;
  int64_t depth_;
  Program rest_;
  FinishKind kind_;
  Scaling rounded_;  // It has no scale if the product itself quantises.
  Scaling dequantized_;
  int residual_ = no_input;
  Scaling residual_scaling_;
  float low_ = -__builtin_inff();
  float high_ = __builtin_inff();
  Scaling quantized_;
};

}  // namespace temper::cpu

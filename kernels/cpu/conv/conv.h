// What every CPU algorithm for convolution is made from, and how it gets its weights and bias in a call.
//
// An algorithm is a kernel class with a constructor (const Conv&, its knobs, const Microkernels&), and with
// `packed_floats` and `pack` for its weights. All of them compute on f32 pixels with the channels last, which
// image_reader.h and image_writer.h make of any layout and dtype.
#pragma once

#include "kernels/cpu/tensors.h"
#include "kernels/shapes/conv.h"

namespace temper::cpu {

struct Conv {
  ConvShape shape;
  Fusion fusion;  // `before` only converts the dtype.
  Sharing sharing;
  bool is_packed = false;  // Calls give the result of `pack` in place of the weights.
};

// Weights of any float dtype as f32: where they lie, or else in `scratch`.
const float* as_floats(const void* data, DType dtype, int64_t count, float* scratch,
                       const Microkernels& microkernels);

// The dtype of a kernel's packed weights. Places and counts are in elements, and are whole vectors.
class PackedDType {
 public:
  PackedDType(DType dtype, const Microkernels& microkernels)
      : dtype_(dtype), size_(size_of(dtype)), chain_(microkernels.chain) {}

  // Constant weights stay as narrow as they are given. Others are packed in every call, and so as f32.
  static DType of(const Conv& conv) {
    return conv.is_packed ? conv.fusion.after.inputs[1].dtype : DType::f32;
  }

  bool is_narrow() const { return dtype_ != DType::f32; }
  int64_t floats(int64_t count) const { return count * size_ / float_bytes; }  // The room that they take.

  void store(const float* values, int64_t count, float* packed, int64_t at) const {
    chain_->narrow(dtype_, values, count, packed + floats(at));
  }

  // As f32: where they lie, or else in `scratch`.
  const float* load(const float* packed, int64_t at, int64_t count, float* scratch) const {
    if (!is_narrow()) return packed + at;
    chain_->widen(dtype_, packed + floats(at), count, scratch);
    return scratch;
  }

 private:
  DType dtype_;
  int64_t size_;
  const ChainMicrokernels* chain_;
};

class ConvOperands {
 public:
  ConvOperands() = default;
  ConvOperands(const Conv& conv, int64_t packed_floats, Workspace& workspace,
               const Microkernels& microkernels);

  // Unless they are packed already, `kernel.pack(const float* weights, float* packed)` does that now.
  template <class Kernel>
  const float* weights(const Kernel& kernel, const Tensors& tensors) const {
    if (is_packed_) return static_cast<const float*>(tensors.inputs[1]);
    kernel.pack(
        as_floats(tensors.inputs[1], weights_dtype_, weights_, wide_weights_.in(tensors), *microkernels_),
        packed_.in(tensors));
    return packed_.in(tensors);
  }

  // A value for each output channel, or null.
  const float* bias(const Tensors& tensors) const;

 private:
  const Microkernels* microkernels_ = nullptr;
  bool is_packed_ = false;
  DType weights_dtype_ = DType::f32;
  DType bias_dtype_ = DType::f32;
  int64_t weights_ = 0;
  int64_t biases_ = 0;
  Workspace::Part wide_weights_;
  Workspace::Part packed_;
  Workspace::Part wide_bias_;
};

}  // namespace temper::cpu

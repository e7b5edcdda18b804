// Takes a convolution's results as f32 pixels with the channels last, runs the fused ops on them, and stores
// them in the output's layout and dtype.
//
// The commonest fused ops, a residual add and then a relu or a clip, are left to the microkernels, which
// apply them to sums that are still in registers.
#pragma once

#include "kernels/cpu/conv/image_pieces.h"
#include "kernels/cpu/conv/microkernels.h"

namespace temper::cpu {

// Where a kernel puts a run, and what it must do to each sum on the way. The pointers are to the run's first
// channel, in its first pixel.
struct RunPlace {
  float* y;
  int64_t stride;  // From a pixel to the next, in `y` and in the residual.
  Epilogue epilogue;
  bool is_bf16 = false;  // Both `y` and the residual hold bf16s.

  // Either of those, so many elements further.
  template <class Float>
  Float* advanced(Float* start, int64_t elements) const {
    return start + (is_bf16 ? elements / 2 : elements);
  }
};

// What the microkernels can do to a sum. For bf16, each run must start at an even element.
enum class Finishing : uint8_t { nothing, in_f32, in_f32_or_bf16 };

class ImageWriter {
 public:
  ImageWriter(const Conv& conv, const Microkernels& microkernels, Finishing finishing = Finishing::in_f32);

  // Whether `place` gives the output itself, and needs no scratch.
  bool writes_in_place() const { return in_place_; }

  // Whether `write` has nothing to do.
  bool is_done_in_place() const { return in_place_ && rest_.is_plain(); }

  // The kernel fills the place, and then calls `write`. `bias` is that of ConvOperands, and `scratch` has
  // room for the run.
  RunPlace place(const Tensors& tensors, const float* bias, const PixelRun& run, float* scratch) const;
  void write(const Tensors& tensors, const PixelRun& run, float* scratch) const;

 private:
  Program without_epilogue(Program after, DType stored);
  Program rest_of(const Program& after, Finishing finishing);

  int64_t pixels_;
  ConvChannels channels_;
  bool in_place_;
  bool is_bf16_ = false;
  int residual_ = -1;  // The number of that input.
  Epilogue epilogue_;
  Chain rest_;
  const ConvMicrokernels* table_;
};

}  // namespace temper::cpu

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
};

class ImageWriter {
 public:
  // Without `has_epilogue`, the microkernels are left none of the fused ops.
  ImageWriter(const Conv& conv, const Microkernels& microkernels, bool has_epilogue = true);

  // Whether `place` gives the output itself, and needs no scratch.
  bool writes_in_place() const { return in_place_; }

  // Whether `write` has nothing to do.
  bool is_done_in_place() const { return in_place_ && rest_.is_plain(); }

  // The kernel fills the place, and then calls `write`. `bias` is that of ConvOperands, and `scratch` has
  // room for the run.
  RunPlace place(const Tensors& tensors, const float* bias, const PixelRun& run, float* scratch) const;
  void write(const Tensors& tensors, const PixelRun& run, float* scratch) const;

 private:
  Program without_epilogue(Program after);

  int64_t pixels_;
  ConvChannels channels_;
  bool in_place_;
  int residual_ = -1;  // The number of that input.
  Epilogue epilogue_;
  Chain rest_;
  const ConvMicrokernels* table_;
};

}  // namespace temper::cpu

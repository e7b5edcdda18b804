// The input and the output of an 8-bit convolution, in any layout. Images with the channels last go straight
// to and from the microkernels. Others go through floats, as those of any convolution do.
#pragma once

#include "kernels/cpu/conv/image_writer.h"
#include "kernels/cpu/conv/windows.h"
#include "kernels/cpu/quantized/epilogue.h"

namespace temper::cpu {

// Gives a box of x as unsigned integers of `x_bytes`, with the channels last.
class ByteImageReader {
 public:
  ByteImageReader(const ByteProduct& product, const ConvShape& shape, int64_t x_bytes, Workspace& workspace,
                  const Microkernels& microkernels);

  // Whether the image is bytes with the channels last. They may still be signed.
  bool is_stored() const { return is_stored_; }
  PixelsOf<uint8_t> stored(Inputs inputs, const PixelBox& box) const {
    return grid_.in_place(static_cast<const uint8_t*>(inputs[0]), box);
  }

  // The memory to prefetch for a box; none unless it is stored.
  std::span<const uint8_t> stored_rows(Inputs inputs, PixelBox box) const;

  // The box must have all the channels. What it has of the padding reads as `zero_point`.
  WindowSource copy(const Tensors& tensors, int64_t slot, const PixelBox& box, uint8_t zero_point,
                    void* to) const;

 private:
  // The pixels that are in a slot's scratch memory as bytes.
  struct Staged {
    int64_t slot;
    int64_t first = 0;
    int64_t end = 0;
  };

  // Of the first few of the pixels up to `end`, or of them all.
  std::span<const uint8_t> bytes_of(const Tensors& tensors, const PixelBox& box, int64_t pixel, int64_t end,
                                    Staged& staged) const;

  ImageGrid grid_;
  DType dtype_;
  uint8_t flip_;
  int64_t x_bytes_;
  bool is_stored_;
  ImageReader reader_;
  const Microkernels* microkernels_;
  const QuantizedMicrokernels* table_;
  int64_t staged_pixels_;
  Scratch<float> floats_;
  Scratch<uint8_t> bytes_;
};

class ByteImageWriter {
 public:
  ByteImageWriter(const ByteProduct& product, const ConvShape& shape, const Microkernels& microkernels);

  const ByteEpilogue& epilogue() const { return epilogue_; }
  bool needs_scratch() const { return !writer_.writes_in_place(); }

  // The kernel fills the place, and then calls `write`.
  SumPlace place(const Tensors& tensors, const PixelRun& run, float* scratch) const {
    return epilogue_.place(tensors, (run.image * pixels_ + run.pixel) * channels_ + run.channel,
                           needs_scratch() ? scratch : nullptr, run.channels);
  }
  void write(const Tensors& tensors, const PixelRun& run, float* scratch) const {
    writer_.write(tensors, run, scratch);
  }

 private:
  int64_t pixels_;
  int64_t channels_;
  ByteEpilogue epilogue_;
  ImageWriter writer_;
};

}  // namespace temper::cpu

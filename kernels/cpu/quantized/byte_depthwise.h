// The depthwise convolution of 8-bit integers: each channel has one filter of its own, and a lane of a
// vector. It works on a band of output rows, a panel of channels at a time.
#pragma once

#include "kernels/cpu/quantized/byte_images.h"
#include "kernels/cpu/quantized/panels.h"

namespace temper::cpu {

// These bound a window, whose rows are interleaved in L1.
constexpr int64_t max_byte_window_rows = 64;
constexpr int64_t max_byte_window_width = 256;

class ByteDepthwiseConv {
 public:
  // `mc` is the output pixels in a band; 0 for all.
  ByteDepthwiseConv(const ByteProduct& product, const ConvShape& shape, int64_t mc, Extension extension,
                    const Microkernels& microkernels);

  int64_t packed_bytes() const { return panels_.packed_words() * terms_in_word; }
  Shape form() const { return panels_.form(); }
  void pack(Inputs inputs, std::byte* packed) const;

  int64_t workspace_bytes() const { return workspace_.bytes(); }
  void operator()(const Tensors& tensors) const;

 private:
  struct Input;

  std::vector<int64_t> term_order() const;
  PixelBox input_of(const Band& band) const;
  void run_band(const Tensors& tensors, const uint32_t* packed, const ProductTerms& terms, const Band& band,
                int64_t slot) const;
  void run_row(const Input& input, const Coordinates& first, int64_t outputs, DepthwiseByteRun& run) const;

  ConvShape shape_;
  Sharing sharing_;
  int w_input_;
  bool is_packed_;
  uint8_t x_flip_;
  void (*microkernel_)(const DepthwiseByteRun&);
  int64_t row_words_;     // That the rows of a window fill.
  int64_t rows_in_word_;  // Three where that takes no more words.
  int64_t stretch_ = 0;   // The outputs that are done at once.
  Workspace workspace_;
  ByteImageReader reader_;
  ByteImageWriter writer_;
  std::vector<int64_t> order_;  // As BytePanels::pack_filters takes it.
  BytePanels panels_;
  Bands bands_;
  Scratch<std::byte> packed_;
  Scratch<uint8_t> input_;
  Scratch<uint32_t> interleaved_;
  Scratch<float> results_;
};

}  // namespace temper::cpu

// The direct convolution of 8-bit integers: the tiles of the product, over a table of window addresses
// (conv/windows.h). It takes every convolution. A band of pixels stays in cache while the panels pass over
// it.
#pragma once

#include "kernels/cpu/quantized/by_weights.h"
#include "kernels/cpu/quantized/byte_images.h"

namespace temper::cpu {

class ByteConv {
 public:
  ByteConv(const ByteProduct& product, const ConvShape& shape, const ByteTileKnobs& knobs,
           const ByteProductMicrokernels& tiles, const Microkernels& microkernels);

  int64_t packed_bytes() const { return panels_.packed_words() * terms_in_word; }
  Shape form() const;
  bool pack(Inputs inputs, std::byte* packed) const;

  int64_t workspace_bytes() const { return workspace_.bytes(); }
  void operator()(const Tensors& tensors) const;

 private:
  // After how many terms the packed weights fill up a word; 0 if they never need to.
  int64_t padded_length() const;
  std::vector<int64_t> term_order() const;
  void cut_work();
  void run_items(const Tensors& tensors, const uint32_t* packed, const ProductTerms& terms,
                 Range range) const;
  WindowTable table_of(const Tensors& tensors, int64_t slot, const Band& band, uint8_t zero_point) const;

  ConvShape shape_;
  ByteTileKnobs knobs_;
  Sharing sharing_;
  int w_input_;
  bool is_packed_;
  int64_t x_bytes_;
  Workspace workspace_;
  ByteImageReader reader_;
  ByteImageWriter writer_;
  bool reads_in_place_;
  Windows windows_;
  std::vector<int64_t> order_;  // As BytePanels::pack_filters takes it.
  BytePanels panels_;
  Bands bands_;
  int64_t chunks_ = 0;  // Of the panels.
  Scratch<std::byte> packed_;
  Scratch<uint8_t> input_;
  Scratch<uint8_t> padding_;
  Scratch<float> table_;
  Scratch<uint32_t> row_sums_;
  Scratch<float> results_;
};

}  // namespace temper::cpu

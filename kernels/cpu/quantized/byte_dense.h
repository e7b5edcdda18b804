// The product of 8-bit matrices. A block of rows stays in L2 while the panels of weights pass over it, each
// along the whole of K, so that a sum is finished where it is made.
//
// x is read where it lies if the tiles can take it as it is. Otherwise a first pass quantises, flips or
// widens it into the workspace.
#pragma once

#include "kernels/cpu/quantized/by_weights.h"
#include "kernels/cpu/quantized/dynamic_quantize.h"
#include "kernels/shapes/matmul.h"

namespace temper::cpu {

// The rows of x must lie in one piece each. Its one extent is the count of rows, if it has no batch.
class ByteDense {
 public:
  ByteDense(const ByteProduct& product, const MatmulShape& shape, const ByteTileKnobs& knobs,
            const ByteProductMicrokernels& tiles, const Microkernels& microkernels);

  int64_t packed_bytes() const { return panels_.packed_words() * terms_in_word; }
  Shape form() const;
  bool pack(Inputs inputs, std::byte* packed) const;

  int64_t workspace_bytes() const { return workspace_.bytes(); }
  void operator()(const Tensors& tensors) const;

 private:
  struct Cut;
  struct Operands;

  Cut cut_work(int64_t rows) const;
  int64_t x_elements(int64_t rows) const;
  void convert_x(const Tensors& tensors, int64_t count, std::optional<DynamicScale> dynamic) const;
  void run_items(const Tensors& tensors, const Operands& operands, const Cut& cut, Range range) const;
  int64_t fill_tiles(const uint8_t* x, int64_t rows, PixelTile* tiles, uintptr_t* addresses) const;

  MatmulShape shape_;
  ByteTileKnobs knobs_;
  Sharing sharing_;
  int w_input_;
  bool is_packed_;
  bool is_dynamic_;
  uint8_t x_flip_;
  const QuantizedMicrokernels* table_;
  int64_t x_bytes_;
  Shape w_batch_;    // Of the weights themselves.
  Shape w_numbers_;  // The strides that give the number of a product's weights.
  ByteEpilogue epilogue_;
  BytePanels panels_;
  std::optional<Chain> before_;
  Chain rest_;
  bool converts_x_;
  bool is_staged_;  // The results go through scratch memory, as they are wider than the output.
  Workspace workspace_;
  ScaleFinder find_scale_;
  Scratch<uint8_t> converted_x_;
  Scratch<std::byte> packed_;
  Scratch<PixelTile> tiles_;
  Scratch<uintptr_t> addresses_;
  Scratch<uint32_t> row_sums_;
  Scratch<float> results_;
};

}  // namespace temper::cpu

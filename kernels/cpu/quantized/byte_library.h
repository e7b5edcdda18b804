// An 8-bit convolution or product whose sums come from a library, which may have AMX for them.
//
// A task gathers the windows of a band of pixels into rows, has the library multiply them by a chunk of the
// weights, and finishes the sums while they are in cache. The library sees only unsigned x and signed w, with
// no zero points, scales or bias. Given any of those it would take the sums through f32, and round them.
#pragma once

#include <functional>

#include "kernels/cpu/quantized/byte_images.h"
#include "kernels/cpu/quantized/dynamic_quantize.h"

namespace temper::cpu {

// sums[rows, columns] = x[rows, depth] * w[columns, depth]^T
struct ByteBlock {
  int64_t rows;
  int64_t columns;
  int64_t depth;
};

// For blocks of one size. It runs on the calling thread.
struct ByteBlockProduct {
  int64_t packed_bytes;
  int64_t workspace_bytes;
  std::function<void(const int8_t* w, std::byte* packed)> pack;
  std::function<void(const uint8_t* x, const std::byte* packed, uint32_t* sums, void* workspace)> multiply;
};

// A matrix product is the convolution of one row of pixels with a single tap. There are no groups.
struct ByteLibraryShape {
  ConvShape conv;
  int64_t w_column_stride;
  int64_t w_channel_stride;
};

// Calls give the result of `pack` in place of the weights.
class ByteLibraryConv {
 public:
  // `mc` and `nc` bound the rows and the columns of a block.
  ByteLibraryConv(const ByteProduct& product, const ByteLibraryShape& shape, int64_t mc, int64_t nc,
                  FunctionRef<ByteBlockProduct(ByteBlock)> make_product, const Microkernels& microkernels);

  ByteBlock block() const { return block_; }
  int64_t packed_bytes() const { return chunks_ * chunk_bytes(); }
  void pack(Inputs inputs, std::byte* packed) const;

  int64_t workspace_bytes() const { return workspace_.bytes(); }
  void operator()(const Tensors& tensors) const;

 private:
  // The rows of a block, of which a band's may be only the last.
  struct BandRows {
    const uint8_t* block;
    int64_t skipped;
  };

  int64_t terms() const { return shape_.conv.taps() * shape_.conv.x.count; }
  // A chunk has the sum of each column, and then the library's form of the weights.
  int64_t column_sum_bytes() const { return block_.columns * float_bytes; }
  int64_t chunk_bytes() const {
    return column_sum_bytes() + round_up(library_.packed_bytes, cache_line_bytes);
  }

  PixelBox input_of(const Band& band) const;
  BandRows rows_of(const Tensors& tensors, int64_t slot, const Band& band, uint8_t zero_point) const;
  void gather_windows(const uint8_t* pixels, const Coordinates& strides, const Band& band, uint8_t* to) const;
  void run_items(const Tensors& tensors, const ProductTerms& terms, Range range) const;
  void finish(const Tensors& tensors, int64_t slot, const ProductTerms& terms, const PixelRun& run,
              const uint32_t* column_sums, const uint32_t* sums) const;

  ByteLibraryShape shape_;
  Sharing sharing_;
  int w_input_;
  uint8_t w_flip_;
  bool is_dynamic_;
  bool is_pointwise_;
  int64_t panel_columns_;
  const QuantizedMicrokernels* table_;
  Workspace workspace_;
  ScaleFinder find_scale_;
  ByteImageReader reader_;
  ByteImageWriter writer_;
  bool reads_in_place_;
  int64_t chunks_ = 0;
  Bands bands_;
  ByteBlock block_{};
  ByteBlockProduct library_;
  Scratch<uint8_t> quantized_x_;
  Scratch<uint8_t> box_;
  Scratch<uint8_t> windows_;
  Scratch<uint32_t> row_sums_;
  Scratch<uint32_t> sums_;
  Scratch<float> results_;
  Scratch<std::byte> library_workspace_;
};

}  // namespace temper::cpu

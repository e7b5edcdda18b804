#include "kernels/cpu/quantized/byte_images.h"

#include <algorithm>

namespace temper::cpu {

ByteImageReader::ByteImageReader(const ByteProduct& product, const ConvShape& shape, int64_t x_bytes,
                                 Workspace& workspace, const Microkernels& microkernels)
    : grid_(shape),
      dtype_(product.operands.x),
      flip_(product.x_flip()),
      x_bytes_(x_bytes),
      is_stored_(product.reads_stored_x() && shape.x.are_last()),
      reader_({shape, product.fusion, product.sharing}, microkernels),
      microkernels_(&microkernels),
      table_(&microkernels.of<QuantizedMicrokernels>()),
      // Fewer pixels than a vector holds would be transposed slowly.
      staged_pixels_(is_stored_ ? 0 : std::max<int64_t>(staged_floats / (shape.x.count + 1), 64)),
      floats_(workspace, staged_pixels_ * shape.x.count, product.sharing.threads),
      bytes_(workspace, staged_pixels_ * shape.x.count, product.sharing.threads) {}

WindowSource ByteImageReader::copy(const Tensors& tensors, int64_t slot, const PixelBox& box,
                                   uint8_t zero_point, void* to) const {
  const auto copy_as = [&]<class Element>(Element padding) {
    return grid_
        .copy(box, padding, static_cast<Element*>(to),
              [&](int64_t pixel, int64_t count, Element* run) {
                copy_run(tensors, slot, box, pixel, count, reinterpret_cast<uint8_t*>(run));
              })
        .strides;
  };
  return {to, x_bytes_ == 1 ? copy_as(zero_point) : copy_as(uint16_t{zero_point}), x_bytes_, nullptr};
}

void ByteImageReader::copy_run(const Tensors& tensors, int64_t slot, const PixelBox& box, int64_t pixel,
                               int64_t count, uint8_t* to) const {
  if (is_stored_) {
    const auto* const x = static_cast<const uint8_t*>(tensors.inputs[0]);
    return table_->copy_bytes(x + (box.image * grid_.pixels() + pixel) * box.channels, count * box.channels,
                              flip_, x_bytes_, to);
  }
  float* const floats = floats_.in(tensors, slot);
  uint8_t* const bytes = bytes_.in(tensors, slot);
  for (int64_t done = 0; done < count; done += staged_pixels_) {
    const int64_t pixels = std::min(staged_pixels_, count - done);
    reader_.copy_run(tensors.inputs, box, pixel + done, pixels, floats);
    microkernels_->chain->narrow(dtype_, floats, pixels * box.channels, bytes);
    table_->copy_bytes(bytes, pixels * box.channels, flip_, x_bytes_, to + done * box.channels * x_bytes_);
  }
}

ByteImageWriter::ByteImageWriter(const ByteProduct& product, const ConvShape& shape,
                                 const Microkernels& microkernels)
    : pixels_(shape.output_pixels()),
      channels_(shape.y.count),
      epilogue_(product, shape.y.count, shape.taps() * shape.group_inputs(), shape.y.are_last()),
      writer_({shape, {.after = epilogue_.rest()}, product.sharing}, microkernels, /*has_epilogue=*/false) {}

}  // namespace temper::cpu

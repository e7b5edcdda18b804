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

std::span<const uint8_t> ByteImageReader::stored_rows(Inputs inputs, PixelBox box) const {
  box.first[2] = 0;
  if (!is_stored_ || box.sizes[0] != 1) return {};
  const PixelsOf<uint8_t> rows = stored(inputs, box);
  return {rows.data, static_cast<size_t>(box.sizes[1] * rows.strides[1])};
}

WindowSource ByteImageReader::copy(const Tensors& tensors, int64_t slot, const PixelBox& box,
                                   uint8_t zero_point, void* to) const {
  Staged staged{.slot = slot};
  const auto copy_as = [&]<class Element>(Element padding) {
    const auto copy_pixels = [&](int64_t pixel, int64_t count, Element* run) {
      for (const int64_t end = pixel + count; pixel < end;) {
        const std::span<const uint8_t> bytes = bytes_of(tensors, box, pixel, end, staged);
        table_->copy_bytes(bytes.data(), std::ssize(bytes), flip_, x_bytes_, run);
        run += bytes.size();
        pixel = is_stored_ ? end : std::min(end, staged.end);
      }
    };
    return grid_.copy(box, padding, static_cast<Element*>(to), copy_pixels).strides;
  };
  return {to, x_bytes_ == 1 ? copy_as(zero_point) : copy_as(uint16_t{zero_point}), x_bytes_, nullptr};
}

// A row is too short to go through a program quickly, so the rows of the box after it are staged with it.
std::span<const uint8_t> ByteImageReader::bytes_of(const Tensors& tensors, const PixelBox& box, int64_t pixel,
                                                   int64_t end, Staged& staged) const {
  const auto span_of = [&](const uint8_t* data, int64_t first, int64_t pixels) {
    return std::span(data + first * box.channels, pixels * box.channels);
  };
  if (is_stored_)
    return span_of(static_cast<const uint8_t*>(tensors.inputs[0]), box.image * grid_.pixels() + pixel,
                   end - pixel);
  uint8_t* const bytes = bytes_.in(tensors, staged.slot);
  if (pixel >= staged.end) {
    staged.first = pixel;
    staged.end = std::min(pixel + staged_pixels_, std::max(end, grid_.end_of_run(box, pixel)));
    float* const floats = floats_.in(tensors, staged.slot);
    reader_.copy_run(tensors.inputs, box, pixel, staged.end - pixel, floats);
    microkernels_->chain->narrow(dtype_, floats, (staged.end - pixel) * box.channels, bytes);
  }
  return span_of(bytes, pixel - staged.first, std::min(end, staged.end) - pixel);
}

ByteImageWriter::ByteImageWriter(const ByteProduct& product, const ConvShape& shape,
                                 const Microkernels& microkernels)
    : pixels_(shape.output_pixels()),
      channels_(shape.y.count),
      epilogue_(product, shape.y.count, shape.taps() * shape.group_inputs(), shape.y.are_last()),
      writer_({shape, {.after = epilogue_.rest()}, product.sharing}, microkernels, Finishing::nothing) {}

}  // namespace temper::cpu

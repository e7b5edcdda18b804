#include "kernels/cpu/conv/image_reader.h"

#include <algorithm>

#include "kernels/cpu/conv/image_pieces.h"

namespace temper::cpu {

ImageGrid::ImageGrid(const ConvShape& shape)
    : sizes_{shape.axes[0].input, shape.axes[1].input, shape.axes[2].input}, channels_(shape.x.count) {}

bool ImageGrid::contains(const PixelBox& box) const {
  for (int axis = 0; axis < 3; ++axis) {
    if (box.first[axis] < 0 || box.first[axis] + box.sizes[axis] > sizes_[axis]) return false;
  }
  return true;
}

int64_t ImageGrid::end_of_run(const PixelBox& box, int64_t pixel) const {
  const int64_t width = std::min(box.first[2] + box.sizes[2], sizes_[2]);
  const int64_t row = pixel / sizes_[2];
  if (box.first[2] > 0 || width < sizes_[2]) return row * sizes_[2] + width;
  return (row - row % sizes_[1] + std::min(box.first[1] + box.sizes[1], sizes_[1])) * sizes_[2];
}

ImageReader::ImageReader(const Conv& conv, const Microkernels& microkernels)
    : grid_(conv.shape),
      channels_(conv.shape.x),
      chain_(conv.fusion.before, microkernels),
      table_(&microkernels.of<ConvMicrokernels>()) {}

BoxPixels ImageReader::read(Inputs inputs, const PixelBox& box, float* scratch) const {
  return reads_in_place() && grid_.contains(box) ? grid_.in_place(static_cast<const float*>(inputs[0]), box)
                                                 : copy(inputs, box, scratch);
}

BoxPixels ImageReader::copy(Inputs inputs, const PixelBox& box, float* scratch) const {
  return grid_.copy(box, 0.0F, scratch, [&](int64_t pixel, int64_t count, float* to) {
    copy_run(inputs, box, pixel, count, to);
  });
}

// Other dtypes than f32 are converted on the way, in pieces that stay in L1.
void ImageReader::copy_run(Inputs inputs, const PixelBox& box, int64_t pixel, int64_t count,
                           float* to) const {
  if (!chain_.is_plain() && channels_.are_last() && box.channels == channels_.count)
    return chain_.run(inputs, nullptr, (box.image * grid_.pixels() + pixel) * box.channels,
                      count * box.channels, to);
  alignas(cache_line_bytes) std::array<float, staged_floats> converted;
  const auto move = channels_.block == 1 ? table_->transpose : table_->copy;
  const PixelRun run{box.image, pixel, count, box.channel, box.channels};
  for_image_pieces(channels_, grid_.pixels(), run, !chain_.is_plain(),
                   [&](Patch patch, const PixelRun& piece) {
                     const Rows<const float> from = chain_.read(inputs, patch, converted.data());
                     move({from.data, from.stride, to + piece.pixel * box.channels + piece.channel,
                           box.channels, patch.rows, patch.columns});
                   });
}

}  // namespace temper::cpu

// Gives a part of a convolution's input as f32 pixels with the channels last, whatever its layout and dtype.
// An image that is stored that way is read where it lies. Any other is copied, a part at a time.
#pragma once

#include <algorithm>

#include "kernels/cpu/conv/conv.h"
#include "kernels/cpu/conv/microkernels.h"

namespace temper::cpu {

// Some pixels and channels of one image of the batch. What lies outside the image is padding, and reads as 0.
struct PixelBox {
  int64_t image;
  std::array<int64_t, 3> first;  // Depth, height and width. They may be negative.
  std::array<int64_t, 3> sizes;
  int64_t channel;
  int64_t channels;
};

template <class Element>
struct PixelsOf {
  const Element* data;             // The first channel of the box, in its first pixel.
  std::array<int64_t, 3> strides;  // In elements.
};

using BoxPixels = PixelsOf<float>;

// Where the elements of an image's pixels lie, and in what order those of a box are copied.
class ImageGrid {
 public:
  explicit ImageGrid(const ConvShape& shape);

  int64_t pixels() const { return sizes_[0] * sizes_[1] * sizes_[2]; }
  bool contains(const PixelBox& box) const;

  // Where the box's pixels that follow one of them in its plane, with no gap, end.
  int64_t end_of_run(const PixelBox& box, int64_t pixel) const;

  // Of a batch with the channels last.
  template <class Element>
  PixelsOf<Element> in_place(const Element* images, const PixelBox& box) const {
    const int64_t pixel =
        box.image * pixels() + (box.first[0] * sizes_[1] + box.first[1]) * sizes_[2] + box.first[2];
    const int64_t row = sizes_[2] * channels_;
    return {images + pixel * channels_ + box.channel, {sizes_[1] * row, row, channels_}};
  }

  // Fills `scratch` with no gaps. copy_run(pixel, count, to) copies pixels that follow each other in the
  // image.
  template <class Element, class CopyRun>
  PixelsOf<Element> copy(const PixelBox& box, Element padding, Element* scratch,
                         const CopyRun& copy_run) const {
    const auto [depth, height, width] = box.sizes;
    const int64_t row = width * box.channels;
    const int64_t before = std::clamp<int64_t>(-box.first[2], 0, width);
    const int64_t inside = std::clamp<int64_t>(sizes_[2] - box.first[2], before, width) - before;
    const bool rows_join = inside == width && width == sizes_[2];
    Element* to = scratch;
    for (int64_t d = box.first[0]; d < box.first[0] + depth; ++d) {
      for (int64_t h = box.first[1], rows = 1; h < box.first[1] + height; h += rows, to += rows * row) {
        rows = 1;
        if (d < 0 || d >= sizes_[0] || h < 0 || h >= sizes_[1] || inside == 0) {
          std::fill_n(to, row, padding);
          continue;
        }
        if (rows_join) rows = std::min(box.first[1] + height, sizes_[1]) - h;
        std::fill_n(to, before * box.channels, padding);
        copy_run((d * sizes_[1] + h) * sizes_[2] + box.first[2] + before, rows * inside,
                 to + before * box.channels);
        std::fill(to + (before + inside) * box.channels, to + row, padding);
      }
    }
    return {scratch, {height * row, row, box.channels}};
  }

 private:
  std::array<int64_t, 3> sizes_;
  int64_t channels_;
};

class ImageReader {
 public:
  ImageReader(const Conv& conv, const Microkernels& microkernels);

  // Whether a box that has no padding is read where it lies.
  bool reads_in_place() const { return channels_.are_last() && chain_.is_plain(); }

  // A copy fills `scratch` with no gaps: its pixels are `box.channels` floats apart.
  BoxPixels read(Inputs inputs, const PixelBox& box, float* scratch) const;
  BoxPixels copy(Inputs inputs, const PixelBox& box, float* scratch) const;

  // The box's channels of `count` pixels that follow each other in its image.
  void copy_run(Inputs inputs, const PixelBox& box, int64_t pixel, int64_t count, float* to) const;

 private:
  ImageGrid grid_;
  ConvChannels channels_;
  Chain chain_;
  const ConvMicrokernels* table_;
};

}  // namespace temper::cpu

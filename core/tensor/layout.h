// Images in any layout, and the names of the layouts.
//
// All three layouts store an image as [batch, blocks of channels, pixels..., channels in a block]. NCHW has
// blocks of one channel and NHWC a single block, and each leaves that axis out of its shape. So an op that
// reads its input through `image_of` takes every layout, with no case for each.
#pragma once

#include "core/tensor/tensor.h"
#include "core/text.h"

namespace temper {

// "NCHW", "NHWC" and "NCHWc", in the order of the enumerators.
const Names& layout_names();
const std::string& name_of(TensorLayout layout);
std::optional<TensorLayout> find_layout(std::string_view name);

struct Image {
  int64_t batch = 1;
  int64_t blocks = 1;
  Shape pixels;  // The sizes of the spatial axes.
  int64_t block = 1;

  int64_t channels() const { return blocks * block; }

  // As it is stored. The blocks must be ones that the layout can have.
  Shape shape_in(TensorLayout layout) const;
};

// Rejects a tensor that lacks the batch or channel axes of its layout.
Image image_of(const TensorType& type);

// Rejects all but images with 1 to 3 spatial axes, which are those that kernels take.
void check_image(const TensorType& type);

// For each stored axis of an image, whether it is a spatial one.
std::vector<bool> spatial_axes_of(const TensorType& type);

}  // namespace temper

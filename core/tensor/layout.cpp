#include "core/tensor/layout.h"

#include <algorithm>

#include "core/error.h"

namespace temper {
namespace {

bool has_axis_of_blocks(TensorLayout layout) { return layout != TensorLayout::channels_last; }
bool has_axis_in_block(TensorLayout layout) { return layout != TensorLayout::plain; }

[[noreturn]] void reject_image(const TensorType& type) {
  reject("x is {}, but must have a batch axis, {} and 1 to 3 spatial axes", type.text(),
         type.layout == TensorLayout::channel_blocks ? "two channel axes" : "a channel axis");
}

}  // namespace

const Names& layout_names() {
  static const Names names{"NCHW", "NHWC", "NCHWc"};
  return names;
}

const std::string& name_of(TensorLayout layout) { return layout_names().at(static_cast<size_t>(layout)); }

std::optional<TensorLayout> find_layout(std::string_view name) {
  const Names& names = layout_names();
  for (size_t i = 0; i < names.size(); ++i) {
    if (lower(names[i]) == lower(name)) return static_cast<TensorLayout>(i);
  }
  return std::nullopt;
}

Shape Image::shape_in(TensorLayout layout) const {
  Shape shape{batch};
  if (has_axis_of_blocks(layout)) shape.push_back(blocks);
  for (const int64_t size : pixels) shape.push_back(size);
  if (has_axis_in_block(layout)) shape.push_back(block);
  return shape;
}

Image image_of(const TensorType& type) {
  const Shape& shape = type.shape;
  const int64_t before = has_axis_of_blocks(type.layout) ? 2 : 1;
  const int64_t after = has_axis_in_block(type.layout) ? 1 : 0;
  if (std::ssize(shape) < before + after) reject_image(type);
  return {.batch = shape[0],
          .blocks = before == 2 ? shape[1] : 1,
          .pixels = Shape(shape.begin() + before, shape.end() - after),
          .block = after == 1 ? shape.back() : 1};
}

void check_image(const TensorType& type) {
  if (const size_t axes = image_of(type).pixels.size(); axes < 1 || axes > 3) reject_image(type);
}

std::vector<bool> spatial_axes_of(const TensorType& type) {
  std::vector<bool> spatial(type.shape.size());
  const size_t count = image_of(type).pixels.size();
  std::fill_n(spatial.begin() + (has_axis_of_blocks(type.layout) ? 2 : 1), count, true);
  return spatial;
}

}  // namespace temper

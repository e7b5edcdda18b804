// The shapes of the ops whose tensors have a batch axis, a channel axis, and spatial ones.
#include <algorithm>

#include "core/error.h"
#include "graph/onnx/dimensions.h"
#include "graph/shapes/shape_functions.h"

namespace temper::graph {
namespace {

// The node's attributes, checked and with their defaults, for a window of this size.
Values window_settings(const NodeContext& node, const Integers& kernel) {
  std::vector<Setting> settings{{"kernel_shape", value_text(kernel)}};
  const auto add = [&](const char* name, const Value& value) {
    if (std::string text = value_text(value); !text.empty()) settings.push_back({name, std::move(text)});
  };
  for (const char* name : {"strides", "dilations", "pads"}) add(name, node.get<Integers>(name, Integers{}));
  add("auto_pad", node.get<std::string>("auto_pad", ""));
  add("ceil_mode", node.get<int64_t>("ceil_mode", 0));
  return parse_options("attribute", window_attributes(), settings);
}

LoweredNode lp_pool(const NodeContext& node) {
  return with_output(
      windowed_shape(node, node.type(0), node.shape(0, 3)[1], node.get<Integers>("kernel_shape")),
      node.dtype(0));
}

LoweredNode max_unpool(const NodeContext& node) {
  Shape shape = node.shape(0, 3);
  if (node.shape(1) != shape)
    reject("x is {} but its indices are {}", node.type(0).text(), node.type(1).text());
  if (node.has(2)) return with_output(node.integers(2), node.dtype(0));
  const Values settings = window_settings(node, node.get<Integers>("kernel_shape"));
  for (size_t axis = 2; const PoolAxis& window : windows_on(node.type(0), settings)) {
    shape[axis++] = size_sum(size_product(window.input - 1, window.stride),
                             window.kernel - window.pad_before - window.pad_after);
  }
  return with_output(shape, node.dtype(0));
}

LoweredNode col2im(const NodeContext& node) {
  const Shape& x = node.shape(0, 3);
  int64_t taps = 1;
  for (const int64_t size : node.integers(2)) taps = size_product(taps, size);
  if (x.size() != 3 || taps < 1 || x[1] % taps != 0)
    reject("x is {}, which is not blocks of {}", node.type(0).text(), value_text(node.integers(2)));
  Shape shape = node.integers(1);
  shape.insert(shape.begin(), {x[0], x[1] / taps});
  return with_output(shape, node.dtype(0));
}

LoweredNode center_crop_pad(const NodeContext& node) {
  const Integers axes = axes_or_all(node.get<Integers>("axes", Integers{}), node.type(0));
  const Integers sizes = node.integers(1);
  if (sizes.size() != axes.size()) reject("it has {} sizes for {} axes", sizes.size(), axes.size());
  Shape shape = node.shape(0);
  for (size_t i = 0; i < axes.size(); ++i) shape[axes[i]] = sizes[i];
  return with_output(shape, node.dtype(0));
}

LoweredNode affine_grid(const NodeContext& node) {
  Shape shape = node.integers(1);
  const int64_t rank = std::ssize(shape) - 2;
  if (rank < 1 || node.shape(0) != Shape{shape[0], rank, rank + 1})
    reject("theta is {}, which does not fit the size {}", node.type(0).text(), value_text(shape));
  shape.erase(shape.begin() + 1);
  shape.push_back(rank);
  return with_output(shape, node.dtype(0));
}

LoweredNode global_lp_pool(const NodeContext& node) {
  Shape shape = node.shape(0, 2);
  std::fill(shape.begin() + 2, shape.end(), 1);
  return with_output(shape, node.dtype(0));
}

template <bool to_space>
LoweredNode move_blocks(const NodeContext& node) {
  const Shape& x = node.shape(0, 4);
  const auto block = node.get<int64_t>("blocksize");
  const int64_t area = size_product(block, block);
  if (x.size() != 4 || block < 1 || (to_space ? x[1] % area != 0 : x[2] % block != 0 || x[3] % block != 0))
    reject("{} can't be cut into blocks of {}", node.type(0).text(), block);
  return with_output(to_space ? Shape{x[0], x[1] / area, size_product(x[2], block), size_product(x[3], block)}
                              : Shape{x[0], size_product(x[1], area), x[2] / block, x[3] / block},
                     node.dtype(0));
}

LoweredNode grid_sample(const NodeContext& node) {
  Shape shape = node.shape(1, 3);
  const Shape& x = node.shape(0, 3);
  if (shape.size() != x.size() || shape[0] != x[0] || shape.back() != std::ssize(x) - 2)
    reject("x is {}, which a grid of {} does not fit", node.type(0).text(), node.type(1).text());
  shape.pop_back();
  shape.insert(shape.begin() + 1, x[1]);
  return with_output(shape, node.dtype(0));
}

LoweredNode roi_align(const NodeContext& node) {
  return with_output({node.shape(1, 2)[0], node.shape(0, 4)[1], node.get<int64_t>("output_height", 1),
                      node.get<int64_t>("output_width", 1)},
                     node.dtype(0));
}

}  // namespace

Shape windowed_shape(const NodeContext& node, const TensorType& image, int64_t channels,
                     const Integers& kernel) {
  Shape shape{image.shape[0], channels};
  for (const PoolAxis& window : sliding_windows(node, image, kernel)) shape.push_back(window.output);
  return shape;
}

Shape convolved_shape(const NodeContext& node, const TensorType& image, size_t weights) {
  const Shape& x = image.shape;
  const Shape& w = node.shape(weights, 3);
  if (w.size() != x.size() || x[1] != size_product(w[1], node.get<int64_t>("group", 1)))
    reject("x is {}, which weights of {} don't fit", node.type(0).text(), node.type(weights).text());
  return windowed_shape(node, image, w[0], Integers(w.begin() + 2, w.end()));
}

LoweredNode convolution(const NodeContext& node) {
  return with_output(convolved_shape(node, {node.shape(0, 3), node.dtype(0)}, 1), node.dtype(0));
}

std::vector<PoolAxis> sliding_windows(const NodeContext& node, const TensorType& image,
                                      const Integers& kernel) {
  const Values settings = window_settings(node, kernel);
  std::vector<PoolAxis> windows = windows_on(image, settings);
  for (PoolAxis& window : windows) window = slide_window(window, settings);
  return windows;
}

ShapeFunctions image_ops() {
  return {{"AffineGrid", affine_grid},
          {"CenterCropPad", center_crop_pad},
          {"Col2Im", col2im},
          {"DeformConv", convolution},
          {"DepthToSpace", move_blocks<true>},
          {"GlobalLpPool", global_lp_pool},
          {"GridSample", grid_sample},
          {"LpPool", lp_pool},
          {"MaxUnpool", max_unpool},
          {"RoiAlign", roi_align},
          {"SpaceToDepth", move_blocks<false>}};
}

}  // namespace temper::graph

// The ops whose tensors have a batch axis, a channel axis, and spatial ones.
#include <algorithm>
#include <cmath>
#include <limits>

#include "core/arithmetic.h"
#include "core/error.h"
#include "core/tensor/element.h"
#include "graph/onnx/dimensions.h"
#include "graph/shapes/shape_functions.h"
#include "schedules/ops/geometry.h"

namespace temper::graph {
namespace {

// A window that slides along one spatial axis.
struct Window {
  int64_t input;
  int64_t extent;
  int64_t stride;
  int64_t pad_before;
  int64_t pad_after;
};

Integers spatial_list(const NodeContext& node, const char* name, size_t per_axis, int64_t least) {
  const size_t count = per_axis * (node.shape(0, 3).size() - 2);
  auto values = node.get<Integers>(name, Integers(count, least));
  if (values.size() != count || std::ranges::min(values) < least ||
      std::ranges::max(values) > std::numeric_limits<int32_t>::max()) {
    reject("{} is {}, but x is {}, which needs {} of 32 bits, from {} up", name, value_text(values),
           node.type(0).text(), counted(static_cast<int64_t>(count), "value"), least);
  }
  return values;
}

std::vector<Window> windows_of(const NodeContext& node, std::span<const int64_t> kernel) {
  const Integers strides = spatial_list(node, "strides", 1, 1);
  const Integers dilations = spatial_list(node, "dilations", 1, 1);
  const Integers pads = spatial_list(node, "pads", 2, 0);
  std::vector<Window> windows;
  windows.reserve(kernel.size());
  for (size_t i = 0; i < kernel.size(); ++i) {
    windows.push_back({node.shape(0)[i + 2], size_sum(size_product(kernel[i] - 1, dilations[i]), 1),
                       strides[i], pads[i], pads[kernel.size() + i]});
  }
  return windows;
}

bool pads_to_same(const NodeContext& node) {
  return node.get<std::string>("auto_pad", "").starts_with("SAME");
}

Shape slid_shape(const NodeContext& node, int64_t channels, std::span<const int64_t> kernel) {
  const bool rounds_up = node.get<int64_t>("ceil_mode", 0) != 0;
  Shape shape{node.shape(0, 3)[0], channels};
  for (const Window& window : windows_of(node, kernel)) {
    if (pads_to_same(node)) {
      shape.push_back(ceil_div(window.input, window.stride));
      continue;
    }
    const int64_t room = window.pad_before + window.input + window.pad_after - window.extent;
    if (room < 0)
      reject("the window spans {}, which is more than the padded {}", window.extent, node.type(0).text());
    shape.push_back(window_count(room, window.stride, window.pad_before + window.input, rounds_up));
  }
  return shape;
}

// The spatial sizes of the weights, which must suit an image of this many channels.
std::span<const int64_t> kernel_of(const NodeContext& node, size_t weights, int64_t channels) {
  if (node.shape(weights).size() != node.shape(0, 3).size() || node.shape(0)[1] != channels)
    reject("x is {}, which weights of {} don't fit", node.type(0).text(), node.type(weights).text());
  return std::span(node.shape(weights)).subspan(2);
}

Shape convolved_shape(const NodeContext& node, size_t weights) {
  const Shape& w = node.shape(weights, 3);
  return slid_shape(node, w[0], kernel_of(node, weights, size_product(w[1], node.get<int64_t>("group", 1))));
}

LoweredNode transposed_convolution(const NodeContext& node) {
  const Shape& w = node.shape(1, 3);
  Shape shape{node.shape(0, 3)[0], size_product(w[1], node.get<int64_t>("group", 1))};
  const Integers extra = spatial_list(node, "output_padding", 1, 0);
  for (const Window& window : windows_of(node, kernel_of(node, 1, w[0]))) {
    const int64_t border = extra[shape.size() - 2] - window.pad_before - window.pad_after - window.stride;
    shape.push_back(size_sum(size_product(window.input, window.stride),
                             pads_to_same(node) ? 0 : size_sum(window.extent, border)));
  }
  const auto given = node.get<Integers>("output_shape", Integers{});
  if (given.size() > shape.size()) NodeContext::reject_attribute("output_shape");
  std::ranges::copy_backward(given, shape.end());
  return with_output(shape, node.dtype(0));
}

LoweredNode other_pool(const NodeContext& node) {
  LoweredNode result = with_output(
      slid_shape(node, node.shape(0, 3)[1], spatial_list(node, "kernel_shape", 1, 1)), node.dtype(0));
  result.outputs.push_back({result.outputs[0].shape, DType::i64});  // MaxPool's indices.
  return result;
}

LoweredNode other_global_pool(const NodeContext& node) {
  Shape shape = node.shape(0, 2);
  std::fill(shape.begin() + 2, shape.end(), 1);
  return with_output(shape, node.dtype(0));
}

LoweredNode other_resize(const NodeContext& node) {
  if (node.get<std::string>("keep_aspect_ratio_policy", "stretch") != "stretch")
    throw CannotInfer("it keeps the aspect ratio");
  const bool has_sizes = node.has(3) && node.type(3).elements() > 0;
  Shape shape = node.shape(0);
  for (size_t axis = 0; const double amount : resize_amounts(node, has_sizes)) {
    const bool is_kept = !has_sizes && amount == 1;
    const double size = has_sizes ? amount : round_to(DType::f32, static_cast<double>(shape[axis]) * amount);
    if (!is_kept) shape[axis] = static_cast<int64_t>(round_to(DType::i64, size));
    ++axis;
  }
  return with_output(shape, node.dtype(0));
}

template <bool to_space>
LoweredNode move_blocks(const NodeContext& node) {
  const Shape& x = node.shape(0, 4);
  const auto block = node.get<int64_t>("blocksize");
  const int64_t area = size_product(block, block);
  if (block < 1 || (to_space ? x[1] % area != 0 : x[2] % block != 0 || x[3] % block != 0))
    reject("{} can't be cut into blocks of {}", node.type(0).text(), block);
  return with_output(to_space ? Shape{x[0], x[1] / area, size_product(x[2], block), size_product(x[3], block)}
                              : Shape{x[0], size_product(x[1], area), x[2] / block, x[3] / block},
                     node.dtype(0));
}

LoweredNode grid_sample(const NodeContext& node) {
  Shape shape = node.shape(1, 3);
  shape.pop_back();
  shape.insert(shape.begin() + 1, node.shape(0, 3)[1]);
  return with_output(shape, node.dtype(0));
}

LoweredNode roi_align(const NodeContext& node) {
  return with_output({node.shape(1, 2)[0], node.shape(0, 4)[1], node.get<int64_t>("output_height", 1),
                      node.get<int64_t>("output_width", 1)},
                     node.dtype(0));
}

}  // namespace

LoweredNode convolution(const NodeContext& node) {
  return with_output(convolved_shape(node, 1), node.dtype(0));
}

Reals resize_amounts(const NodeContext& node, bool are_sizes) {
  const Shape& x = node.shape(0);
  const Reals given = node.has("scales") ? node.get<Reals>("scales")
                                         : node.numbers(are_sizes         ? 3
                                                        : node.opset < 11 ? 1
                                                                          : 2);
  const Integers axes = axes_or_all(node.get<Integers>("axes", Integers{}), node.type(0));
  if (given.size() != axes.size()) reject("it has {} sizes or scales for {} axes", given.size(), axes.size());
  Reals all = are_sizes ? Reals(x.begin(), x.end()) : Reals(x.size(), 1);
  for (size_t i = 0; i < axes.size(); ++i) all[axes[i]] = given[i];
  return all;
}

ShapeFunctions image_ops() {
  return {{"AveragePool", other_pool},
          {"Conv", convolution},
          {"ConvInteger",
           [](const NodeContext& node) { return with_output(convolved_shape(node, 1), DType::i32); }},
          {"ConvTranspose", transposed_convolution},
          {"DeformConv", convolution},
          {"DepthToSpace", move_blocks<true>},
          {"GlobalLpPool", other_global_pool},
          {"GridSample", grid_sample},
          {"LpPool", other_pool},
          {"MaxPool", other_pool},
          {"QLinearConv",
           [](const NodeContext& node) { return with_output(convolved_shape(node, 3), node.dtype(7)); }},
          {"Resize", other_resize},
          {"RoiAlign", roi_align},
          {"SpaceToDepth", move_blocks<false>},
          {"Upsample", other_resize}};
}

}  // namespace temper::graph

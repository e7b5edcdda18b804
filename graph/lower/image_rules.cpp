// The ops whose tensors have a batch axis, a channel axis, and spatial ones.
#include <algorithm>
#include <cmath>
#include <limits>

#include "core/arithmetic.h"
#include "core/error.h"
#include "core/tensor/element.h"
#include "graph/lower/rules.h"
#include "graph/onnx/dimensions.h"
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

Integers spatial_list(const Site& site, const char* name, size_t per_axis, int64_t least) {
  const size_t count = per_axis * (site.shape(0, 3).size() - 2);
  auto values = site.get<Integers>(name, Integers(count, least));
  if (values.size() != count || std::ranges::min(values) < least ||
      std::ranges::max(values) > std::numeric_limits<int32_t>::max()) {
    reject("{} is {}, but x is {}, which needs {} of 32 bits, from {} up", name, value_text(values),
           site.type(0).text(), counted(static_cast<int64_t>(count), "value"), least);
  }
  return values;
}

std::vector<Window> windows_of(const Site& site, std::span<const int64_t> kernel) {
  const Integers strides = spatial_list(site, "strides", 1, 1);
  const Integers dilations = spatial_list(site, "dilations", 1, 1);
  const Integers pads = spatial_list(site, "pads", 2, 0);
  std::vector<Window> windows;
  windows.reserve(kernel.size());
  for (size_t i = 0; i < kernel.size(); ++i) {
    windows.push_back({site.shape(0)[i + 2], size_sum(size_product(kernel[i] - 1, dilations[i]), 1),
                       strides[i], pads[i], pads[kernel.size() + i]});
  }
  return windows;
}

bool pads_to_same(const Site& site) { return site.get<std::string>("auto_pad", "").starts_with("SAME"); }

Shape slid_shape(const Site& site, int64_t channels, std::span<const int64_t> kernel) {
  const bool rounds_up = site.get<int64_t>("ceil_mode", 0) != 0;
  Shape shape{site.shape(0, 3)[0], channels};
  for (const Window& window : windows_of(site, kernel)) {
    if (pads_to_same(site)) {
      shape.push_back(ceil_div(window.input, window.stride));
      continue;
    }
    const int64_t room = window.pad_before + window.input + window.pad_after - window.extent;
    if (room < 0)
      reject("the window spans {}, which is more than the padded {}", window.extent, site.type(0).text());
    shape.push_back(window_count(room, window.stride, window.pad_before + window.input, rounds_up));
  }
  return shape;
}

// The spatial sizes of the weights, which must suit an image of this many channels.
std::span<const int64_t> kernel_of(const Site& site, size_t weights, int64_t channels) {
  if (site.shape(weights).size() != site.shape(0, 3).size() || site.shape(0)[1] != channels)
    reject("x is {}, which weights of {} don't fit", site.type(0).text(), site.type(weights).text());
  return std::span(site.shape(weights)).subspan(2);
}

Shape convolved_shape(const Site& site, size_t weights) {
  const Shape& w = site.shape(weights, 3);
  return slid_shape(site, w[0], kernel_of(site, weights, size_product(w[1], site.get<int64_t>("group", 1))));
}

Outcome transposed_convolution(const Site& site) {
  const Shape& w = site.shape(1, 3);
  Shape shape{site.shape(0, 3)[0], size_product(w[1], site.get<int64_t>("group", 1))};
  const Integers extra = spatial_list(site, "output_padding", 1, 0);
  for (const Window& window : windows_of(site, kernel_of(site, 1, w[0]))) {
    const int64_t border = extra[shape.size() - 2] - window.pad_before - window.pad_after - window.stride;
    shape.push_back(size_sum(size_product(window.input, window.stride),
                             pads_to_same(site) ? 0 : size_sum(window.extent, border)));
  }
  const auto given = site.get<Integers>("output_shape", Integers{});
  if (given.size() > shape.size()) Site::reject_attribute("output_shape");
  std::ranges::copy_backward(given, shape.end());
  return giving(shape, site.dtype(0));
}

Outcome other_pool(const Site& site) {
  Outcome outcome =
      giving(slid_shape(site, site.shape(0, 3)[1], spatial_list(site, "kernel_shape", 1, 1)), site.dtype(0));
  outcome.outputs.push_back({outcome.outputs[0].shape, DType::i64});  // MaxPool's indices.
  return outcome;
}

Outcome other_global_pool(const Site& site) {
  Shape shape = site.shape(0, 2);
  std::fill(shape.begin() + 2, shape.end(), 1);
  return giving(shape, site.dtype(0));
}

Outcome other_resize(const Site& site) {
  if (site.get<std::string>("keep_aspect_ratio_policy", "stretch") != "stretch")
    throw Unknown("it keeps the aspect ratio");
  const bool has_sizes = site.has(3) && site.type(3).elements() > 0;
  Shape shape = site.shape(0);
  for (size_t axis = 0; const double amount : resize_amounts(site, has_sizes)) {
    const bool is_kept = !has_sizes && amount == 1;
    const double size = has_sizes ? amount : round_to(DType::f32, static_cast<double>(shape[axis]) * amount);
    if (!is_kept) shape[axis] = static_cast<int64_t>(round_to(DType::i64, size));
    ++axis;
  }
  return giving(shape, site.dtype(0));
}

template <bool to_space>
Outcome move_blocks(const Site& site) {
  const Shape& x = site.shape(0, 4);
  const auto block = site.get<int64_t>("blocksize");
  const int64_t area = size_product(block, block);
  if (block < 1 || (to_space ? x[1] % area != 0 : x[2] % block != 0 || x[3] % block != 0))
    reject("{} can't be cut into blocks of {}", site.type(0).text(), block);
  return giving(to_space ? Shape{x[0], x[1] / area, size_product(x[2], block), size_product(x[3], block)}
                         : Shape{x[0], size_product(x[1], area), x[2] / block, x[3] / block},
                site.dtype(0));
}

Outcome grid_sample(const Site& site) {
  Shape shape = site.shape(1, 3);
  shape.pop_back();
  shape.insert(shape.begin() + 1, site.shape(0, 3)[1]);
  return giving(shape, site.dtype(0));
}

Outcome roi_align(const Site& site) {
  return giving({site.shape(1, 2)[0], site.shape(0, 4)[1], site.get<int64_t>("output_height", 1),
                 site.get<int64_t>("output_width", 1)},
                site.dtype(0));
}

}  // namespace

Outcome convolution(const Site& site) { return giving(convolved_shape(site, 1), site.dtype(0)); }

Reals resize_amounts(const Site& site, bool are_sizes) {
  const Shape& x = site.shape(0);
  const Reals given = site.has("scales") ? site.get<Reals>("scales")
                                         : site.numbers(are_sizes         ? 3
                                                        : site.opset < 11 ? 1
                                                                          : 2);
  const Integers axes = axes_or_all(site.get<Integers>("axes", Integers{}), site.type(0));
  if (given.size() != axes.size()) reject("it has {} sizes or scales for {} axes", given.size(), axes.size());
  Reals all = are_sizes ? Reals(x.begin(), x.end()) : Reals(x.size(), 1);
  for (size_t i = 0; i < axes.size(); ++i) all[axes[i]] = given[i];
  return all;
}

Rules image_rules() {
  return {{"AveragePool", other_pool},
          {"Conv", convolution},
          {"ConvInteger", [](const Site& site) { return giving(convolved_shape(site, 1), DType::i32); }},
          {"ConvTranspose", transposed_convolution},
          {"DeformConv", convolution},
          {"DepthToSpace", move_blocks<true>},
          {"GlobalLpPool", other_global_pool},
          {"GridSample", grid_sample},
          {"LpPool", other_pool},
          {"MaxPool", other_pool},
          {"QLinearConv", [](const Site& site) { return giving(convolved_shape(site, 3), site.dtype(7)); }},
          {"Resize", other_resize},
          {"RoiAlign", roi_align},
          {"SpaceToDepth", move_blocks<false>},
          {"Upsample", other_resize}};
}

}  // namespace temper::graph

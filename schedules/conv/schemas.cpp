#include <algorithm>

#include "core/arithmetic.h"
#include "core/error.h"
#include "core/tensor/layout.h"
#include "kernels/reference/conv.h"
#include "schedules/conv/conv.h"
#include "schedules/ops/schema_parts.h"

namespace temper::inline schedules {
namespace {

bool is_transposed_conv(const Stage& stage) { return stage.attributes.has("output_padding"); }

// `kernel_shape` may be left out, and is left out of the canonical text, since the weights give it.
std::vector<PoolAxis> conv_windows(const Stage& stage) {
  Values attributes = stage.attributes;
  const Shape& w = stage.inputs[1].shape;
  attributes.set("kernel_shape", Integers(w.begin() + 2, w.end()));
  return windows_on(stage.inputs[0], attributes);
}

// Gives the channels of the output.
int64_t check_conv_weights(const Stage& stage) {
  const TensorType& x = stage.inputs[0];
  const TensorType& w = stage.inputs[1];
  const Image image = image_of(x);
  if (image.pixels.empty()) check_image(x);
  if (w.shape.size() != image.pixels.size() + 2)
    reject("x is {}, so w must have {} axes, but it is {}", x.text(), image.pixels.size() + 2, w.text());
  const Integers kernel(w.shape.begin() + 2, w.shape.end());
  if (std::ranges::min(kernel) < 1) reject("w is {}, but a window can't be empty", w.text());
  if (const Integers& given = stage.attributes.integers("kernel_shape"); !given.empty() && given != kernel)
    reject("kernel_shape is {}, but w is {}", value_text(given), w.text());

  const int64_t groups = stage.attributes.integer("group");
  if (w.shape[0] % groups != 0)
    reject("w is {}, but its first size must be a multiple of group, which is {}", w.text(), groups);
  rejecting_at("its channels", [&] { check_size({{w.shape[1], groups}, w.dtype}); });
  const bool transposed = is_transposed_conv(stage);
  if (const int64_t wanted = transposed ? w.shape[0] : w.shape[1] * groups; wanted != image.channels()) {
    reject("x is {}, with {}, but w is {}, which takes {}{}", x.text(), counted(image.channels(), "channel"),
           w.text(), wanted, groups == 1 ? "" : fmt::format(" in {} groups", groups));
  }
  const int64_t outputs = transposed ? w.shape[1] * groups : w.shape[0];
  if (const auto bias = input_named(stage, "bias"); bias && stage.inputs[*bias].shape != Shape{outputs})
    reject("bias is {}, but must be {}, one value for each output channel", stage.inputs[*bias].text(),
           outputs);
  return outputs;
}

Integers on_each_axis(const Stage& stage, const char* name, size_t rank) {
  const Integers& values = stage.attributes.integers(name);
  if (values.empty() || values.size() == rank) return values;
  reject("{} is {}, but x is {}, which needs {}", name, value_text(values), stage.inputs[0].text(),
         counted(static_cast<int64_t>(rank), "value"));
}

// The output is what the inputs' windows cover, less the pads. `output_padding` is taken off the last pad.
std::vector<PoolAxis> spread_windows(const Stage& stage) {
  std::vector<PoolAxis> windows = conv_windows(stage);
  const Integers extra = on_each_axis(stage, "output_padding", windows.size());
  const Integers sizes = on_each_axis(stage, "output_shape", windows.size());
  const std::string& mode = stage.attributes.word("auto_pad");
  for (size_t i = 0; i < windows.size(); ++i) {
    PoolAxis& window = windows[i];
    const int64_t covered = (window.input - 1) * window.stride + window_extent(window);
    const int64_t whole = covered + (extra.empty() ? 0 : extra[i]);
    if (!sizes.empty() || mode.starts_with("SAME")) {
      window.output = sizes.empty() ? window.input * window.stride : sizes[i];
      const int64_t total = std::max<int64_t>(whole - window.output, 0);
      window.pad_before = mode == "SAME_UPPER" ? total / 2 : total - total / 2;
    } else {
      window.output = whole - window.pad_before - window.pad_after;
    }
    if (window.output < 1)
      reject("x is {}, and these pads leave nothing of its output", stage.inputs[0].text());
    window.pad_after = covered - window.pad_before - window.output;
  }
  return windows;
}

std::vector<PoolAxis> slid_windows(const Stage& stage) {
  std::vector<PoolAxis> windows = conv_windows(stage);
  Values attributes = stage.attributes;
  attributes.set("ceil_mode", int64_t{0});
  for (PoolAxis& window : windows) window = slide_window(window, attributes);
  return windows;
}

// The padding can be said in several ways. It becomes `pads`, with `output_padding` for a negative one.
void settle_windows(Stage& stage, std::span<const PoolAxis> windows) {
  Values& attributes = stage.attributes;
  Integers pads(2 * windows.size());
  Integers extra(windows.size());
  for (size_t i = 0; i < windows.size(); ++i) {
    pads[i] = windows[i].pad_before;
    pads[windows.size() + i] = std::max<int64_t>(windows[i].pad_after, 0);
    extra[i] = std::max<int64_t>(-windows[i].pad_after, 0);
  }
  const auto settle = [&](const char* name, const Integers& values, int64_t fallback) {
    if (!attributes.has(name)) return;
    attributes.set(name, std::ranges::count(values, fallback) == std::ssize(values) ? Integers{} : values);
  };
  settle("pads", pads, 0);
  settle("output_padding", extra, 0);
  for (const char* name : {"strides", "dilations"}) settle(name, Integers(attributes.integers(name)), 1);
  for (const char* name : {"kernel_shape", "output_shape"}) settle(name, {}, 0);
  attributes.set("auto_pad", "NOTSET");
}

// Within this, every way to say the padding gives pads of 32 bits, as the canonical text needs.
void check_conv_spans(const Stage& stage) {
  for (const PoolAxis& window : conv_windows(stage)) {
    if (window.kernel > INT32_MAX / window.dilation)
      reject("w is {}, but with its dilations a window must span less than 2^31", stage.inputs[1].text());
    if (is_transposed_conv(stage) && window.input > INT32_MAX / window.stride)
      reject("x is {}, but with its strides an axis must span less than 2^31", stage.inputs[0].text());
  }
}

// Kernels multiply these sizes together, and plan their work from them even where a tensor is empty.
void check_conv_supported(const Stage& stage) {
  check_image(stage.inputs[0]);
  const ConvShape shape = conv_shape(stage);
  const TensorType& w = stage.inputs[1];
  const auto counting = [](int64_t size) { return static_cast<double>(std::max<int64_t>(size, 1)); };
  double weights = 1;
  for (const int64_t size : w.shape) weights *= counting(size);
  if (w.elements() == 0) weights *= counting(shape.groups);
  if (w.elements() == 0 && weights > 0x1p24)
    reject("w is {}, but the other sizes of empty weights, and group, may multiply to at most 2^24",
           w.text());
  double products = weights * counting(shape.batch);
  double phases = 1;
  for (const PoolAxis& axis : shape.axes) {
    products *= counting(axis.pad_before + std::max(axis.input, axis.output) + axis.pad_after);
    phases *= shape.transposed ? counting(std::min(axis.stride, axis.output)) : 1;
  }
  if (products >= 0x1p60) reject("its padded pixels times its weights must be under 2^60");
  if (phases > 65536)
    reject("strides is {}, but they may multiply to at most 65536",
           value_text(stage.attributes.at("strides")));
}

double conv_flops(const Stage& stage) {
  const ConvShape shape = conv_shape(stage);
  return 2 * static_cast<double>(shape.batch) * static_cast<double>(stage.inputs[1].elements()) *
         static_cast<double>(shape.transposed ? shape.input_pixels() : shape.output_pixels());
}

// Windows leave gaps if their stride is longer than they are.
int64_t convolved_elements(const Stage& stage, size_t input) {
  const ConvShape shape = conv_shape(stage);
  if (input != 0 || shape.transposed) return stage.inputs[input].elements();
  int64_t count = shape.batch * shape.x.count;
  for (const PoolAxis& axis : shape.axes)
    count *= axis.output > axis.input / axis.kernel ? axis.input : axis.output * axis.kernel;
  return count;
}

HardInputs hard_for_conv(const Stage& stage) {
  HardInputs hard{.joined_axes = std::vector<bool>(stage.inputs[0].shape.size(), true),
                  .largest = largest_factor};
  hard.joined_axes.front() = false;
  return hard;
}

OpSchema conv_schema(std::string name, std::string summary, std::string example) {
  std::vector<Option> attributes = window_attributes();
  std::erase_if(attributes, [](const Option& option) { return option.name == "ceil_mode"; });
  attributes.front() = integer_list("kernel_shape", Integers{}, "it must agree with w", 1);
  attributes.push_back({.name = "group",
                        .fallback = int64_t{1},
                        .help = "an output channel reads only its own group of the input's",
                        .least = 1});
  attributes.push_back(layout_attribute());
  attributes.push_back(choice("out_layout", {"same", "NCHW", "NHWC"}, "the order of y's axes"));
  attributes.push_back(weights_attribute());
  return {.name = std::move(name),
          .family = "conv",
          .summary = std::move(summary),
          .example = std::move(example),
          .inputs = {{"x", "T"},
                     {.name = "w", .type = "W", .packing = Packing::weights},
                     {"bias", "B", Arity::optional}},
          .outputs = {{"y", "T"}},
          .types = {{"T", floats()}, {"W", floats()}, {"B", floats()}},
          .attributes = std::move(attributes),
          .infer = infer_conv,
          .check_supported = check_conv_supported,
          .flops = conv_flops,
          .elements_read = convolved_elements,
          .reference = [](const Stage& stage,
                          InputData inputs) { return reference::conv(conv_shape(stage), inputs); },
          .hard_inputs = hard_for_conv,
          .tolerance = {.on_integers = 0, .may_use_matrix_units = true}};
}

}  // namespace

void add_conv_ops(OpTable& ops) {
  ops.add(conv_schema("conv", "Convolution in 1 to 3 dimensions; w is [M, C/group, window...]",
                      "1x64x56x56 64x64x3x3 64 pads=1,1,1,1"));
  OpSchema transposed =
      conv_schema("conv_transpose", "The transpose of a convolution; w is [C, M/group, window...]",
                  "1x64x28x28 64x32x4x4 32 strides=2,2 pads=1,1,1,1");
  transposed.attributes.push_back(
      integer_list("output_padding", Integers{}, "more outputs at the end of each axis", 0));
  transposed.attributes.push_back(
      integer_list("output_shape", Integers{}, "the spatial sizes of y, in place of pads", 1));
  ops.add(std::move(transposed));
}

Shape infer_conv(Stage& stage) {
  const int64_t channels = check_conv_weights(stage);
  check_conv_spans(stage);
  const std::string& auto_pad = stage.attributes.word("auto_pad");
  if (auto_pad != "NOTSET" && std::ranges::any_of(stage.attributes.integers("pads"), std::identity()))
    reject("pads can't be given with auto_pad={}", auto_pad);
  const std::vector<PoolAxis> windows =
      is_transposed_conv(stage) ? spread_windows(stage) : slid_windows(stage);
  settle_windows(stage, windows);

  const TensorLayout from = stage.inputs[0].layout;
  const TensorLayout layout = find_layout(stage.attributes.word("out_layout")).value_or(from);
  if (layout == from) stage.attributes.set("out_layout", "same");
  stage.output().layout = layout;
  Image image = image_of(stage.inputs[0]);
  for (size_t i = 0; i < windows.size(); ++i) image.pixels[i] = windows[i].output;
  if (layout != TensorLayout::channel_blocks) {
    image.block = layout == TensorLayout::plain ? 1 : channels;
  } else if (image.block == 0 || channels % image.block != 0) {
    reject("x has blocks of {}, which must divide the {} output channels too", image.block, channels);
  }
  image.blocks = layout == TensorLayout::channels_last ? 1 : channels / image.block;
  return image.shape_in(layout);
}

ConvShape conv_shape(const Stage& stage) {
  const Image x = image_of(stage.inputs[0]);
  const Shape& w = stage.inputs[1].shape;
  ConvShape shape{.batch = x.batch,
                  .x = {x.channels(), x.block},
                  .groups = stage.attributes.integer("group"),
                  .has_bias = stage.inputs.size() > 2,
                  .transposed = is_transposed_conv(stage)};
  shape.y.count = shape.transposed ? w[1] * shape.groups : w[0];
  const TensorLayout layout =
      find_layout(stage.attributes.word("out_layout")).value_or(stage.inputs[0].layout);
  if (layout != TensorLayout::plain)
    shape.y.block = layout == TensorLayout::channels_last ? shape.y.count : x.block;
  std::ranges::copy_backward(shape.transposed ? spread_windows(stage) : slid_windows(stage),
                             shape.axes.end());
  // Where two layouts are the same in memory, kernels see the one that they read in place.
  if (shape.input_pixels() == 1) shape.x.block = shape.x.count;
  if (shape.output_pixels() == 1) shape.y.block = shape.y.count;
  return shape;
}

}  // namespace temper::inline schedules

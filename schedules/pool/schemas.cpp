#include <algorithm>
#include <numeric>

#include "core/arithmetic.h"
#include "core/error.h"
#include "kernels/reference/pool.h"
#include "schedules/ops/geometry.h"
#include "schedules/ops/schema_parts.h"
#include "schedules/pool/pool.h"

namespace temper::inline schedules {
namespace {

size_t spatial_rank(const Stage& stage) { return stage.inputs[0].shape.size() - 2; }

size_t first_spatial_axis(const Stage& stage) { return stage.attributes.word("layout") == "NCHW" ? 2 : 1; }

// The attribute's values, `per_axis` of them for each spatial axis. An empty list stands for `fallback`
// throughout.
Integers spelt_out(const Stage& stage, const std::string& name, size_t per_axis, int64_t fallback) {
  Integers values = stage.attributes.integers(name);
  const size_t count = per_axis * spatial_rank(stage);
  if (values.empty()) values.assign(count, fallback);
  if (values.size() != count) {
    reject("{} is {}, but x is {}, which needs {}", name, value_text(values), stage.inputs[0].text(),
           counted(static_cast<int64_t>(count), "value"));
  }
  return values;
}

int64_t extent(const PoolAxis& axis) { return (axis.kernel - 1) * axis.dilation + 1; }

void apply_auto_pad(PoolAxis& axis, const std::string& mode) {
  if (mode == "NOTSET") return;
  if (axis.pad_before != 0 || axis.pad_after != 0) reject("pads can't be given with auto_pad={}", mode);
  if (mode == "VALID") return;
  const int64_t covered = (ceil_div(axis.input, axis.stride) - 1) * axis.stride + extent(axis);
  const int64_t total = std::max<int64_t>(0, covered - axis.input);
  axis.pad_before = mode == "SAME_UPPER" ? total / 2 : total - total / 2;
  axis.pad_after = total - axis.pad_before;
}

int64_t output_size(const PoolAxis& axis, bool ceil_mode) {
  if (std::max(axis.pad_before, axis.pad_after) >= extent(axis)) {
    reject("pads has {}, but a pad must be smaller than the window, which spans {}",
           std::max(axis.pad_before, axis.pad_after), extent(axis));
  }
  const int64_t padded = axis.pad_before + axis.input + axis.pad_after;
  const int64_t room = padded - extent(axis);
  if (room + (ceil_mode ? axis.stride - 1 : 0) < 0)
    reject("kernel_shape gives a window that spans {}, but the padded input has only {}", extent(axis),
           padded);
  return window_count(room, axis.stride, axis.pad_before + axis.input, ceil_mode);
}

std::vector<PoolAxis> spatial_axes(const Stage& stage) {
  const Integers kernel = spelt_out(stage, "kernel_shape", 1, 1);
  const Integers strides = spelt_out(stage, "strides", 1, 1);
  const Integers dilations = spelt_out(stage, "dilations", 1, 1);
  const Integers pads = spelt_out(stage, "pads", 2, 0);
  const std::string& auto_pad = stage.attributes.word("auto_pad");
  std::vector<PoolAxis> axes;
  for (size_t i = 0; i < kernel.size(); ++i) {
    PoolAxis axis{.input = stage.inputs[0].shape[first_spatial_axis(stage) + i],
                  .kernel = kernel[i],
                  .stride = strides[i],
                  .dilation = dilations[i],
                  .pad_before = pads[i],
                  .pad_after = pads[kernel.size() + i]};
    apply_auto_pad(axis, auto_pad);
    // ONNX's formulas for auto_pad give the same size with and without ceil_mode.
    axis.output = output_size(axis, auto_pad == "NOTSET" && stage.attributes.integer("ceil_mode") == 1);
    // With ceil_mode the only window may reach past the padding, where no tap counts.
    const int64_t padded = axis.pad_before + axis.input + axis.pad_after;
    axis.kernel = std::clamp<int64_t>(ceil_div(padded, axis.dilation), 1, axis.kernel);
    axes.push_back(axis);
  }
  return axes;
}

Shape infer_pool(Stage& stage) {
  check_image(stage);
  Shape output = stage.inputs[0].shape;
  size_t position = first_spatial_axis(stage);
  double taps = 1;
  double pixels = 1;
  for (const PoolAxis& axis : spatial_axes(stage)) {
    output[position++] = axis.output;
    taps *= static_cast<double>(axis.kernel);
    pixels *= static_cast<double>(axis.input);
  }
  // Such a window is nearly all padding, and walking it could take for ever.
  if (taps > std::max(8 * pixels, 65536.0)) {
    reject("kernel_shape is {}, but a window of over 65536 elements may be at most 8 times the image",
           value_text(stage.attributes.at("kernel_shape")));
  }

  for (const auto& [name, fallback] : {std::pair{"strides", 1}, {"dilations", 1}, {"pads", 0}}) {
    const Integers& values = stage.attributes.integers(name);
    if (std::ranges::count(values, fallback) == std::ssize(values)) stage.attributes.set(name, Integers{});
  }
  return output;
}

double pool_flops(const Stage& stage) {
  auto flops = static_cast<double>(stage.output().elements());
  for (const PoolAxis& axis : spatial_axes(stage)) flops *= static_cast<double>(axis.kernel);
  return flops;
}

// Windows leave gaps if their stride is longer than they are, or shares a factor with their dilation.
int64_t pooled_elements(const Stage& stage, size_t /*input*/) {
  const PoolShape shape = pool_shape(stage);
  int64_t count = shape.planes * shape.channels;
  for (const PoolAxis& axis : shape.axes) {
    const int64_t reach =
        std::clamp<int64_t>((axis.output - 1) * axis.stride + extent(axis) - axis.pad_before, 0, axis.input);
    const int64_t spacing = axis.kernel == 1 ? axis.stride : std::gcd(axis.stride, axis.dilation);
    const int64_t taps = axis.output > reach / axis.kernel ? reach : axis.output * axis.kernel;
    count *= std::min(ceil_div(reach, spacing), taps);
  }
  return count;
}

HardInputs hard_for_pooling(const Stage& stage) {
  std::vector<bool> spatial(stage.inputs[0].shape.size());
  for (size_t i = 0; i < spatial_rank(stage); ++i) spatial[first_spatial_axis(stage) + i] = true;
  return {.joined_axes = spatial};
}

OpSchema pooling(std::string name, std::string summary, double tolerance_on_integers) {
  return {
      .name = std::move(name),
      .family = "pool",
      .summary = std::move(summary),
      .example = "1x64x112x112 kernel_shape=3,3 strides=2,2 pads=1,1,1,1",
      .inputs = {{"x", "T"}},
      .outputs = {{"y", "T"}},
      .types = {{"T", floats()}},
      .attributes = {integer_list("kernel_shape", std::nullopt, "the window's size on each spatial axis", 1),
                     integer_list("strides", Integers{}, "1 on each axis by default", 1),
                     integer_list("dilations", Integers{}, "1 on each axis by default", 1),
                     integer_list("pads", Integers{}, "before each axis, then after each; 0 by default", 0),
                     choice("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"}, "in place of pads"),
                     zero_or_one("ceil_mode", 0, "1 rounds the output's size up"), layout_attribute()},
      .infer = infer_pool,
      .flops = pool_flops,
      .elements_read = pooled_elements,
      .reference = [](const Stage& stage, InputData x) { return reference::pool(pool_shape(stage), x[0]); },
      .fuses_input = true,
      .hard_inputs = hard_for_pooling,
      .tolerance = {.on_integers = tolerance_on_integers}};
}

}  // namespace

void add_pool_ops(OpTable& ops) {
  OpSchema maximum = pooling("max_pool", "The maximum of each window, in 1 to 3 dimensions", 0);
  maximum.types = {{"T", {DType::f32, DType::f16, DType::bf16, DType::i8, DType::u8}}};
  ops.add(std::move(maximum));
  OpSchema average =
      pooling("average_pool", "The mean of each window, in 1 to 3 dimensions", rounded_division);
  average.attributes.push_back(zero_or_one("count_include_pad", 0, "1 counts the padding in the divisor"));
  ops.add(std::move(average));
}

PoolShape pool_shape(const Stage& stage) {
  const Shape& x = stage.inputs[0].shape;
  const bool channels_first = stage.attributes.word("layout") == "NCHW";
  const bool average = stage.attributes.has("count_include_pad");
  PoolShape shape{.planes = channels_first ? x[0] * x[1] : x[0],
                  .channels = channels_first ? 1 : x.back(),
                  .average = average,
                  .count_padding = average && stage.attributes.integer("count_include_pad") == 1};
  std::ranges::copy_backward(spatial_axes(stage), shape.axes.end());
  return shape;
}

}  // namespace temper::inline schedules

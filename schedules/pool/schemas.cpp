#include <algorithm>
#include <numeric>

#include "core/arithmetic.h"
#include "core/error.h"
#include "core/tensor/layout.h"
#include "kernels/reference/pool.h"
#include "schedules/ops/geometry.h"
#include "schedules/ops/schema_parts.h"
#include "schedules/pool/pool.h"

namespace temper::inline schedules {
namespace {

std::vector<PoolAxis> pool_windows(const Stage& stage) {
  std::vector<PoolAxis> windows = windows_on(stage.inputs[0], stage.attributes);
  for (PoolAxis& window : windows) window = slide_window(window, stage.attributes);
  return windows;
}

// As the kernels take them. With ceil_mode the only window may reach past the padding, where no tap counts.
std::vector<PoolAxis> spatial_axes(const Stage& stage) {
  std::vector<PoolAxis> axes = pool_windows(stage);
  for (PoolAxis& axis : axes) {
    const int64_t padded = axis.pad_before + axis.input + axis.pad_after;
    axis.kernel = std::clamp<int64_t>(ceil_div(padded, axis.dilation), 1, axis.kernel);
  }
  return axes;
}

void check_pool_supported(const Stage& stage) {
  check_image(stage.inputs[0]);
  const std::string& auto_pad = stage.attributes.word("auto_pad");
  if (auto_pad != "NOTSET" && !stage.attributes.integers("pads").empty())
    reject("pads can't be given with auto_pad={}", auto_pad);
  for (const PoolAxis& window : pool_windows(stage)) {
    const int64_t pad = std::max(window.pad_before, window.pad_after);
    if (pad >= window_extent(window))
      reject("pads has {}, but a pad must be smaller than the window, which spans {}", pad,
             window_extent(window));
  }
  double taps = 1;
  double pixels = 1;
  for (const PoolAxis& axis : spatial_axes(stage)) {
    taps *= static_cast<double>(axis.kernel);
    pixels *= static_cast<double>(axis.input);
  }
  // Such a window is nearly all padding, and walking it could take for ever.
  if (taps > std::max(8 * pixels, 65536.0)) {
    reject("kernel_shape is {}, but a window of over 65536 elements may be at most 8 times the image",
           value_text(stage.attributes.at("kernel_shape")));
  }
}

Shape infer_pool(Stage& stage) {
  Image output = image_of(stage.inputs[0]);
  if (output.pixels.empty()) check_image(stage.inputs[0]);
  for (size_t axis = 0; const PoolAxis& window : pool_windows(stage)) output.pixels[axis++] = window.output;
  for (const auto& [name, fallback] : {std::pair{"strides", 1}, {"dilations", 1}, {"pads", 0}}) {
    const Integers& values = stage.attributes.integers(name);
    if (std::ranges::count(values, fallback) == std::ssize(values)) stage.attributes.set(name, Integers{});
  }
  return output.shape_in(stage.inputs[0].layout);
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
    const int64_t reach = std::clamp<int64_t>(
        (axis.output - 1) * axis.stride + window_extent(axis) - axis.pad_before, 0, axis.input);
    const int64_t spacing = axis.kernel == 1 ? axis.stride : std::gcd(axis.stride, axis.dilation);
    const int64_t taps = axis.output > reach / axis.kernel ? reach : axis.output * axis.kernel;
    count *= std::min(ceil_div(reach, spacing), taps);
  }
  return count;
}

OpSchema pooling(std::string name, std::string summary, double tolerance_on_integers) {
  std::vector<Option> attributes = window_attributes();
  attributes.push_back(layout_attribute());
  return {
      .name = std::move(name),
      .family = "pool",
      .summary = std::move(summary),
      .example = "1x64x112x112 kernel_shape=3,3 strides=2,2 pads=1,1,1,1",
      .inputs = {{"x", "T"}},
      .outputs = {{"y", "T"}},
      .types = {{"T", floats()}},
      .attributes = std::move(attributes),
      .infer = infer_pool,
      .check_supported = check_pool_supported,
      .flops = pool_flops,
      .elements_read = pooled_elements,
      .reference = [](const Stage& stage, InputData x) { return reference::pool(pool_shape(stage), x[0]); },
      .fuses_input = true,
      .hard_inputs =
          [](const Stage& stage) { return HardInputs{.joined_axes = spatial_axes_of(stage.inputs[0])}; },
      .tolerance = {.on_integers = tolerance_on_integers}};
}

OpSchema max_pool_schema() {
  OpSchema schema = pooling("max_pool", "The maximum of each window, in 1 to 3 dimensions", 0);
  schema.outputs.push_back({"indices", "I", Arity::optional});
  schema.types = {{"T", {DType::f32, DType::f16, DType::bf16, DType::i8, DType::u8}}, {"I", {DType::i64}}};
  schema.attributes.push_back(zero_or_one("storage_order", 0, "1 makes the indices column-major"));
  schema.infer = [](Stage& stage) {
    if (stage.attributes.integer("outputs") == 1) stage.attributes.set("storage_order", int64_t{0});
    Shape shape = infer_pool(stage);
    stage.outputs[1].shape = shape;
    return shape;
  };
  schema.further_reference = [](const Stage& stage, InputData x, size_t) {
    return reference::pool_indices(pool_shape(stage), x[0]);
  };
  return schema;
}

}  // namespace

void add_pool_ops(OpTable& ops) {
  ops.add(max_pool_schema());
  OpSchema average =
      pooling("average_pool", "The mean of each window, in 1 to 3 dimensions", rounded_division);
  average.attributes.push_back(zero_or_one("count_include_pad", 0, "1 counts the padding in the divisor"));
  ops.add(std::move(average));
}

PoolShape pool_shape(const Stage& stage) {
  const Image image = image_of(stage.inputs[0]);
  const bool average = stage.attributes.has("count_include_pad");
  PoolShape shape{.planes = image.batch * image.blocks,
                  .channels = image.block,
                  .average = average,
                  .count_padding = average && stage.attributes.integer("count_include_pad") == 1};
  if (stage.outputs.size() > 1) {
    shape.indices =
        stage.attributes.integer("storage_order") == 0 ? PoolIndices::row_major : PoolIndices::column_major;
  }
  std::ranges::copy_backward(spatial_axes(stage), shape.axes.end());
  return shape;
}

}  // namespace temper::inline schedules

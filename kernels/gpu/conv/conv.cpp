#include "kernels/gpu/conv/conv.h"

#include <bit>
#include <numeric>

#include "core/arithmetic.h"
#include "core/error.h"
#include "kernels/gpu/pool/pool.h"

namespace temper::gpu::inline codegen {
namespace {

constexpr int64_t most_strip_outputs = 8;
constexpr int64_t most_unrolled_products = 512;  // Of a thread that has one row of outputs.

// See AxisPhase in implicit_gemm.cuh.
struct PhasedAxis {
  int64_t spacing;
  int64_t period;
  int64_t phases;
  int64_t positions;  // The most outputs of a phase.
  int64_t most_taps;
};

PhasedAxis phased(const PoolAxis& axis, bool transposed) {
  const int64_t spacing = transposed ? axis.stride : 1;
  const int64_t period = spacing / std::gcd(spacing, axis.dilation);
  return {spacing, period, std::min(spacing, axis.output), ceil_div(axis.output, spacing),
          ceil_div(axis.kernel, period)};
}

// Whether any tap may fall outside the input.
bool overhangs(const PoolAxis& axis, bool transposed) {
  if (axis.pad_before > 0) return true;
  if (!transposed) return inputs_under(axis, axis.output) > axis.input;
  return inputs_under(axis, 1) > axis.stride || axis.output > axis.input * axis.stride;
}

// No coordinate is larger, though a thread's outputs may hang over the edge.
int64_t conv_reach(const ConvShape& shape) {
  double reach = 0;
  for (const PoolAxis& axis : shape.axes) {
    const double outputs =
        static_cast<double>(axis.output) + most_strip_outputs * static_cast<double>(axis.dilation);
    reach = std::max(reach, outputs * static_cast<double>(axis.stride) +
                                static_cast<double>(inputs_under(axis, 1) + axis.input + axis.pad_before));
  }
  return static_cast<int64_t>(std::min(reach, 0x1p62));
}

using IndexConstants = std::initializer_list<std::pair<const char*, int64_t>>;

void write_indices(SourceWriter& writer, std::string_view name, IndexConstants constants) {
  std::string members;
  for (const auto& [member, value] : constants)
    members += fmt::format("  static constexpr Index {} = static_cast<Index>({}LL);\n", member, value);
  writer.code(fmt::format("struct {} {{\n{}}};", name, members));
}

void write_images(SourceWriter& writer, const Conv& conv) {
  const ConvShape& shape = conv.shape;
  const std::array names{"Depth", "Height", "Width"};
  for (size_t i = 0; i < names.size(); ++i) {
    const PoolAxis& axis = shape.axes.at(i);
    const PhasedAxis phase = phased(axis, shape.transposed);
    write_indices(
        writer, names.at(i),
        {{"input", axis.input},
         {"output", axis.output},
         {"kernel", axis.kernel},
         {"stride", axis.stride},
         {"dilation", axis.dilation},
         {"before", axis.pad_before},
         {"overhangs", overhangs(axis, shape.transposed) ? 1 : 0},
         {"spacing", phase.spacing},
         {"period", phase.period},
         {"phases", phase.phases},
         {"positions", phase.positions},
         {"most_taps", phase.most_taps},
         {"scale", shape.transposed ? 1 : axis.stride},
         {"step", shape.transposed ? -axis.dilation / (phase.spacing / phase.period) : axis.dilation}});
  }
  const auto& [depth, height, width] = shape.axes;
  write_indices(writer, "SizesOfX",
                {{"count", shape.x.count},
                 {"block", std::max<int64_t>(shape.x.block, 1)},
                 {"pixels", shape.input_pixels()},
                 {"height", height.input},
                 {"width", width.input}});
  write_indices(writer, "SizesOfY",
                {{"count", shape.y.count},
                 {"block", shape.y.block},
                 {"pixels", shape.output_pixels()},
                 {"height", height.output},
                 {"width", width.output}});
  writer.index("group_outputs", shape.group_outputs());
  writer.type("StoredX", device_type(conv.x_dtype));
  writer.type("StoredW", device_type(conv.w_dtype));
  writer.include("conv/images");
}

// The product of the output's last sizes, for as long as the axes pass the test.
template <class Test>
int64_t trailing_outputs(const ConvShape& shape, Test passes) {
  int64_t run = 1;
  for (auto axis = shape.axes.rbegin(); axis != shape.axes.rend() && passes(*axis); ++axis)
    run *= axis->output;
  return run;
}

Operand patches_operand(const Conv& conv) {
  const ConvShape& shape = conv.shape;
  const auto is_copied = [](const PoolAxis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.pad_before == 0 && axis.input == axis.output;
  };
  const bool depth_major = shape.x.block > 1 || conv.quantized;
  const int64_t run =
      depth_major ? std::gcd(shape.x.block, shape.group_inputs()) : trailing_outputs(shape, is_copied);
  return {
      .depth_major = depth_major, .aligned = width_dividing(run, 16), .gathered_run = shape.group_inputs()};
}

size_t weights_input(const Conv& conv) { return conv.quantized ? conv.quantized->product.inputs.w : 1; }

}  // namespace

Rearrangement filters_of(const Conv& conv) {
  const int64_t inputs = conv.shape.group_inputs();
  const int64_t outputs = conv.shape.group_outputs();
  const int64_t taps = conv.shape.taps();
  const bool transposed = conv.shape.transposed;
  return {weights_input(conv),
          conv.w_dtype,
          {.output = {conv.shape.groups, outputs, taps, inputs},
           .strides = {outputs * inputs * taps, transposed ? taps : inputs * taps, 1,
                       transposed ? outputs * taps : taps}}};
}

Matmul implicit_gemm(const Conv& conv) {
  const ConvShape& shape = conv.shape;
  int64_t products = shape.groups;
  int64_t pixels = shape.batch;
  int64_t taps = 1;
  bool skips_taps = false;
  for (const PoolAxis& axis : shape.axes) {
    const PhasedAxis phase = phased(axis, shape.transposed);
    products *= phase.phases;
    pixels *= phase.positions;
    taps *= phase.most_taps;
    skips_taps = skips_taps || phase.period > 1;
  }
  const Operand patches = patches_operand(conv);
  const Operand filters{.depth_major = true,
                        .aligned = width_dividing(shape.group_inputs() * (skips_taps ? 1 : taps), 16)};
  const bool pixels_are_rows = has_pixels_as_rows(shape);
  const int64_t run = pixels_are_rows ? std::gcd(shape.y.block, shape.group_outputs())
                                      : trailing_outputs(shape, [&](const PoolAxis& axis) {
                                          return !shape.transposed || axis.stride == 1;
                                        });
  const auto write = [=](SourceWriter& writer) {
    writer.index("group_inputs", conv.shape.group_inputs());
    writer.index("output_run", run);
    writer.number("patches_aligned", patches.aligned);
    writer.number("filters_aligned", filters.aligned);
    writer.flag("patches_depth_major", patches.depth_major);
    writer.flag("transposed", conv.shape.transposed);
    writer.flag("pixels_are_rows", pixels_are_rows);
    write_images(writer, conv);
    writer.include("conv/implicit_gemm");
    writer.code(pixels_are_rows ? "using A = Patches;\nusing B = Filters;"
                                : "using A = Filters;\nusing B = Patches;");
  };
  Matmul matmul{.shape = {.batch = {products},
                          .m = pixels,
                          .n = shape.group_outputs(),
                          .k = taps * shape.group_inputs(),
                          .a = {.dtype = conv.x_dtype},
                          .b = {.dtype = conv.w_dtype}},
                .after = conv.after,
                .implicit = ImplicitMatrices{{patches, filters}, conv_reach(shape), write},
                .rearranged = {filters_of(conv)}};
  if (!pixels_are_rows) {
    std::swap(matmul.shape.m, matmul.shape.n);
    std::swap(matmul.shape.a, matmul.shape.b);
    std::swap(matmul.implicit->operands[0], matmul.implicit->operands[1]);
  }
  return matmul;
}

Matmul implicit_gemm_for_tensor_cores(const Conv& conv) {
  constexpr int64_t wide_enough = 4;
  const ConvShape& shape = conv.shape;
  const int64_t channels = shape.group_inputs();
  const auto least_padded =
      static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(std::max<int64_t>(channels, 2))));
  const int64_t zeros = shape.groups > 1 ? 0 : std::min(least_padded, round_up(channels, 8)) - channels;
  const bool is_blocked = shape.x.block > 1 && !shape.x.are_last();
  if (is_blocked || patches_operand(conv).aligned >= width_dividing(channels + zeros, wide_enough))
    return implicit_gemm(conv);

  Conv padded = conv;
  padded.shape.x.block = padded.shape.x.count += zeros;
  Matmul matmul = implicit_gemm(padded);
  const int64_t count = shape.x.count;
  const int64_t pixels = shape.input_pixels();
  const Shape strides =
      shape.x.are_last() ? Shape{count * pixels, count, 1} : Shape{count * pixels, 1, pixels};
  matmul.rearranged = {filters_of(conv), {0, conv.x_dtype, {{shape.batch, pixels, count}, strides}}};
  for (Rearrangement& input : matmul.rearranged) input.zeros = zeros;
  return matmul;
}

// See Strip in depthwise.cuh.
int64_t DepthwiseKnobs::blocks(const ConvShape& shape) const {
  const auto strips = [](const PoolAxis& axis, int64_t count) {
    const int64_t spacing = count == 1 ? 1 : axis.dilation;
    return ceil_div(axis.output, spacing * count) * std::min(spacing, axis.output);
  };
  const auto& [depth, height, width] = shape.axes;
  return ceil_div(
      shape.batch * (shape.y.count / channels) * depth.output * strips(height, rows) * strips(width, columns),
      threads);
}

int64_t depthwise_channels(const Conv& conv) {
  if (conv.shape.group_outputs() != 1) return 1;
  return width_dividing(std::gcd(conv.shape.x.block, conv.shape.y.block), widest(conv.x_dtype));
}

Launches depthwise_conv(const Platform& platform, const Varying<Conv>& conv, const DepthwiseKnobs& knobs) {
  const ConvShape& shape = conv.shape;
  const int64_t rows = shape.axes[1].kernel;
  const Size images = conv.size_from([](const Conv& call) { return call.shape.batch; });
  SourceWriter writer(platform, conv.map(&Conv::after),
                      std::max(conv_reach(shape), shape.batch * shape.x.count * shape.input_pixels()));
  writer.size("images", images);
  writer.number("rows", knobs.rows);
  writer.number("columns", knobs.columns);
  writer.number("width", knobs.channels);
  writer.flag("unrolls_rows", knobs.rows > 1 || rows == 1 ||
                                  rows * shape.axes[2].kernel * knobs.sums() <= most_unrolled_products);
  write_images(writer, conv);
  writer.type("Sum", conv.quantized ? "int" : "float");
  const auto weights = [&](const Conv& /*call*/) {
    return Rearrangement{weights_input(conv),
                         conv.w_dtype,
                         {.output = {shape.taps(), shape.y.count}, .strides = {1, shape.taps()}}};
  };
  Launches launches{.rearranged = {conv.map(weights)}};
  if (conv.quantized) {
    const Varying<Quantized> quantized = conv.map([](const Conv& call) { return call.quantized.value(); });
    write_quantized_sums(writer, quantized, /*needs_signed_bytes=*/false);
    launches.kernels = staging_kernels(platform, quantized);
    launches.workspace_bytes = staging_bytes(quantized).now();
  } else {
    writer.include("device/factors");
    writer.code(
        "template <class Sums>\nDEVICE Sums completed(const Arguments&, Index, Sums sums) { return sums; }");
  }
  for (const char* file : {"device/reader", "conv/depthwise"}) writer.include(file);
  launches.kernels.push_back(
      std::move(writer).finish({.blocks = images.giving(knobs.blocks(shape)), .threads = knobs.threads}));
  return launches;
}

}  // namespace temper::gpu::inline codegen

#include "kernels/gpu/quantized/quantized.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/error.h"
#include "kernels/gpu/team.h"

namespace temper::gpu::inline codegen {
namespace {

constexpr Team range_team{.threads = 512, .lanes = 512, .across = false};
constexpr int64_t range_items = 4;
constexpr int64_t range_turn =
    4 * range_items * range_team.threads;  // The floats that a block reads at once.
constexpr int64_t most_range_blocks = 512;
constexpr int64_t ranges_bytes = most_range_blocks * 2 * 4;

// How a call comes by the bytes of x.
struct Staging {
  Varying<Program> before;
  DType x;  // As in QuantizedProduct.
  int zero_point_input = no_input;
  // The workspace has the staged bytes up to here, then the blocks' ranges, then the scale and the zero
  // point.
  Size ranges_offset = 0;
  std::vector<TensorType> found;  // Those two, where they are the call's further outputs instead.

  bool is_dynamic() const { return x == DType::f32; }
  DType byte() const { return is_dynamic() ? DType::u8 : x; }
};

int64_t staged_elements(const Quantized& quantized) {
  if (const std::optional<ChannelsLast>& order = quantized.reordered)
    return order->given.count * order->given.pixels * order->groups * order->padded_inputs;
  const Program& before = quantized.before;
  const bool is_given = quantized.product.x != DType::f32 && before.views.empty() &&
                        before.steps.size() == 1 && before.steps[0].function == Function::identity;
  return is_given ? 0 : product(before.shape);
}

Staging staging_of(const Varying<Quantized>& quantized) {
  return {.before = quantized.map(&Quantized::before),
          .x = quantized.product.x,
          .zero_point_input = quantized.product.inputs.x_zero_point,
          .ranges_offset = round_up(quantized.size_from(staged_elements), tensor_alignment)};
}

void write_x_parameters(SourceWriter& writer, const Staging& staging) {
  writer.flag("is_dynamic", staging.is_dynamic());
  writer.type("ByteOfX", device_type(staging.byte()));
  writer.number("x_zero_point_input", staging.zero_point_input);
  const auto write_address = [&](std::string_view name, DType dtype, int number) {
    const std::string address =
        staging.found.empty()
            ? fmt::format("static_cast<char*>(arguments.workspace) + {}",
                          writer.expression(staging.ranges_offset + ranges_bytes + int64_t{4} * number))
            : fmt::format("arguments.output[{}]", 1 + number);
    writer.code(
        fmt::format("DEVICE {0}* {1}(const Arguments& arguments) {{ return reinterpret_cast<{0}*>({2}); }}",
                    device_type(dtype), name, address));
  };
  write_address("found_scale", DType::f32, 0);
  write_address("found_zero_point", DType::u8, 1);
  writer.include("quantized/parameters");
}

Varying<Program> staged_bytes(const Staging& staging, int64_t elements, int64_t in_other_call) {
  Varying<Program> bytes = staging.before.map([&](const Program& call) {
    return Program{.shape = {elements},
                   .inputs = call.inputs,
                   .output = staging.byte(),
                   .further_outputs = staging.found};
  });
  if (bytes.other) bytes.other->shape = {in_other_call};
  return bytes;
}

SourceWriter staging_writer(const Platform& platform, const Staging& staging, const Varying<Program>& after) {
  SourceWriter writer(platform, after, std::max(product(staging.before.shape), staging.ranges_offset.now()));
  writer.program("Before", staging.before);
  write_x_parameters(writer, staging);
  return writer;
}

std::vector<Source> range_kernels(const Platform& platform, const Staging& staging) {
  std::vector<Source> kernels;
  Size count = elements_of(staging.before);
  for (bool is_found = !staging.is_dynamic(); !is_found;) {
    const Size blocks = kernels.empty() ? at_most(at_least(count / range_turn, 1), most_range_blocks) : 1;
    SourceWriter writer = staging_writer(platform, staging, staged_bytes(staging, 0, 0));
    writer.size("count", count);
    writer.size("ranges_start", staging.ranges_offset / 4);
    writer.flag("leaves_ranges", !blocks.is(1));
    writer.number("items", range_items);
    writer.flag("reads_ranges", !kernels.empty());
    range_team.write(writer, platform.traits);
    writer.include("quantized/range");
    kernels.push_back(
        std::move(writer).finish({blocks, range_team.threads, range_team.warps(platform.traits) * 2 * 4}));
    is_found = blocks.is(1);
    count = 2 * blocks;
  }
  return kernels;
}

Source map_bytes(const Platform& platform, const Staging& staging, const Varying<Program>& after,
                 const std::optional<Varying<ChannelsLast>>& order, MapKnobs knobs) {
  SourceWriter writer = staging_writer(platform, staging, after);
  writer.include("quantized/bytes");
  const Size padded_inputs = order ? order->size_from(&ChannelsLast::padded_inputs) : 0;
  if (order) {
    const Varying<ConvChannels> channels =
        order->map([](const ChannelsLast& call) { return call.given.channels; });
    const Size block = channels.size_from(&ConvChannels::block);
    const Size group_inputs =
        order->size_from([](const ChannelsLast& call) { return call.given.channels.count / call.groups; });
    writer.index("pixels", order->given.pixels);
    writer.index("groups", order->groups);
    writer.index("channel_run", std::gcd(block.factor(), group_inputs.factor()));
    writer.size("channel_block", block);
    writer.size("group_inputs", group_inputs);
    writer.size("padded_inputs", padded_inputs);
    writer.include("quantized/channels_last");
  } else {
    write_map_source(writer, "  return bytes_at<N>(arguments, at);\n");
  }
  return finish_map(std::move(writer), after, knobs, padded_inputs,
                    staging.found.empty() ? MapInto::workspace : MapInto::output);
}

}  // namespace

Size staging_bytes(const Varying<Quantized>& quantized) {
  const Staging staging = staging_of(quantized);
  return staging.ranges_offset + (staging.is_dynamic() ? ranges_bytes + tensor_alignment : 0);
}

void write_quantized_sums(SourceWriter& writer, const Varying<Quantized>& quantized,
                          bool needs_signed_bytes) {
  const QuantizedProduct& product = quantized.product;
  const QuantizedInputs& inputs = product.inputs;
  writer.number("w_input", inputs.w);
  writer.number("x_scale_input", inputs.x_scale);
  writer.number("w_scale_input", inputs.w_scale);
  writer.number("w_zero_point_input", inputs.w_zero_point);
  writer.number("y_scale_input", inputs.y_scale);
  writer.number("y_zero_point_input", inputs.y_zero_point);
  writer.number("bias_input", inputs.bias);
  writer.type("ByteOfW", device_type(product.w));
  writer.type("Bias", device_type(product.bias));
  writer.type("Result", device_type(product.y));
  writer.flag("zero_point_per_column", product.zero_point_per_column);
  writer.flag("is_staged", staged_elements(quantized) > 0);
  writer.flag("x_is_b", quantized.x_is_b);
  writer.flag("needs_signed_bytes", needs_signed_bytes);
  const auto along_channels = [&](bool differs) {
    return quantized.map([&](const Quantized& call) {
      const auto [count, block] = call.y.channels;
      return ViewShape{{call.y.count, count / block, call.y.pixels, block},
                       differs ? Shape{0, block, 0, 1} : Shape(4)};
    });
  };
  writer.layout("Channels", along_channels(true));
  writer.layout("Scales", along_channels(product.scale_per_column));
  write_x_parameters(writer, staging_of(quantized));
  writer.include("quantized/sums");
}

std::vector<Source> staging_kernels(const Platform& platform, const Varying<Quantized>& quantized) {
  const Staging staging = staging_of(quantized);
  std::vector<Source> kernels = range_kernels(platform, staging);
  const int64_t elements = staged_elements(quantized);
  if (elements == 0) return kernels;
  std::optional<Varying<ChannelsLast>> order;
  if (quantized.reordered) order.emplace(*quantized.reordered, quantized.other_or_now().reordered);
  const Varying<Program> bytes = staged_bytes(staging, elements, staged_elements(quantized.other_or_now()));
  kernels.push_back(map_bytes(platform, staging, bytes, order, {}));
  return kernels;
}

Launches dynamic_quantize(const Platform& platform, const Varying<Fusion>& fusion, MapKnobs knobs) {
  const Staging staging{
      .before = fusion.map(&Fusion::before), .x = DType::f32, .found = fusion.after.further_outputs};
  Launches launches{.kernels = range_kernels(platform, staging), .workspace_bytes = ranges_bytes};
  launches.kernels.push_back(map_bytes(platform, staging, fusion.map(&Fusion::after), std::nullopt, knobs));
  return launches;
}

}  // namespace temper::gpu::inline codegen

#include <algorithm>

#include "kernels/cpu/quantized/byte_conv.h"
#include "kernels/cpu/quantized/byte_depthwise.h"
#include "schedules/quantized/cpu_common.h"

namespace temper::inline schedules {
namespace {

TiledSizes byte_conv_sizes(const Workload& workload) {
  const ConvShape shape = quantized_conv_shape(workload.anchor());
  const int64_t pixels = shape.input_pixels() / std::max<int64_t>(shape.output_pixels(), 1);
  const PoolAxis& height = shape.axes[1];
  const int64_t shared_rows = (cpu::reach_of(height, 1) - 1) / height.stride;
  return {shape.batch,
          shape.output_pixels(),
          shape.groups,
          shape.group_outputs(),
          shape.taps() * shape.group_inputs(),
          shape.x.count * std::clamp<int64_t>(pixels, 1, shape.taps()),
          (shape.x.are_last() ? 4 : 12) * std::min(shared_rows, height.output) * shape.axes[2].output};
}

const Knob& byte_band_knob() {
  static const Knob knob{"mc", {0, 64, 128, 256, 512, 1024, 2048}, "output pixels in a block; 0 for all"};
  return knob;
}

}  // namespace

Implementation byte_conv(const KernelProvider& provider) {
  Implementation implementation = tiled_bytes(provider, byte_conv_sizes);
  implementation.prepare = [=](const Workload& w, const Target& target, const Knobs& knobs,
                               Constants& constants) {
    return byte_plan<cpu::ByWeights<cpu::ByteConv>>(
        byte_product_of(w, quantized_product(w), knobs), quantized_conv_shape(w.anchor()),
        tile_knobs_of(knobs, byte_conv_sizes(w), provider, target), provider.extension,
        provider.microkernels(target), constants);
  };
  return implementation;
}

Obstacle is_small_depthwise(const Workload& workload, const Target& /*target*/) {
  const ConvShape shape = quantized_conv_shape(workload.anchor());
  if (shape.groups == 1 || shape.group_inputs() != 1 || shape.group_outputs() != 1)
    return "needs a group for each channel";
  if (shape.axes[0].kernel * shape.axes[1].kernel > cpu::max_byte_window_rows ||
      cpu::reach_of(shape.axes[2], cpu::max_depthwise_byte_pixels) > cpu::max_byte_window_width)
    return "needs a smaller window";
  return std::nullopt;
}

Implementation byte_depthwise(const KernelProvider& provider) {
  // The panels pass over a band one after another, so its input should stay in cache.
  const auto default_knobs = [=](const Workload& workload, const Target& target) {
    const ConvShape shape = quantized_conv_shape(workload.anchor());
    const int64_t pixels = std::max<int64_t>((int64_t{1} << 16) / shape.y.count, 128);
    Knobs knobs = shared_defaults(
        workload, target, byte_flops_a_ns(provider, target) / 8,
        {{"mc", pixels >= shape.output_pixels() ? 0 : value_at_most(byte_band_knob(), pixels)}});
    knobs.set("tasks", std::min<int64_t>(knobs.integer("tasks"), 2));
    return knobs;
  };
  return {
      .name = provider.name,
      .summary = "a filter in each lane, with several rows of a window in each word",
      .space = [](const Workload&, const Target& target) { return shared_space(target, {byte_band_knob()}); },
      .default_knobs = default_knobs,
      .prepare =
          [=](const Workload& w, const Target& target, const Knobs& knobs, Constants& constants) {
            return byte_plan<cpu::ByteDepthwiseConv>(
                byte_product_of(w, quantized_product(w), knobs), quantized_conv_shape(w.anchor()),
                knobs.integer("mc"), provider.extension, provider.microkernels(target), constants);
          }};
}

}  // namespace temper::inline schedules

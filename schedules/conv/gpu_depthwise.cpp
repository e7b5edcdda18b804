#include <cmath>

#include "schedules/conv/gpu.h"
#include "schedules/gpu/model.h"
#include "schedules/gpu/schedule.h"

namespace temper::inline schedules {
namespace {

// A row of inputs is held in registers, and the loops over a thread's outputs are unrolled.
constexpr int64_t most_gpu_depthwise_row = 64;
constexpr int64_t most_gpu_depthwise_products = 2048;
constexpr int64_t most_gpu_depthwise_taps = 1024;  // They are added in one chain.

gpu::DepthwiseKnobs gpu_depthwise_knobs(const Point& p) { return {p[0], p[1], p[2], p[3]}; }

double gpu_depthwise_cycles(const gpu::Traits& traits, const gpu::Conv& conv, double bytes,
                            const gpu::DepthwiseKnobs& knobs) {
  const ConvShape& shape = conv.shape;
  const auto& [depth, height, width] = shape.axes;
  if (knobs.rows >= 2 * height.output || knobs.columns >= 2 * width.output) return HUGE_VAL;
  const int64_t row = gpu::depthwise_inputs(width, knobs.columns);
  const int64_t inputs = gpu::depthwise_inputs(height, knobs.rows) * row;
  const int64_t element = size_of(conv.x_dtype);
  const int64_t access = knobs.channels * element;
  // In NCHW, neighbouring threads read a strip apart. L1 gives a warp 128 bytes in the time of 4
  // instructions.
  const int64_t apart = shape.x.block == 1 ? std::min<int64_t>(knobs.columns * width.stride, 32) : 1;
  const int64_t load = 4 + access * apart + (element < 4 ? knobs.channels : 0);
  const int64_t taps = height.kernel * width.kernel;
  const int64_t held = (row + std::min(knobs.rows, height.kernel) * width.kernel) * knobs.channels;
  const int64_t instructions = depth.kernel * (inputs * load + taps * (1 + access + knobs.sums())) +
                               knobs.rows * knobs.columns * (4 + load);
  const int64_t blocks = knobs.blocks(shape);
  return gpu_model::cycles(
      traits,
      gpu_model::Streaming{.blocks = {blocks, knobs.threads, 32 + knobs.sums() + held * 3 / 2},
                           .bytes = bytes,
                           .bytes_in_flight = bytes / static_cast<double>(std::max<int64_t>(blocks, 1) *
                                                                          knobs.threads * depth.kernel),
                           .waits = static_cast<double>(depth.kernel),
                           .instructions = static_cast<double>(40 + instructions),
                           .run_bytes = 32 * static_cast<double>(access) / static_cast<double>(apart)});
}

Space gpu_depthwise_space(const Workload& workload, const gpu::Conv& conv, const gpu::Traits& traits) {
  const auto is_small = [height = conv.shape.axes[1], width = conv.shape.axes[2]](const Point& p) {
    const gpu::DepthwiseKnobs knobs = gpu_depthwise_knobs(p);
    const int64_t row = gpu::depthwise_inputs(width, knobs.columns) * knobs.channels;
    if (knobs.sums() > 64 || row > most_gpu_depthwise_row) return false;
    return knobs.rows == 1 || (gpu::depthwise_inputs(height, knobs.rows) <= most_gpu_depthwise_row &&
                               height.kernel * width.kernel * knobs.sums() <= most_gpu_depthwise_products);
  };
  return {
      .knobs = {block_threads(256), powers_of_two("rows", 1, 8, "output rows to a thread"),
                powers_of_two("columns", 1, 8, "output columns to a thread"),
                powers_of_two("channels", 1, gpu::depthwise_channels(conv), "channels to a thread")},
      .constraints = {{fmt::format("a thread has at most 64 sums and {0} inputs in a row, and with several "
                                   "rows of outputs, {0} rows of inputs and {1} products in a plane",
                                   most_gpu_depthwise_row, most_gpu_depthwise_products),
                       is_small}},
      .cost = [=, bytes = workload.cost().bytes](const Point& p) {
        return gpu_depthwise_cycles(traits, conv, bytes, gpu_depthwise_knobs(p));
      }};
}

}  // namespace

Implementation gpu_depthwise(ConvOf conv_of) {
  return implement_on_gpu({.name = "depthwise",
                           .summary = "a tile of outputs to a thread, which reads each input under them once",
                           .space =
                               [=](const Workload& workload, const gpu::Traits& traits) {
                                 return gpu_depthwise_space(workload, conv_of(workload), traits);
                               },
                           .launches =
                               [=](const Workload& workload, const gpu::Platform& platform, const Point& p) {
                                 return gpu::depthwise_conv(platform, varying(workload, conv_of),
                                                            gpu_depthwise_knobs(p));
                               }});
}

Obstacle suits_gpu_depthwise(const Workload& workload, const Target& /*target*/) {
  const ConvShape shape = conv_shape(workload.anchor());
  if (shape.transposed || shape.group_inputs() != 1)
    return "needs a conv with one input channel in each group";
  if (shape.axes[2].kernel <= most_gpu_depthwise_row && shape.taps() <= most_gpu_depthwise_taps)
    return std::nullopt;
  return fmt::format("needs a window at most {} wide, with at most {} taps", most_gpu_depthwise_row,
                     most_gpu_depthwise_taps);
}

}  // namespace temper::inline schedules

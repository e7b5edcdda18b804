// cuDNN, as an extern and as a peer.
//
// The extern lets it add the bias and a residual. It leaves activations to a second kernel, since most of
// cuDNN's engines don't promise to keep a NaN. The peer is cuDNN as its users call it for speed: one call
// with the activation too, and Winograd's and Fourier's algorithms allowed.
#include <algorithm>
#include <cmath>

#include "core/arithmetic.h"
#include "kernels/extern/bound_to_device.h"
#include "kernels/extern/cudnn/conv.h"
#include "kernels/extern/cudnn/descriptor.h"
#include "kernels/gpu/injective/map.h"
#include "schedules/conv/gpu.h"
#include "schedules/gpu/rearranged.h"
#include "schedules/gpu/schedule.h"
#include "schedules/matmul/matmul.h"
#include "schedules/ops/fusion.h"
#include "schedules/peers/peers.h"

namespace temper::inline schedules {
namespace {

// A workload, divided between cuDNN and a kernel after it.
struct CudnnShare {
  cudnn::Conv conv;
  size_t addend = 0;  // An input of the call.
  Program rest;

  bool is_whole() const { return rest.steps.empty() && rest.output == conv.dtype; }
};

std::optional<size_t> residual_of(const Step& step, const Program& after, DType dtype) {
  if (step.function != Function::add || std::ranges::count(step.arguments, running_value) != 1)
    return std::nullopt;
  const int input = std::ranges::max(step.arguments);
  const TensorType& type = after.inputs[input];
  if (type.dtype != dtype || after.views.contains(input) || type.shape != after.shape) return std::nullopt;
  return input;
}

CudnnShare cudnn_share_of(const Workload& workload, bool is_peer) {
  const gpu::Conv given = gpu_conv_of(workload);
  CudnnShare share{.conv = {.shape = given.shape, .dtype = given.x_dtype, .allows_transforms = is_peer},
                   .rest = given.after};
  cudnn::Conv& conv = share.conv;
  std::vector<Step>& steps = share.rest.steps;
  conv.shape.has_bias =
      conv.shape.has_bias && !conv.shape.transposed && given.after.inputs[2].dtype == conv.dtype;
  if (!conv.shape.has_bias) return share;
  steps.erase(steps.begin());
  if (const auto residual =
          steps.empty() ? std::nullopt : residual_of(steps.front(), given.after, conv.dtype)) {
    conv.has_addend = true;
    share.addend = *residual;
    steps.erase(steps.begin());
  }
  if (!is_peer || steps.size() != 1) return share;
  const Step& last = steps.front();
  if (last.function == Function::relu) conv.clip = {0, HUGE_VAL};
  if (last.function == Function::clip && last.alpha == 0 && last.beta > 0) conv.clip = {0, last.beta};
  if (conv.clip) steps.clear();
  return share;
}

// cuDNN rounds its result to the inputs' dtype. Only these steps give the same whether that comes before them
// or after.
bool can_finish(const CudnnShare& share) {
  const auto only_picks = [](const Step& step) {
    return step.function == Function::relu || step.function == Function::clip;
  };
  return share.conv.dtype == DType::f32 ||
         (share.rest.output == share.conv.dtype && std::ranges::all_of(share.rest.steps, only_picks));
}

Plan prepare_cudnn(const Workload& workload, const CudnnShare& share, const Target& target, int64_t algorithm,
                   Constants& constants) {
  const gpu::Gpu& gpu = *target.gpu;
  const cudnn::Conv& conv = share.conv;
  Plan finish;
  if (!share.is_whole()) {
    const auto rest_of = [&](const Workload& call) {
      return cudnn_share_of(call, conv.allows_transforms).rest;
    };
    finish = load_plan(gpu, {{gpu::map_workspace({gpu.traits(), gpu.traits().can_overlap()}, conv.dtype,
                                                 varying(workload, rest_of))}});
    finish.workspace_bytes =
        round_up(size_of(conv.dtype) * workload.output().elements(), workspace_alignment);
  }
  if (!gpu.parts().make_driver) return finish;

  Plan plan;
  const auto convolve = gpu::bound_to_device<cudnn::ConvCall>(gpu.driver(), [&] {
    cudnn::PreparedConv prepared = cudnn::prepare_conv(conv, algorithm);
    plan.workspace_bytes = finish.workspace_bytes + prepared.workspace_bytes;
    return std::move(prepared.call);
  });
  plan.call = [convolve, finish, has_bias = conv.shape.has_bias, addend = share.addend](const Call& call) {
    convolve({.x = call.inputs[0],
              .w = call.inputs[1],
              .bias = has_bias ? call.inputs[2] : nullptr,
              .addend = call.inputs[addend],
              .y = finish.call ? call.workspace : call.outputs.front(),
              .workspace = static_cast<std::byte*>(call.workspace) + finish.workspace_bytes,
              .stream = call.stream});
    if (finish.call) finish.call(call);
  };
  if (!cudnn::takes_weights_channels_last(conv.shape)) return plan;
  const Shape& w = workload.anchor().inputs[1].shape;
  const int64_t taps = conv.shape.taps();
  const auto in_each_call = varying(workload, [&](const Workload& /*call*/) {
    return gpu::Rearrangement{
        1, conv.dtype, {.output = {w[0], taps, w[1]}, .strides = {w[1] * taps, 1, taps}}};
  });
  return with_rearranged_inputs(std::move(plan), {&in_each_call, 1}, workload, target, constants);
}

Obstacle obstacle_to_cudnn(const Workload& workload, const Target& target, const CudnnShare& share) {
  const ConvShape& shape = share.conv.shape;
  const Stage& anchor = workload.anchor();
  if (anchor.inputs[1].dtype != share.conv.dtype) return "needs x and w of one dtype";
  for (const ConvChannels& channels : {shape.x, shape.y}) {
    if (channels.block != 1 && !channels.are_last()) return "needs NCHW or NHWC";
  }
  for (const int64_t count :
       {anchor.inputs[0].elements(), anchor.inputs[1].elements(), anchor.output().elements()}) {
    if (count == 0 || count > INT32_MAX)
      return "needs tensors that are neither empty nor past 32-bit offsets";
  }
  if (!cudnn::can_express(shape)) return "needs output_padding to be less than the stride";
  if (!can_finish(share))
    return "rounds to 16 bits, after which only relu or clip may follow; before that, only a conv can add a "
           "bias and a residual of that dtype";
  if (target.gpu->parts().is_emulated) return "needs a real GPU";
  if (!target.gpu->parts().make_driver) return std::nullopt;  // Only the kernel after it is compiled.
  return is_installed(cudnn::library());
}

Knob cudnn_algorithms() {
  Knob knob{.name = "algorithm", .help = "its place among those that the library offers; 0 is the default"};
  for (int64_t i = 0; i < cudnn::conv_algorithms; ++i) knob.values.emplace_back(i);
  return knob;
}

}  // namespace

Implementation cudnn_conv() {
  return {.name = "cudnn",
          .summary = "cuDNN's graph API, which adds the bias and a residual too",
          .devices = {DeviceKind::cuda},
          .is_extern = true,
          .library = [] { return cudnn::library().file_name(); },
          .space = [](const Workload&, const Target&) { return Space{.knobs = {cudnn_algorithms()}}; },
          .default_knobs = [](const Workload&, const Target&) { return Knobs{{"algorithm", 0}}; },
          .prepare =
              [](const Workload& workload, const Target& target, const Knobs& knobs, Constants& constants) {
                return prepare_cudnn(workload, cudnn_share_of(workload, false), target,
                                     knobs.integer("algorithm"), constants);
              }};
}

Obstacle suits_cudnn(const Workload& workload, const Target& target) {
  return obstacle_to_cudnn(workload, target, cudnn_share_of(workload, false));
}

void add_cudnn_peer(PeerList& list) {
  const Workload& workload = list.workload;
  const Target& target = list.target;
  if (target.device != DeviceKind::cuda || split_into_passes(workload).size() != 1) return;
  const CudnnShare share = cudnn_share_of(workload, true);
  if (obstacle_to_cudnn(workload, target, share)) return;
  std::vector<Knobs> settings(cudnn::conv_algorithms);
  for (int64_t i = 0; i < cudnn::conv_algorithms; ++i) settings[i].set("algorithm", i);
  list.peers.push_back({"cudnn:conv", Role::library, settings,
                        [&workload, &target, share](const Knobs& knobs, Constants& constants) {
                          return prepare_cudnn(workload, share, target, knobs.integer("algorithm"),
                                               constants);
                        }});
}

}  // namespace temper::inline schedules

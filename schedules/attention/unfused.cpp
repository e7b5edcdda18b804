// Attention as the chain that it stands for: a product, a softmax and a product, with the scores in the
// workspace. Each of the three runs as it would with no table and no externs.
#include <algorithm>
#include <array>
#include <cmath>

#include "kernels/cpu/attention/fused.h"
#include "schedules/attention/attention.h"
#include "schedules/builtin.h"
#include "schedules/cpu/common.h"
#include "schedules/dispatch/prepare.h"
#include "schedules/dispatch/select.h"
#include "schedules/ops/notation.h"

namespace temper::inline schedules {
namespace {

// A schedule is not told which registry it is in, and needs only temper's own kernels.
const Registry& own_kernels() {
  static const auto registry = [] {
    auto made = std::make_unique<Registry>();
    add_builtins(*made);
    return made;
  }();
  return *registry;
}

// Grouped heads get an axis of their own, along which K and V are broadcast.
TensorType with_group_axis(TensorType type, const AttentionSizes& sizes) {
  if (sizes.heads == sizes.kv_heads) return type;
  type.shape.insert(type.shape.begin(), 4 - type.shape.size(), 1);
  const int64_t group = type.shape[1] == sizes.heads ? sizes.group() : 1;
  if (type.shape[1] == sizes.heads) type.shape[1] = sizes.kv_heads;
  type.shape.insert(type.shape.begin() + 2, group);
  if (!type.strides.empty())
    type.strides.insert(type.strides.begin() + 1, type.strides[1] * std::max<int64_t>(group, 1));
  return type;
}

// Its inputs are q, k, the mask if there is one, and v.
Plan prepare_attention_chain(const Stage& stage, const std::optional<TensorType>& mask, bool nan_to_zero,
                             const Target& target) {
  const AttentionShape shape = attention_shape(stage);
  const auto text = [&](const TensorType& type) {
    return with_group_axis(type, shape.sizes).stored().text();
  };
  const auto strides = [&](size_t input, std::string_view name) {
    const Shape own = with_group_axis(stage.inputs[input], shape.sizes).strides;
    return own.empty() ? std::string() : fmt::format(" {}_strides={}", name, value_text(own));
  };
  const Registry& registry = own_kernels();
  const Workload chain = parse_workload(
      registry.ops(),
      fmt::format("batch_matmul {} {} alpha={}{}{}{} then softmax{} then batch_matmul {} transpose_b=false{}",
                  text(stage.inputs[0]), text(stage.inputs[1]), shape.scoring.scale, strides(0, "a"),
                  strides(1, "b"), mask ? " then add " + text(*mask) : "",
                  nan_to_zero ? " then nan_to_zero" : "", text(stage.inputs[2]), strides(2, "b")));
  const std::vector<const void*> no_constants(chain.inputs().size());
  Constants constants(no_constants);
  return prepare(registry, chain, target, untuned_choice(registry, chain, target), constants);
}

// Causality is spelt as a mask, which lets through a NaN among the keys that it hides. So a result that is
// not finite is computed again, by the fused kernel.
Plan prepare_causal_chain(const Stage& stage, const Target& target) {
  const AttentionShape shape = attention_shape(stage);
  const int64_t keys = shape.sizes.keys;
  const auto mask = std::make_shared<std::vector<float>>(shape.sizes.queries * keys, -HUGE_VALF);
  for (int64_t query = 0; query < shape.sizes.queries; ++query) {
    const auto [begin, end] = shape.keys_seen(query, keys);
    std::fill_n(mask->begin() + query * keys + begin, end - begin, 0.0F);
  }
  const Plan chain = prepare_attention_chain(stage, TensorType{{shape.sizes.queries, keys}}, false, target);
  const cpu::Microkernels& microkernels = own_microkernels(target);
  const cpu::FusedAttention fused(shape, {.vectors = 2, .keys = 96}, microkernels);
  return {.workspace_bytes = std::max(chain.workspace_bytes, fused.workspace_bytes()),
          .call = [chain, mask, fused, count = stage.output().elements(),
                   largest = microkernels.of<cpu::AttentionMicrokernels>().largest](const Call& call) {
            const std::array<const void*, 4> inputs{call.inputs[0], call.inputs[1], mask->data(),
                                                    call.inputs[2]};
            chain.call({.inputs = inputs, .outputs = call.outputs, .workspace = call.workspace});
            if (!std::isfinite(largest(static_cast<const float*>(call.outputs[0]), 0, 1, count)))
              fused(tensors_of(call));
          }};
}

Plan prepare_unfused_attention(const Workload& workload, const Target& target, const Knobs& /*knobs*/,
                               Constants& /*constants*/) {
  const Stage& stage = workload.anchor();
  const AttentionShape shape = attention_shape(stage);
  if (shape.visibility.is_causal) return prepare_causal_chain(stage, target);
  Plan plan = prepare_attention_chain(stage, shape.mask ? std::optional(stage.inputs[3]) : std::nullopt,
                                      shape.scoring.nan_to_zero, target);
  plan.call = [run = std::move(plan.call)](Call call) {
    const std::array inputs{call.inputs[0], call.inputs[1], call.inputs.back(), call.inputs[2]};
    call.inputs = std::span(inputs).first(call.inputs.size());
    run(call);
  };
  return plan;
}

}  // namespace

Obstacle suits_unfused_attention(const Workload& workload, const Target& target) {
  const Stage& stage = workload.anchor();
  const AttentionShape shape = attention_shape(stage);
  if (std::ranges::any_of(stage.inputs, [](const TensorType& input) { return input.dtype != DType::f32; }))
    return "needs inputs of f32";
  if (shape.scoring.softcap != 0 || stage.attributes.integer("transpose_y") == 1)
    return "needs no softcap or transpose_y";
  if (shape.visibility.is_causal && (target.gpu || shape.mask))
    return "needs a CPU and no mask, for is_causal";
  const AttentionSizes& sizes = shape.sizes;
  const double scores =
      static_cast<double>(sizes.batch * sizes.heads * sizes.queries) * static_cast<double>(sizes.keys);
  if (!target.gpu && scores * float_bytes > 0x1p30) return "needs scores of at most 1 GiB";
  return std::nullopt;
}

Implementation unfused_attention() {
  return {.name = "gpu.unfused",
          .summary = "a product, a softmax and a product, each at its default knobs",
          .devices = {DeviceKind::cuda, DeviceKind::rocm},
          .space = [](const Workload&, const Target&) { return Space(); },
          .default_knobs = [](const Workload&, const Target&) { return Knobs(); },
          .prepare = prepare_unfused_attention};
}

Implementation unfused_cpu_attention() {
  Implementation unfused = unfused_attention();
  unfused.name = "x86.unfused";
  unfused.devices = {DeviceKind::cpu};
  return unfused;
}

}  // namespace temper::inline schedules

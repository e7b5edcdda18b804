// Attention as the chain that it stands for: a product, a softmax and a product, with the scores in the
// workspace. Each of the three runs as it would with no table and no externs.
#include <algorithm>
#include <array>

#include "schedules/attention/attention.h"
#include "schedules/builtin.h"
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

// Its inputs are q, k, the mask if there is one, and v.
std::string attention_as_chain(const Stage& stage) {
  const AttentionShape shape = attention_shape(stage);
  const auto type = [&](size_t input) { return stage.inputs[input].stored().text(); };
  const auto strides = [&](size_t input, std::string_view name) {
    const Shape& own = stage.inputs[input].strides;
    return own.empty() ? std::string() : fmt::format(" {}_strides={}", name, value_text(own));
  };
  return fmt::format(
      "batch_matmul {} {} alpha={}{}{}{} then softmax{} then batch_matmul {} transpose_b=false{}", type(0),
      type(1), shape.scoring.scale, strides(0, "a"), strides(1, "b"),
      shape.mask ? " then add " + type(3) : "", shape.scoring.nan_to_zero ? " then nan_to_zero" : "", type(2),
      strides(2, "b"));
}

Plan prepare_unfused_attention(const Workload& workload, const Target& target, const Knobs& /*knobs*/,
                               Constants& /*constants*/) {
  const Registry& registry = own_kernels();
  const Workload chain = parse_workload(registry.ops(), attention_as_chain(workload.anchor()));
  const std::vector<const void*> no_constants(chain.inputs().size());
  Constants constants(no_constants);
  Plan plan = prepare(registry, chain, target, untuned_choice(registry, chain, target), constants);
  plan.call = [run = std::move(plan.call)](Call call) {
    const std::array inputs{call.inputs[0], call.inputs[1], call.inputs.back(), call.inputs[2]};
    call.inputs = std::span(inputs).first(call.inputs.size());
    run(call);
  };
  return plan;
}

}  // namespace

Obstacle suits_unfused_attention(const Workload& workload, const Target& /*target*/) {
  const Stage& stage = workload.anchor();
  const AttentionShape shape = attention_shape(stage);
  if (std::ranges::any_of(stage.inputs, [](const TensorType& input) { return input.dtype != DType::f32; }))
    return "needs inputs of f32";
  if (shape.sizes.heads != shape.sizes.kv_heads) return "needs as many heads in k as in q";
  if (shape.visibility.is_causal || shape.scoring.softcap != 0 ||
      stage.attributes.integer("transpose_y") == 1)
    return "needs no is_causal, softcap or transpose_y";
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

}  // namespace temper::inline schedules

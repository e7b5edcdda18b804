#include <algorithm>

#include "core/tensor/element.h"
#include "kernels/cpu/matmul/scalar_popcount.h"
#include "schedules/cpu/common.h"
#include "schedules/dispatch/alternatives.h"
#include "schedules/dispatch/prepare.h"
#include "schedules/matmul/matmul.h"
#include "schedules/ops/schema_parts.h"
#include "schedules/peers/peers.h"

namespace temper::inline schedules {
namespace {

bool has_narrow_weights(const Workload& workload) {
  const Stage& stage = workload.stages.front();
  return workload.stages.size() == 1 && has_constant_weights(stage) && stage.inputs[0].dtype == DType::f32 &&
         stage.inputs[1].dtype != DType::f32 && stage.inputs[1].strides.empty() &&
         stage.attributes.flag("transpose_b");
}

// The scale of i8 weights goes into them.
Workload with_f32_weights(Workload workload) {
  std::vector<TensorType>& inputs = workload.stages.front().inputs;
  if (std::exchange(inputs[1].dtype, DType::f32) == DType::i8) inputs.erase(inputs.begin() + 2);
  return workload;
}

Plan prepare_f32(const Workload& narrow, const Alternative& alternative, const Target& target,
                 Constants& constants) {
  const std::vector<TensorType> types = narrow.inputs();
  const bool is_scaled = types[1].dtype == DType::i8;
  const int64_t depth = types[1].shape[1];
  const auto weights =
      constants.packed({1}, "as f32", types[1].elements() * float_bytes, [&](std::byte* bytes) {
        auto* const to = reinterpret_cast<float*>(bytes);
        own_microkernels(target).chain->widen(types[1].dtype, constants.inputs()[1], types[1].elements(), to);
        for (int64_t row = 0; is_scaled && row < types[1].shape[0]; ++row) {
          const auto scale = static_cast<float>(read_element(constants.inputs()[2], types[2].dtype, row));
          for (float& weight : std::span(to + row * depth, depth)) weight *= scale;
        }
      });
  const auto inputs_for = [weights](std::span<const void* const> given) {
    return std::array<const void*, 3>{given.front(), weights->data(), given.back()};
  };
  Constants own = constants.sharing_with(std::array<const void*, 3>{nullptr, weights->data(), nullptr});
  const Plan plan =
      alternative.implementation->prepare(with_f32_weights(narrow), target, alternative.default_knobs, own);
  return {plan.workspace_bytes, [plan, inputs_for](const Call& call) {
            plan.call({inputs_for(call.inputs), call.outputs, call.workspace});
          }};
}

Peer f32_peer(const Registry& registry, const Workload& workload, const Target& target) {
  std::vector<Alternative> alternatives =
      find_alternatives(registry, with_f32_weights(workload), target, {.no_extern = true});
  std::erase_if(alternatives,
                [](const Alternative& alternative) { return alternative.obstacle.has_value(); });
  std::vector<Knobs> shots;
  shots.reserve(alternatives.size());
  for (const Alternative& alternative : alternatives) shots.push_back({{"impl", alternative.name()}});
  return {"temper:f32", Role::baseline, shots, [&, alternatives](const Knobs& knobs, Constants& constants) {
            return prepare_f32(workload,
                               *std::ranges::find(alternatives, knobs.word("impl"), &Alternative::name),
                               target, constants);
          }};
}

}  // namespace

void add_baselines(Peers& peers, const Registry& registry, const Workload& workload, const Target& target) {
  if (workload.stages.size() > split_into_passes(workload).size()) {
    peers.push_back({"temper:apart", Role::baseline, {{}}, [&](const Knobs&, Constants& constants) {
                       Constants weights = constants.only(constant_inputs(workload));
                       return prepare_apart(registry, workload, target, weights);
                     }});
  } else if (has_narrow_weights(workload)) {
    peers.push_back(f32_peer(registry, workload, target));
  } else if (workload.stages.size() == 1 && workload.anchor().op->name == "binary_dense") {
    peers.push_back(
        {"scalar:popcnt", Role::baseline, on_one_and_all(target), [&](const Knobs& knobs, Constants&) {
           return plan_of(
               cpu::ScalarPopcount{matmul_shape(workload.anchor()), {knobs.integer(threads_knob)}});
         }});
  }
}

}  // namespace temper::inline schedules

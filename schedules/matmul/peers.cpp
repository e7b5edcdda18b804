// What matrix products are compared with on a CPU: oneDNN, a CBLAS, and as baselines, the same product with
// f32 weights, or with scalar popcounts.
#include <algorithm>

#include "core/tensor/element.h"
#include "kernels/cpu/matmul/scalar_popcount.h"
#include "schedules/cpu/common.h"
#include "schedules/dispatch/alternatives.h"
#include "schedules/matmul/matmul.h"
#include "schedules/matmul/onednn.h"
#include "schedules/ops/schema_parts.h"

namespace temper::inline schedules {
namespace {

bool has_narrow_weights(const Workload& workload) {
  const Stage& stage = workload.stages.front();
  return workload.stages.size() == 1 && has_constant_weights(stage) && stage.inputs[0].dtype == DType::f32 &&
         stage.inputs[1].dtype != DType::f32 && stage.inputs[1].strides.empty() &&
         stage.attributes.flag("transpose_b");
}

// The scales of quantised weights go into them.
Workload with_f32_weights(Workload workload) {
  std::vector<TensorType>& inputs = workload.stages.front().inputs;
  if (inputs[1].quantization) inputs.erase(inputs.begin() + 2);
  inputs[1] = {inputs[1].shape};
  return workload;
}

Plan prepare_f32(const Workload& narrow, const Alternative& alternative, const Target& target,
                 Constants& constants) {
  const std::vector<TensorType>& types = narrow.anchor().inputs;
  const std::optional<Quantization>& quantization = types[1].quantization;
  const int64_t depth = types[1].shape[1];
  const auto weights =
      constants.packed({1}, "as f32", types[1].elements() * float_bytes, [&](std::byte* bytes) {
        auto* const to = reinterpret_cast<float*>(bytes);
        own_microkernels(target).chain->widen(types[1].dtype, constants.inputs()[1], types[1].elements(), to);
        for (int64_t row = 0; quantization && row < types[1].shape[0]; ++row) {
          const int64_t index = quantization->block[0] == 0 ? 0 : row;
          const auto scale = static_cast<float>(read_element(constants.inputs()[2], types[2].dtype, index));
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
  std::vector<Knobs> settings;
  settings.reserve(alternatives.size());
  for (const Alternative& alternative : alternatives) settings.push_back({{"impl", alternative.name()}});
  return {
      "temper:f32", Role::baseline, settings, [&, alternatives](const Knobs& knobs, Constants& constants) {
        return prepare_f32(workload, *std::ranges::find(alternatives, knobs.word("impl"), &Alternative::name),
                           target, constants);
      }};
}

void add_onednn_products(PeerList& list) {
  if (!OnednnTail::exists(fusion_of(list.workload).after, 0)) return;
  for (const std::string& kind : onednn_product_kinds(list.workload)) {
    for (const onednn::Library* library : onednn::libraries()) {
      if (is_bf16_product(list.workload) && !library->uses_bf16()) continue;
      list.peers.push_back(onednn_peer(
          list, *library, kind, {{}},
          [kind, &workload = list.workload](onednn::Sequence sequence, const Knobs&, Constants& constants) {
            return prepare_onednn_product(workload, kind, std::move(sequence), constants);
          }));
    }
  }
}

Plan whole_product(const Stage& stage, int threads) {
  const MatmulShape s = matmul_shape(stage);
  const auto call = [s, threads, bias = plain_bias(stage)](const Call& given) {
    auto* y = static_cast<float*>(given.outputs.front());
    for (int64_t matrix = 0; matrix < product(s.batch); ++matrix, y += s.m * s.n) {
      const auto operand = [&](size_t input, const MatmulOperand& layout) {
        return cpu::StridedMatrix{
            static_cast<const float*>(given.inputs[input]) + offset_of(matrix, s.batch, layout.batch_strides),
            layout.line_stride, layout.depth_stride};
      };
      for (int64_t row = 0; bias && row < s.m; ++row)
        std::copy_n(static_cast<const float*>(given.inputs[*bias]), s.n, y + row * s.n);
      blas::cblas_product({.a = operand(0, s.a),
                           .b = operand(1, s.b),
                           .y = y,
                           .y_stride = s.n,
                           .rows = s.m,
                           .columns = s.n,
                           .depth = s.k,
                           .accumulate = bias.has_value()},
                          threads);
    }
  };
  return {.call = call};
}

}  // namespace

void add_matmul_peers(PeerList& list) {
  const Stage& stage = list.workload.anchor();
  if (list.target.gpu) return add_cublaslt_peer(list);
  if (list.suits_cpu_libraries || is_bf16_product(list.workload)) add_onednn_products(list);
  if (suits_cblas(list))
    add_cblas_peer(list, matmul_shape(stage).m == 1 ? "sgemv" : "sgemm",
                   [&stage](int threads) { return whole_product(stage, threads); });
  if (has_narrow_weights(list.workload))
    list.peers.push_back(f32_peer(list.registry, list.workload, list.target));
}

void add_binary_dense_peers(PeerList& list) {
  if (list.target.gpu || list.workload.stages.size() > 1) return;
  list.peers.push_back({"scalar:popcnt", Role::baseline, on_one_and_all(list.target),
                        [shape = matmul_shape(list.workload.anchor())](const Knobs& knobs, Constants&) {
                          return plan_of(cpu::ScalarPopcount{shape, {knobs.integer(threads_knob)}});
                        }});
}

}  // namespace temper::inline schedules

#include "graph/rewrite/attention_matching.h"

#include <cmath>

#include "core/error.h"
#include "schedules/ops/schema_parts.h"

namespace temper::graph {
namespace {

// The fused kernel packs K and V, which fewer queries don't pay for.
constexpr int64_t least_fused_queries = 16;

bool is_plain_product(const Stage& stage, bool transposes_b) {
  return stage.op->name == "batch_matmul" && stage.inputs.size() == 2 &&
         !stage.attributes.flag("transpose_a") && stage.attributes.flag("transpose_b") == transposes_b;
}

// Some exporters join the batch and the heads into one axis.
TensorType with_four_axes(TensorType type) {
  while (type.shape.size() < 4) {
    if (!type.strides.empty()) type.strides.insert(type.strides.begin(), type.strides[0] * type.shape[0]);
    type.shape.insert(type.shape.begin(), 1);
  }
  return type;
}

}  // namespace

// The call of `op` whose result is that input, and is read by nothing else. The two need only agree on the
// rows, since a Softmax before opset 13 sees a matrix.
const OpCall* AttentionMatcher::step_back(const OpCall& reader, size_t input, std::string_view op,
                                          Parts& parts) const {
  const auto producer = producers_.find(reader.inputs[input]->storage());
  if (producer == producers_.end() || !lowered_.has_one_reader(producer->first)) return nullptr;
  const Stage& stage = producer->second->stage;
  const TensorType& read = reader.stage.inputs[input];
  if (stage.op->name != op || read.shape.empty() || stage.output().shape.empty() || !read.strides.empty() ||
      read.shape.back() != stage.output().shape.back())
    return nullptr;
  parts.results.push_back(producer->first);
  return producer->second;
}

// The first product, and the factor after it if there is one.
std::optional<AttentionMatcher::Parts> AttentionMatcher::match_scores(const OpCall& reader, size_t input,
                                                                      Parts parts) const {
  parts.scaling = step_back(reader, input, "mul", parts);
  if (parts.scaling != nullptr) {
    parts.factor_place = parts.scaling->inputs[0]->is_constant ? 0 : 1;
  } else {
    parts.scaling = step_back(reader, input, "div", parts);
    parts.factor_place = 1;
  }
  if (parts.scaling != nullptr) {
    const TensorInfo& factor = *parts.scaling->inputs[parts.factor_place];
    if (!factor.is_constant || factor.type->elements() != 1) return std::nullopt;
    parts.scores = step_back(*parts.scaling, 1 - parts.factor_place, "batch_matmul", parts);
  } else {
    parts.scores = step_back(reader, input, "batch_matmul", parts);
  }
  if (parts.scores == nullptr || !is_plain_product(parts.scores->stage, true)) return std::nullopt;
  return parts;
}

std::optional<AttentionMatcher::Parts> AttentionMatcher::match(const OpCall& values) const {
  if (!is_plain_product(values.stage, false) || values.stage.attributes.real("alpha") != 1 ||
      values.stage.output().shape.end()[-2] < least_fused_queries)
    return std::nullopt;
  Parts parts{.values = &values};
  parts.zeroing = step_back(values, 0, "nan_to_zero", parts);
  const OpCall* const softmax =
      step_back(parts.zeroing != nullptr ? *parts.zeroing : values, 0, "softmax", parts);
  if (softmax == nullptr || axis_of(softmax->stage) + 1 != std::ssize(softmax->stage.output().shape))
    return std::nullopt;
  parts.masking = step_back(*softmax, 0, "add", parts);
  if (parts.masking == nullptr) return match_scores(*softmax, 0, parts);
  for (const size_t place : {1, 0}) {
    parts.mask_place = place;
    if (auto whole = match_scores(*parts.masking, 1 - place, parts)) return whole;
  }
  return std::nullopt;
}

// Nothing if the op does not take these inputs, as where the heads broadcast.
std::optional<OpCall> AttentionMatcher::call_of(const Parts& parts) const {
  const Stage& scores = parts.scores->stage;
  const TensorType& weights = parts.values->stage.inputs[0];
  if (scores.output() != weights ||
      (parts.masking != nullptr && (parts.masking->stage.output() != weights ||
                                    parts.masking->stage.inputs[1 - parts.mask_place] != weights)))
    return std::nullopt;
  std::vector inputs{parts.scores->inputs[0], parts.scores->inputs[1], parts.values->inputs[1]};
  std::vector types{scores.inputs[0], scores.inputs[1], parts.values->stage.inputs[1]};
  std::vector<Setting> settings{{"nan_to_zero", parts.zeroing != nullptr ? "1" : "0"}};
  for (size_t i = 0; i < types.size(); ++i) {
    types[i] = with_four_axes(types[i]);
    if (!types[i].strides.empty())
      settings.push_back({fmt::format("{}_strides", "qkv"[i]), value_text(types[i].strides)});
    types[i].strides.clear();
  }
  if (parts.masking != nullptr) {
    inputs.push_back(parts.masking->inputs[parts.mask_place]);
    types.push_back(parts.masking->stage.inputs[parts.mask_place]);
  }
  for (TensorType& type : types) {
    if (type.dtype == DType::f16 || type.dtype == DType::bf16) type.dtype = DType::f32;
  }
  try {
    const auto op = ops_.find("attention");
    // Reading the factor builds it into the model, so that waits until all else is known to fit.
    make_stage(op, types, settings, std::nullopt);
    double scale = scores.attributes.real("alpha");
    if (parts.scaling != nullptr) {
      const double factor = lowered_.folder.numbers(*parts.scaling->inputs[parts.factor_place]).front();
      scale = parts.scaling->stage.op->name == "mul" ? scale * factor : scale / factor;
    }
    // The kernel scales Q and not the scores, which a factor far from 1 could take out of the range of f32.
    if (!(std::abs(std::log2(std::abs(scale))) <= 10)) return std::nullopt;
    settings.push_back({"scale", fmt::format("{}", static_cast<float>(scale))});
    return OpCall{make_stage(op, types, settings, std::nullopt), inputs};
  } catch (const InputError&) {
    return std::nullopt;
  } catch (const CannotInfer&) {
    return std::nullopt;
  }
}

void AttentionMatcher::visit(OpCall& call, const TensorInfo* output) {
  producers_[output] = &call;
  const std::optional<Parts> parts = match(call);
  if (!parts) return;
  std::optional<OpCall> whole = call_of(*parts);
  if (!whole) return;
  absorbed_.insert(parts->results.begin(), parts->results.end());
  call = std::move(*whole);
}

}  // namespace temper::graph

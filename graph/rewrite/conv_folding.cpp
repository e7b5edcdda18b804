#include "graph/rewrite/conv_folding.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <unordered_set>

#include "core/error.h"
#include "core/tensor/layout.h"
#include "graph/rewrite/channels_last.h"
#include "schedules/ops/schema_parts.h"

namespace temper::graph {
namespace {

// Null unless kernels run it as one call.
OpCall* only_call(Operation& operation) {
  return operation.status == NodeStatus::run && operation.calls.size() == 1 ? operation.calls.data()
                                                                            : nullptr;
}

// What a convolution's own pads hold. NaN if that is not known.
double padding_of(const OpCall& conv, ConstantFolder& folder) {
  const std::optional<size_t> zero_point = input_named(conv.stage, "x_zero_point");
  try {
    return zero_point ? folder.numbers(*conv.inputs[*zero_point]).front() : 0;
  } catch (const CannotInfer&) {
    return NAN;
  }
}

// Nothing if the border is not one that a convolution's pads can stand for.
std::optional<Stage> with_border(const Stage& conv, double padding, const Stage& pad) {
  const TensorType& x = conv.inputs[0];
  const Integers& border = pad.attributes.integers("pads");
  if (pad.attributes.word("mode") != "constant" || pad.attributes.real("value") != padding ||
      border.empty() || pad.output() != x.stored() || pad.inputs[0].elements() == 0)
    return std::nullopt;
  const std::vector<bool> is_spatial = spatial_axes_of(x);
  Integers pads = conv.attributes.integers("pads");
  pads.resize(2 * (x.shape.size() - 2));
  for (size_t i = 0, next = 0; i < border.size(); ++i) {
    const bool is_window = is_spatial[i % x.shape.size()];
    if (is_window ? border[i] < 0 : border[i] != 0) return std::nullopt;
    if (is_window) pads[next++] += border[i];
  }
  std::vector<TensorType> inputs = conv.inputs;
  inputs[0].shape = pad.inputs[0].shape;
  return changed_stage(conv, std::move(inputs), {{"pads", pads}});
}

class ChannelFolder {
 public:
  ChannelFolder(LoweredGraph& lowered, const OpTable& ops) : lowered_(lowered), ops_(ops) {}

  bool fold() {
    bool has_changed = false;
    for (auto place = lowered_.operations.begin(); place != lowered_.operations.end(); ++place) {
      note_sizes(*place);
      const OpCall* const call = only_call(*place);
      if (call == nullptr) continue;
      if (is_foldable(*call)) by_result_[place->outputs[0]] = &convs_.emplace_back(FoldedConv{place});
      for (size_t input = 0; input < 2 && call->inputs.size() == 2; ++input) {
        const auto conv = by_result_.find(call->inputs[input]->storage());
        if (conv == by_result_.end() || !absorb(*conv->second, place, input)) continue;
        has_changed = true;
        break;
      }
    }
    for (const FoldedConv& conv : convs_) {
      if (conv.scale) scale_weights(conv);
    }
    return has_changed;
  }

 private:
  using Place = std::list<Operation>::iterator;

  // A constant, in a shape with as many elements.
  struct Seen {
    const TensorInfo* tensor;
    Shape shape;
  };

  struct FoldedConv {
    Place place;
    std::optional<Seen> scale;  // All the factors so far, so that the weights are multiplied only once.

    OpCall& call() const { return place->calls.front(); }
  };

  static Seen as_list(const TensorInfo* tensor) { return {tensor, {tensor->type->elements()}}; }

  // A factor such as 1 / width would give each size of the model its own weights.
  void note_sizes(const Operation& operation) {
    const size_t read = operation.node.op == "CastLike" ? 1 : operation.inputs.size();
    const auto varies = [&](const TensorInfo* input) { return input != nullptr && !is_fixed(input); };
    if (operation.status == NodeStatus::folded &&
        std::ranges::any_of(std::span(operation.inputs).first(read), varies))
      following_sizes_.insert(operation.outputs.begin(), operation.outputs.end());
  }

  bool is_fixed(const TensorInfo* tensor) const {
    return tensor->is_constant && !following_sizes_.contains(tensor->storage());
  }

  // Weights of 16 bits would be rounded again, and might overflow. The ops after those are fused, in f32.
  bool is_foldable(const OpCall& call) const {
    const auto is_f32 = [](const TensorType& type) { return type.dtype == DType::f32; };
    return call.stage.op->family == "conv" && std::ranges::all_of(call.stage.inputs, is_f32) &&
           std::ranges::all_of(std::span(call.inputs).subspan(1),
                               [&](const TensorInfo* input) { return is_fixed(input); });
  }

  // `result` is the number of the op's input that the convolution gives.
  bool absorb(FoldedConv& conv, Place place, size_t result) {
    const OpCall& next = place->calls.front();
    const std::string& op = next.stage.op->name;
    const bool scales = op == "mul" || op == "div";
    OpCall& call = conv.call();
    const Shape& shape = call.stage.output().shape;
    if ((!scales && op != "add" && op != "sub") || (result == 1 && !next.stage.op->commutative) ||
        !lowered_.has_one_reader(next.inputs[result]) || !is_fixed(next.inputs[1 - result]) ||
        next.stage.inputs[result].shape != shape || next.stage.output().shape != shape)
      return false;
    const Seen operand = as_list(next.inputs[1 - result]);
    const bool has_bias = call.inputs.size() > 2;
    if (operand.shape[0] != image_inputs(next.stage)[1 - result][1]) return false;
    // Weights that are shared would have to be copied.
    if (scales ? !lowered_.has_one_reader(call.inputs[1]) : !has_bias && operand.shape[0] != shape[1])
      return false;

    if (conv.scale && scales) {
      conv.scale = add_constant(place, op, {*conv.scale, operand});
    } else if (scales) {
      conv.scale = op == "mul" ? operand : add_constant(place, "reciprocal", {operand});
    }
    if (has_bias) {
      call.inputs[2] = add_constant(place, op, {as_list(call.inputs[2]), operand}).tensor;
    } else if (!scales) {
      call.inputs.push_back((op == "add" ? operand : add_constant(place, "neg", {operand})).tensor);
      call.stage.inputs.push_back({operand.shape});
    }
    // The convolution takes the op's place, where its new operands are ready.
    lowered_.operations.splice(place, lowered_.operations, conv.place);
    conv.place->inputs = call.inputs;
    std::swap(conv.place->outputs[0], place->outputs[0]);
    by_result_[conv.place->outputs[0]] = &conv;
    place->status = NodeStatus::replaced;
    place->calls.clear();
    return true;
  }

  void scale_weights(const FoldedConv& conv) {
    OpCall& call = conv.call();
    const Shape& w = call.stage.inputs[1].shape;
    const int64_t groups = call.stage.attributes.integer("group");
    const int64_t taps = product(std::span(w).subspan(2));
    Seen weights{call.inputs[1], {w[0], w[1] * taps}};
    Seen scale{conv.scale->tensor, {w[0], 1}};
    if (call.stage.op->name == "conv_transpose") {
      weights.shape = {groups, w[0] / groups, w[1], taps};
      scale.shape = {groups, 1, w[1], 1};
    }
    if (conv.scale->shape[0] == 1) scale.shape = {1};
    call.inputs[1] = add_constant(conv.place, "mul", {weights, scale}).tensor;
    conv.place->inputs = call.inputs;
  }

  Seen add_constant(Place before, const std::string& op, const std::vector<Seen>& operands) {
    Operation operation{.status = NodeStatus::folded, .is_counted = false};
    std::vector<TensorType> types;
    types.reserve(operands.size());
    for (const Seen& operand : operands) {
      operation.inputs.push_back(operand.tensor);
      types.push_back({operand.shape});
    }
    const Stage stage = make_stage(ops_.find(op), std::move(types), {}, std::nullopt);
    const TensorInfo& tensor = lowered_.tensors.emplace_back(
        TensorInfo{.name = operands.front().tensor->name, .type = stage.output(), .is_constant = true});
    operation.calls = {{stage, operation.inputs}};
    operation.outputs = {&tensor};
    operation.node.op = op;
    operation.node.name = before->node.name;
    lowered_.operations.insert(before, std::move(operation));
    return {&tensor, stage.output().shape};
  }

  LoweredGraph& lowered_;
  const OpTable& ops_;
  std::list<FoldedConv> convs_;
  std::unordered_map<const TensorInfo*, FoldedConv*> by_result_;
  std::unordered_set<const TensorInfo*> following_sizes_;
};

}  // namespace

// The pad still runs if anything else reads it.
bool fold_pads(LoweredGraph& lowered) {
  std::unordered_map<const TensorInfo*, Operation*> pads;
  bool has_changed = false;
  for (Operation& operation : lowered.operations) {
    OpCall* const call = only_call(operation);
    if (call == nullptr) continue;
    if (call->stage.op->name == "pad") pads[operation.outputs[0]] = &operation;
    const bool is_conv = call->stage.op->name == "conv" || call->stage.op->family == "quantized_conv";
    const auto pad = is_conv ? pads.find(call->inputs[0]->storage()) : pads.end();
    if (pad == pads.end()) continue;
    const OpCall& border = pad->second->calls.front();
    const std::optional<Stage> stage =
        with_border(call->stage, padding_of(*call, lowered.folder), border.stage);
    if (!stage) continue;
    call->stage = *stage;
    call->inputs[0] = border.inputs[0];
    operation.inputs = call->inputs;
    pad->second->is_in_pattern = has_changed = true;
  }
  return has_changed;
}

bool fold_channel_arithmetic(LoweredGraph& lowered, const OpTable& ops) {
  return ChannelFolder(lowered, ops).fold();
}

}  // namespace temper::graph

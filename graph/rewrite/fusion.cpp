#include "graph/rewrite/fusion.h"

#include <algorithm>
#include <set>

#include "graph/rewrite/attention_matching.h"
#include "graph/rewrite/transpose_folding.h"
#include "graph/rewrite/widening.h"
#include "schedules/ops/fusion.h"
#include "schedules/ops/notation.h"

namespace temper::graph {
namespace {

// `operand` broadcasts to `from`. Gives the shape in which it broadcasts to `to` instead, where that is
// `from` reshaped. Nothing if an axis of `to` would be only partly repeated.
std::optional<Shape> reshaped_operand(const Shape& operand, const Shape& from, const Shape& to) {
  if (from == to) return operand;
  const Shape strides = broadcast_strides(operand, from);
  // Runs of neighbouring axes that are all repeated or all not, the innermost last.
  std::vector<std::pair<int64_t, bool>> runs;
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] == 1) continue;
    if (runs.empty() || runs.back().second != (strides[axis] == 0)) runs.emplace_back(1, strides[axis] == 0);
    runs.back().first *= from[axis];
  }
  Shape shape(to.size(), 1);
  for (size_t axis = to.size(); axis-- > 0;) {
    if (to[axis] == 1) continue;
    auto& [rest, is_repeated] = runs.back();
    if (rest % to[axis] != 0) return std::nullopt;
    if (!is_repeated) shape[axis] = to[axis];
    rest /= to[axis];
    if (rest == 1) runs.pop_back();
  }
  shape.erase(shape.begin(), std::ranges::find_if(shape, [](int64_t size) { return size != 1; }));
  return shape;
}

// Gives an elementwise stage's result another shape with as many elements, if its inputs can follow.
bool reshape_stage(Stage& stage, const Shape& to) {
  for (size_t i = 0; i < stage.inputs.size(); ++i) {
    const auto shape = reshaped_operand(stage.inputs[i].shape, stage.output().shape, to);
    if (!shape) return false;
    const bool is_handed_on =
        stage.previous ? stage.previous == i : stage.inputs[i].elements() == product(to);
    stage.inputs[i].shape = is_handed_on ? to : *shape;
  }
  stage.output().shape = to;
  return true;
}

// Whether the call's own kernel can run elementwise ops on its first input.
bool takes_input_program(const Stage& stage) { return stage.op->fuses_input && !stage.op->steps; }

bool is_elementwise(const Workload& workload) {
  return std::ranges::all_of(workload.stages, [](const Stage& stage) { return stage.op->steps != nullptr; });
}

// The call as the next stage of a group, whose result is its input number `place`.
std::optional<OpCall> as_next_stage(OpCall call, size_t place, const TensorType& result) {
  Stage& stage = call.stage;
  if (stage.op->commutative) {
    std::swap(stage.inputs[0], stage.inputs[place]);
    std::swap(call.inputs[0], call.inputs[place]);
    place = 0;
  }
  stage.previous = place;
  call.inputs.erase(call.inputs.begin() + static_cast<ptrdiff_t>(place));
  if (stage.op->view && stage.inputs[0] == result) return call;
  if (!stage.op->steps || stage.output().elements() != result.elements()) return std::nullopt;
  return reshape_stage(stage, result.shape) ? std::optional(std::move(call)) : std::nullopt;
}

// Elementwise ops that quantise or dequantise run inside the call that reads them, which saves writing and
// reading a tensor of floats. They take the shape in which it sees that.
std::optional<OpCall> as_anchor_of(Workload& before, OpCall call) {
  const auto is_quantized = [](const Stage& stage) { return stage.op->is_quantized; };
  if (!is_elementwise(before) || std::ranges::none_of(before.stages, is_quantized)) return std::nullopt;
  const Shape& shape = call.stage.inputs[0].shape;
  if (std::ranges::count(before.stages.front().inputs, product(shape), &TensorType::elements) == 0 ||
      !std::ranges::all_of(before.stages, [&](Stage& stage) { return reshape_stage(stage, shape); }))
    return std::nullopt;
  call.stage.previous = 0;
  call.inputs.erase(call.inputs.begin());
  return call;
}

bool is_bias_of(const Workload& workload, const Stage& next) {
  const Stage& last = workload.stages.back();
  if (last.op->name != "dense" || last.inputs.size() != 2 || next.op->name != "add") return false;
  const Shape& shape = next.inputs[1].shape;
  return !shape.empty() && shape.back() == product(shape) && shape.back() == last.output().shape.back();
}

bool extend(FusionGroup& group, const OpCall& call, size_t place) {
  // The quantised operand of an add_quantized is the one that is best read from memory.
  if (place != 0 && is_integer(group.workload.output().dtype)) return false;
  Workload longer = group.workload;
  const std::optional<OpCall> next = place == 0 && takes_input_program(call.stage)
                                         ? as_anchor_of(longer, call)
                                         : as_next_stage(call, place, longer.output());
  if (!next) return false;
  if (is_bias_of(longer, next->stage)) {
    const TensorType& bias = next->stage.inputs[1];
    longer.stages.back().inputs.push_back({{bias.elements()}, bias.dtype});
  } else {
    longer.stages.push_back(next->stage);
  }
  if (longer.stages.size() > max_stages || longer.inputs().size() >= max_inputs ||
      split_into_passes(longer).size() > 1)
    return false;
  group.workload = std::move(longer);
  group.inputs.insert(group.inputs.end(), next->inputs.begin(), next->inputs.end());
  return true;
}

class Fuser {
 public:
  Fuser(LoweredGraph& lowered, const OpTable& ops)
      : lowered_(lowered), transposes_(lowered), attentions_(lowered, ops) {}

  std::vector<FusionGroup> groups(DeviceKind device) {
    std::vector<Piece> pieces;
    for (const Operation& operation : lowered_.operations) {
      for (size_t i = 0; i < operation.calls.size(); ++i) {
        Piece piece{operation.calls[i], operation.outputs_of(i), &operation};
        transposes_.note(operation.calls[i], piece.outputs[0]);
        if (operation.status != NodeStatus::run || gives_nothing(piece.call.stage)) continue;
        transposes_.absorb_into(piece.call);
        pieces.push_back(std::move(piece));
      }
    }
    // A GPU has no fused attention. Apart, its products can be tuned, and can go to the vendor's library.
    if (device == DeviceKind::cpu) {
      for (Piece& piece : pieces) attentions_.visit(piece.call, piece.outputs[0]);
    }
    for (const Piece& piece : pieces) {
      if (takes_input_program(piece.call.stage)) anchor_inputs_.insert(piece.call.inputs[0]->storage());
    }
    for (const Piece& piece : pieces) {
      if (!transposes_.is_absorbed(piece.outputs[0]) && !attentions_.is_absorbed(piece.outputs[0]))
        add(piece);
    }
    for (const Operation& operation : lowered_.operations) join_slices(operation);
    std::vector<FusionGroup> groups;
    for (std::optional<FusionGroup>& group : groups_) {
      if (group) groups.push_back(std::move(*group));
    }
    return groups;
  }

 private:
  struct Piece {
    OpCall call;
    std::span<const TensorInfo* const> outputs;
    const Operation* operation;
  };

  // Between two kernels, a tensor is best stored as the integers that it is.
  bool belongs_to_reader(const Piece& piece) const {
    return piece.call.stage.op->name == "dequantize_linear" && anchor_inputs_.contains(piece.outputs[0]) &&
           lowered_.has_one_reader(piece.outputs[0]);
  }

  // Of the groups that give its inputs, it joins the latest that will have it. That group moves to its place
  // in the order, where all the inputs are ready, so nothing may have read its further outputs yet.
  void add(const Piece& piece) {
    const OpCall& call = piece.call;
    std::map<size_t, size_t, std::greater<>> places;
    for (size_t place = 0; place < call.inputs.size(); ++place) {
      const TensorInfo* input = call.inputs[place]->storage();
      read_.insert(input);
      if (ends_.contains(input) && lowered_.has_one_reader(input)) places[ends_.at(input)] = place;
    }
    std::optional<FusionGroup> group;
    for (const auto& [index, place] : places) {
      if (group) break;
      const auto is_read = [&](const TensorInfo* output) { return read_.contains(output); };
      if (std::ranges::any_of(std::span(groups_[index]->outputs).subspan(1), is_read)) continue;
      if (belongs_to_reader(piece) && !is_elementwise(groups_[index]->workload)) continue;
      if (extend(*groups_[index], call, place)) group.swap(groups_[index]);
    }
    if (!group)
      group = {
          .workload = {{call.stage}}, .inputs = call.inputs, .outputs = {nullptr}, .first = piece.operation};
    group->outputs[0] = piece.outputs[0];
    group->outputs.insert(group->outputs.end(), piece.outputs.begin() + 1, piece.outputs.end());
    ends_[piece.outputs[0]] = groups_.size();
    groups_.push_back(std::move(group));
  }

  // If every slice of a split is read, and none has been fused into its reader, they are one call again.
  void join_slices(const Operation& operation) {
    const auto is_copied = [&](const TensorInfo* part) {
      return ends_.contains(part) && groups_[ends_.at(part)] && lowered_.reads.contains(part);
    };
    if (!operation.unsplit || !std::ranges::all_of(operation.outputs, is_copied)) return;
    for (const TensorInfo* part : operation.outputs) groups_[ends_.at(part)].reset();
    groups_[ends_.at(operation.outputs[0])] =
        FusionGroup{{{operation.unsplit->stage}}, operation.unsplit->inputs, operation.outputs, &operation};
  }

  const LoweredGraph& lowered_;
  TransposeFolder transposes_;
  AttentionMatcher attentions_;
  std::vector<std::optional<FusionGroup>> groups_;
  std::map<const TensorInfo*, size_t> ends_;   // The group that gives each tensor as its result.
  std::set<const TensorInfo*> read_;           // By the calls so far.
  std::set<const TensorInfo*> anchor_inputs_;  // Those that a kernel could take from a program.
};

}  // namespace

bool gives_nothing(const Stage& stage) {
  return std::ranges::all_of(stage.outputs, [](const TensorType& type) { return type.elements() == 0; });
}

std::vector<FusionGroup> fuse(LoweredGraph& lowered, const OpTable& ops, DeviceKind device) {
  std::vector<FusionGroup> groups = Fuser(lowered, ops).groups(device);
  if (device != DeviceKind::cpu) return groups;
  return widen_activations(std::move(groups), lowered, ops);
}

}  // namespace temper::graph

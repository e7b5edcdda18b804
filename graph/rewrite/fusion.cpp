#include "graph/rewrite/fusion.h"

#include <algorithm>
#include <set>

#include "graph/rewrite/strided_view.h"
#include "graph/rewrite/transpose_folding.h"
#include "graph/rewrite/widening.h"
#include "schedules/ops/fusion.h"
#include "schedules/ops/notation.h"

namespace temper::graph {
namespace {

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
  explicit Fuser(LoweredGraph& lowered) : lowered_(lowered), transposes_(lowered) {}

  std::vector<FusionGroup> groups() {
    std::vector<Piece> pieces;
    for (const Operation& operation : lowered_.operations) {
      for (size_t i = 0; i < operation.calls.size(); ++i) {
        Piece piece{operation.calls[i], operation.outputs_of(i), &operation};
        transposes_.note(operation.calls[i], piece.outputs[0]);
        if (operation.status != NodeStatus::run || gives_nothing(piece.call.stage)) continue;
        // Some slices of a split may be read in place, while others are copied.
        if (operation.calls.size() > 1 && operation.is_in_pattern &&
            !lowered_.reads.contains(piece.outputs[0]))
          continue;
        transposes_.absorb_into(piece.call);
        pieces.push_back(std::move(piece));
      }
    }
    for (const Piece& piece : pieces) {
      if (takes_input_program(piece.call.stage)) anchor_inputs_.insert(piece.call.inputs[0]->storage());
    }
    for (const Piece& piece : pieces) {
      if (!transposes_.is_absorbed(piece.outputs[0])) add(piece);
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
  std::vector<FusionGroup> groups = Fuser(lowered).groups();
  if (device != DeviceKind::cpu) return groups;
  return widen_activations(std::move(groups), lowered, ops);
}

}  // namespace temper::graph

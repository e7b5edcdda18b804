// The ops whose shapes are not everywhere the same sums and products of their inputs' sizes.
#include <algorithm>

#include "graph/decompose/decompositions.h"
#include "graph/sizes/size_trace.h"
#include "schedules/ops/geometry.h"
#include "schedules/ops/schema_parts.h"

namespace temper::graph {
namespace {

// They round or clamp in ways of their own, so only a batch may vary.
void fix_inner_axes(const Operation& operation, const SizeTrace& trace) {
  Moves moves = 0;
  for (const TensorInfo* input : operation.inputs) {
    const TracedTensor& traced = trace.of(input);
    for (size_t axis = 1; axis < traced.shape.size(); ++axis)
      moves |= trace.fitter().moves_in(traced.shape[axis]);
    if (traced.value_moves == 0 || !trace.was_read(input)) continue;
    // A Resize's sizes start with the batch.
    const std::vector<SizeFormula> numbers = trace.elements_of(input);
    const bool has_batch = numbers.size() > 2 && numbers.front() == trace.size_of(operation.inputs[0], 0);
    for (const SizeFormula& number : std::span(numbers).subspan(has_batch ? 1 : 0))
      moves |= trace.fitter().moves_in(number);
  }
  if (moves != 0) throw Unfit{moves, true};
}

bool slides_or_scales(const OpCall& call) {
  const OpSchema& op = *call.stage.op;
  return op.name == "resize" || op.family == "pool" || op.family.ends_with("conv");
}

NodeContext context_of(const Operation& operation, const SizeTrace& trace) {
  return {nullptr, &operation.node, 0, operation.inputs, &trace.folder()};
}

void guard_slice(const Operation& operation, SizeTrace& trace) {
  const NodeContext node = context_of(operation, trace);
  const auto bounds = [&](const char* name, size_t input) {
    if (node.has(input)) return trace.elements_of(operation.inputs[input]);
    std::vector<SizeFormula> given;
    for (const int64_t bound : node.list(name, input)) given.push_back({bound});
    return given;
  };
  const std::vector<SizeFormula> starts = bounds("starts", 1);
  const std::vector<SizeFormula> ends = bounds("ends", 2);
  const std::vector<SizeFormula> axes = bounds("axes", 3);
  const std::vector<SizeFormula> steps = bounds("steps", 4);
  const FormulaFitter& fitter = trace.fitter();
  for (size_t i = 0; i < starts.size(); ++i) {
    const SizeFormula axis = axes.empty() ? SizeFormula{static_cast<int64_t>(i)} : axes[i];
    const SizeFormula step = steps.empty() ? SizeFormula{1} : steps[i];
    if (axis.varies() || step.varies()) throw Unfit{fitter.moves_in(axis) | fitter.moves_in(step), true};
    const SizeFormula size =
        trace.size_of(operation.inputs[0], normalised_axis("axes", axis.coefficient, node.type(0)));
    const Moves moves = fitter.moves_in(size) | fitter.moves_in(starts[i]) | fitter.moves_in(ends[i]);
    if (moves == 0) continue;
    if (step.coefficient != 1 && step.coefficient != -1) throw Unfit{moves, true};
    // Its end may come to pass its start.
    if (node.type(0).elements() > 0 && operation.outputs[0]->type->elements() == 0) throw Unfit{moves};
    for (const SizeFormula* bound : {&starts[i], &ends[i]}) {
      trace.keep_order(*bound, {0});
      const bool is_from_end = bound->at(fitter.samples().points.front()) < 0;
      trace.keep_order(*bound, {is_from_end ? -size.coefficient : size.coefficient, size.factors});
    }
  }
}

void guard_split(const Operation& operation, const SizeTrace& trace) {
  const NodeContext node = context_of(operation, trace);
  const SizeFormula size = trace.size_of(operation.inputs[0], node.axis(0));
  if (size.varies() && node.list("split", 1).empty()) throw Unfit{trace.fitter().moves_in(size), true};
}

// Only a dense can take weights that come with the call.
void guard_weights(const OpCall& call, const SizeTrace& trace) {
  if (call.stage.op->name == "dense" || !has_constant_weights(call.stage)) return;
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    const Moves moves = trace.of(call.inputs[i]).value_moves;
    if (moves != 0 && call.stage.operand(i).packing == Packing::weights) throw Unfit{moves, true};
  }
}

}  // namespace

void guard_shapes(const Operation& operation, SizeTrace& trace) {
  Moves moves = 0;
  for (const TensorInfo* input : operation.inputs)
    moves |= trace.of(input).shape_moves | trace.of(input).value_moves;
  if (moves == 0) return;
  const std::string& op = operation.node.op;
  if (op == "Shape" || op == "Size") return;
  if (operation.status == NodeStatus::unsupported) throw Unfit{moves, true};
  if (std::ranges::any_of(operation.calls, slides_or_scales)) fix_inner_axes(operation, trace);
  for (const OpCall& call : operation.calls) guard_weights(call, trace);
  // A Resize that changes nothing at these sizes has no call.
  if (op == "Resize" || op == "Upsample") fix_inner_axes(operation, trace);
  if (op == "Slice") guard_slice(operation, trace);
  if (op == "Split") guard_split(operation, trace);
  if (op == "Pad") {
    for (const TensorInfo* input : std::span(operation.inputs).subspan(1)) {
      if (trace.of(input).value_moves == 0 || !trace.was_read(input)) continue;
      for (const SizeFormula& number : trace.elements_of(input)) trace.keep_order(number, {0});
    }
  }
}

// A decomposition does its arithmetic on sizes unseen. Those of images and sequences round. The others at
// most compare one length with another.
void guard_decomposition(const Operation& whole, SizeTrace& trace) {
  static const Decompositions rounding = [] {
    Decompositions all = image_decompositions();
    all.merge(sampling_decompositions());
    all.merge(recurrent_decompositions());
    return all;
  }();
  if (rounding.contains(whole.node.op) || whole.node.op == "CenterCropPad")
    return fix_inner_axes(whole, trace);
  std::set<SizeFormula> lengths;
  for (const TensorInfo* input : whole.inputs) {
    const TracedTensor& traced = trace.of(input);
    if (!traced.shape.empty()) lengths.insert(traced.shape.begin() + 1, traced.shape.end());
    if (traced.values && input->type->elements() == 1) lengths.insert(trace.elements_of(input).front());
  }
  std::erase_if(lengths, [](const SizeFormula& length) { return !length.varies(); });
  for (const SizeFormula& left : lengths) {
    for (const SizeFormula& right : lengths) trace.try_to_keep_order(left, right);
  }
}

}  // namespace temper::graph

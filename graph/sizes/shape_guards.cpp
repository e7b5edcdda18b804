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

// Its first axis is a batch only if that is not resized.
void guard_resize(const Operation& operation, const SizeTrace& trace) {
  fix_inner_axes(operation, trace);
  const SizeFormula batch = trace.size_of(operation.inputs[0], 0);
  if (!batch.varies()) return;
  const NodeContext node = context_of(operation, trace);
  const Integers axes = node.get<Integers>("axes", Integers{});
  const auto is_first = [&](int64_t axis) { return normalised_axis("axes", axis, node.type(0)) == 0; };
  if (!axes.empty() && std::ranges::none_of(axes, is_first)) return;
  bool is_kept = axes.empty() && node.get<Reals>("scales", Reals{1}).front() == 1 &&
                 node.get<std::string>("keep_aspect_ratio_policy", "stretch") == "stretch" &&
                 node.get<std::string>("coordinate_transformation_mode", "") != "tf_crop_and_resize";
  for (size_t input = 1; is_kept && input < operation.inputs.size(); ++input) {
    if (!node.has(input) || node.type(input).elements() != std::ssize(node.shape(0))) continue;
    is_kept = is_float(node.dtype(input)) ? node.numbers(input).front() == 1
                                          : trace.elements_of(operation.inputs[input]).front() == batch;
  }
  if (!is_kept) throw Unfit{trace.fitter().moves_in(batch), true};
}

// A rewrite may turn a gather of one index into a view, which checks nothing.
void guard_gather(const Operation& operation, SizeTrace& trace) {
  const TensorInfo* const index = operation.inputs[1];
  const SizeFormula size = trace.size_of(operation.inputs[0], context_of(operation, trace).axis(0));
  if (!size.varies() || !index->is_constant || index->type->elements() != 1 ||
      trace.of(index).value_moves != 0)
    return;
  const int64_t place = trace.elements_of(index).front().coefficient;
  trace.keep_order({place < 0 ? -(place + 1) : place}, size);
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
  if (op == "Resize" || op == "Upsample") guard_resize(operation, trace);
  if (op == "Gather") guard_gather(operation, trace);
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
  const std::string& op = whole.node.op;
  if (op == "Resize") return guard_resize(whole, trace);
  if (rounding.contains(op) || op == "CenterCropPad" || op == "STFT") return fix_inner_axes(whole, trace);
  // It compares its total length with the others, even if they are fixed.
  if (op == "com.microsoft.GroupQueryAttention" && whole.inputs[6]->is_constant) {
    const SizeFormula total = trace.elements_of(whole.inputs[6]).front();
    trace.keep_order(total, trace.size_of(whole.inputs[0], 1));
    if (whole.inputs[3] != nullptr) trace.keep_order(total, trace.size_of(whole.inputs[3], 2));
  }
  std::set<SizeFormula> lengths;
  for (const TensorInfo* input : whole.inputs) {
    const TracedTensor& traced = trace.of(input);
    if (!traced.shape.empty()) lengths.insert(traced.shape.begin() + 1, traced.shape.end());
    if (traced.values && input->type->elements() == 1) lengths.insert(trace.elements_of(input).front());
  }
  std::erase_if(lengths, [](const SizeFormula& length) { return !length.varies(); });
  for (const SizeFormula& left : lengths) {
    for (const SizeFormula& right : lengths) trace.keep_order(left, right);
  }
}

}  // namespace temper::graph

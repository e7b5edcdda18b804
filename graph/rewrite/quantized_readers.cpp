// The rewrites that let fusion put a DQ into the pass that reads it.
#include <algorithm>

#include "graph/rewrite/quantized.h"

namespace temper::graph {
namespace {

// How much an Add would be fused with through that operand: nothing, its DQ, or the op before that too.
int depth_of_fusion(const GraphEditor& editor, const OpCall& add, size_t input) {
  const OpCall* const own = editor.own_producer(add.inputs[input]);
  if (own == nullptr || add.inputs[input]->is_constant ||
      add.stage.inputs[input].elements() != add.stage.output().elements())
    return 0;
  if (own->stage.op->name != "dequantize_linear") return 2;
  const OpCall* source = editor.own_producer(own->inputs[0]);
  // The choice of layouts makes a view of the Transpose after a convolution.
  if (source != nullptr && source->stage.op->name == "transpose")
    source = editor.own_producer(source->inputs[0]);
  return source != nullptr && source->stage.op->is_quantized ? 2 : 1;
}

// The Add is to be fused with what gives one operand, so it is the other that it reads as integers.
void take_dequantized_addend(GraphEditor& editor, const OpCall& add) {
  // A small constant, such as a bias, is better dequantised once.
  constexpr int64_t most_widened = 1 << 14;
  const size_t other = depth_of_fusion(editor, add, 1) > depth_of_fusion(editor, add, 0) ? 0 : 1;
  const OpCall* const dequantize = editor.producer(add.inputs[other], "dequantize_linear");
  if (dequantize == nullptr || bits_of(dequantize->stage.inputs[0].dtype) != 8 ||
      dequantize->stage.inputs[1].elements() != 1 ||
      (add.inputs[other]->is_constant && add.stage.inputs[other].elements() <= most_widened))
    return;
  const SeenTensor zero_point = dequantize->inputs.size() > 2
                                    ? SeenTensor{dequantize->inputs[2]}
                                    : editor.number(0, dequantize->stage.inputs[0].dtype);
  editor.replace(editor.call_of("add_quantized", {seen_input(add, 1 - other),
                                                  {dequantize->inputs[0], add.stage.inputs[other].shape},
                                                  {dequantize->inputs[1]},
                                                  zero_point}));
}

// A chain hands on one value, so a call is fused with at most one of those that give its inputs.
bool fuses_only_with(const OpCall& call, size_t input) {
  const OpSchema& op = *call.stage.op;
  if (!op.steps) return input == 0 && (op.fuses_input || op.view);
  const auto is_whole = [&](const TensorInfo* other) {
    return !other->is_constant && is_float(other->type->dtype) &&
           other->type->elements() == call.stage.output().elements();
  };
  return is_whole(call.inputs[input]) && std::ranges::count_if(call.inputs, is_whole) == 1;
}

}  // namespace

bool fuse_quantized_addends(LoweredGraph& lowered, const OpTable& ops) {
  GraphEditor editor(lowered, ops);
  return editor.walk(GraphEditor::Order::forward, [&](const Operation& operation) {
    const OpCall& call = operation.calls.front();
    if (operation.status == NodeStatus::run && call.stage.op->name == "add")
      take_dequantized_addend(editor, call);
  });
}

bool copy_dequantizations(LoweredGraph& lowered, const OpTable& ops) {
  GraphEditor editor(lowered, ops);
  const auto for_each_fusable_read = [&](FunctionRef<void(const OpCall&, size_t)> visit) {
    return editor.walk(GraphEditor::Order::forward, [&](const Operation& operation) {
      if (operation.status != NodeStatus::run || operation.calls.size() != 1) return;
      const OpCall& call = operation.calls.front();
      for (size_t i = 0; i < call.inputs.size(); ++i) {
        if (!call.inputs[i]->is_constant && editor.producer(call.inputs[i], "dequantize_linear") != nullptr &&
            fuses_only_with(call, i))
          return visit(call, i);
      }
    });
  };
  std::unordered_map<const TensorInfo*, int64_t> fusable_reads;
  for_each_fusable_read(
      [&](const OpCall& call, size_t input) { ++fusable_reads[call.inputs[input]->storage()]; });
  return for_each_fusable_read([&](OpCall call, size_t input) {
    const TensorInfo* const floats = call.inputs[input]->storage();
    if (lowered.has_one_reader(floats) || fusable_reads.at(floats) < lowered.reads.at(floats)) return;
    call.inputs[input] = editor.add(*editor.producer(floats)).tensor;
    editor.replace(std::move(call));
  });
}

}  // namespace temper::graph

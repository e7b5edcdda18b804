// The rewrites that move a Q or a DQ past other ops. None changes a result.
#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_set>

#include "core/tensor/element.h"
#include "graph/rewrite/quantized.h"
#include "schedules/ops/geometry.h"

namespace temper::graph {
namespace {

// The values of a Q's or a DQ's parameters.
struct KnownQuantization {
  double scale;
  double zero_point;
  DType dtype;  // Of the integers.

  bool operator==(const KnownQuantization&) const = default;

  double quantized(double value) const {
    return round_to(dtype,
                    std::nearbyint(static_cast<float>(value) / static_cast<float>(scale)) + zero_point);
  }
};

// Nothing unless there is one scale for the whole tensor, with which a Q gives back what a DQ has read, and
// both keep the order of the numbers. A bf16 has too few bits for that, and an f16 too small a range for
// some.
std::optional<KnownQuantization> known_quantization(const GraphEditor& editor, const OpCall& call) {
  const Stage& stage = call.stage;
  const DType integers = is_float(stage.inputs[0].dtype) ? stage.output().dtype : stage.inputs[0].dtype;
  const DType scales = stage.inputs[1].dtype;
  if (stage.inputs[1].elements() != 1 || bits_of(integers) != 8 || scales == DType::bf16) return std::nullopt;
  const std::optional<Reals> scale = editor.numbers(call.inputs[1]);
  const std::optional<Reals> zero_point = call.inputs.size() > 2 ? editor.numbers(call.inputs[2]) : Reals{0};
  if (!scale || !zero_point || !(std::abs(std::log2(scale->front())) <= 100) ||
      std::isinf(round_to(scales, 255 * scale->front())))
    return std::nullopt;
  return KnownQuantization{scale->front(), zero_point->front(), integers};
}

// Each element of its results is one of its first input's, or a pad.
bool only_selects(const Stage& stage) {
  static const std::set<std::string> ops{"gather",   "gather_elements", "gather_nd",
                                         "max_pool", "slice",           "transpose"};
  if (stage.op->name == "pad") return stage.attributes.real("value") == 0;
  return ops.contains(stage.op->name) && stage.outputs.size() == 1;
}

class IntegerMover {
 public:
  IntegerMover(LoweredGraph& lowered, const OpTable& ops) : editor_(lowered, ops) {}

  bool move() {
    const bool has_raised = editor_.walk(GraphEditor::Order::backward, [&](Operation& operation) {
      if (is_running(operation, "quantize_linear")) drop_clamp(operation.calls.front());
      if (is_running(operation, "quantize_linear")) raise_over_concat(operation.calls.front());
      // Quantisers leave some behind of which only the shape is read.
      if (operation.calls.front().stage.op->is_quantized) editor_.bypass(operation.outputs[0]);
      note_wishes(operation);
    });
    const bool has_lowered = editor_.walk(GraphEditor::Order::forward, [&](Operation& operation) {
      if (is_running(operation, "quantize_linear")) {
        cancel(operation.calls.front());
      } else if (selects_for_integers(operation)) {
        select_integers(operation);
      }
      if (is_running(operation, "transpose")) cancel_transposes(operation.calls.front());
    });
    return has_raised || has_lowered;
  }

 private:
  static bool is_running(const Operation& operation, std::string_view op) {
    return operation.status == NodeStatus::run && operation.calls.front().stage.op->name == op;
  }

  void drop_clamp(const OpCall& quantize) {
    const OpCall* const clamp = editor_.own_producer(quantize.inputs[0]);
    if (clamp == nullptr || (clamp->stage.op->name != "relu" && clamp->stage.op->name != "clip")) return;
    const std::optional<KnownQuantization> known = known_quantization(editor_, quantize);
    const Values& bounds = clamp->stage.attributes;
    const bool is_relu = !bounds.has("min");
    if (!known || known->quantized(is_relu ? 0 : bounds.real("min")) != known->quantized(-HUGE_VAL) ||
        known->quantized(is_relu ? HUGE_VAL : bounds.real("max")) != known->quantized(HUGE_VAL))
      return;
    editor_.replace({quantize.stage, {clamp->inputs[0], quantize.inputs[1], quantize.inputs[2]}});
  }

  // The parts then have a Q each, which what gives them can take over.
  void raise_over_concat(const OpCall& quantize) {
    const OpCall* const concat = editor_.own_producer(quantize.inputs[0], "concat");
    if (concat == nullptr || quantize.stage.inputs[1].elements() != 1) return;
    std::vector<SeenTensor> parts = seen_inputs(*concat);
    for (SeenTensor& part : parts) {
      editor_.bypass(part.tensor);
      part =
          editor_.add(editor_.call_of("quantize_linear", {part, {quantize.inputs[1]}, {quantize.inputs[2]}}));
    }
    editor_.replace(editor_.call_of("concat", parts, concat->stage.attributes));
  }

  bool selects_for_integers(const Operation& operation) const {
    return only_selects(operation.calls.front().stage) &&
           std::ranges::any_of(operation.outputs,
                               [&](const TensorInfo* output) { return wished_.contains(output); });
  }

  // Elsewhere the floats are needed anyway, and the DQ is fused with the op that it stands before.
  void note_wishes(const Operation& operation) {
    const OpCall& call = operation.calls.front();
    const std::string& op = call.stage.op->name;
    const bool is_product = op == "dense" || op == "batch_matmul" || op == "conv";
    if (is_product || op == "quantize_linear" || selects_for_integers(operation))
      wished_.insert(call.inputs[0]->storage());
    if (is_product && !call.inputs[1]->is_constant) wished_.insert(call.inputs[1]->storage());
  }

  void cancel(const OpCall& quantize) {
    const OpCall* const dequantize = editor_.producer(quantize.inputs[0], "dequantize_linear");
    if (dequantize == nullptr) return;
    const std::optional<KnownQuantization> known = known_quantization(editor_, quantize);
    if (known && known == known_quantization(editor_, *dequantize))
      editor_.replace_by_view(dequantize->inputs[0]);
  }

  // ONNX Runtime's ops on NHWC images are decomposed with a Transpose on each side.
  void cancel_transposes(const OpCall& second) {
    const OpCall* const first = editor_.producer(second.inputs[0], "transpose");
    if (first == nullptr || first->stage.output() != second.stage.inputs[0]) return;
    const AxisOrder earlier = permutation_of(first->stage);
    AxisOrder both = permutation_of(second.stage);
    for (int64_t& axis : both) axis = earlier[axis];
    if (std::ranges::is_sorted(both)) editor_.replace_by_view(first->inputs[0]);
  }

  // The DQ before the op goes after it. A split is several calls on one input.
  void select_integers(Operation& operation) {
    const TensorInfo* const floats = operation.calls.front().inputs[0];
    const OpCall* const dequantize = editor_.producer(floats, "dequantize_linear");
    const auto known = dequantize != nullptr ? known_quantization(editor_, *dequantize) : std::nullopt;
    if (!known) return;
    const auto retype = [&](OpCall& call) {
      call.inputs[0] = dequantize->inputs[0];
      call.stage.inputs[0].dtype = known->dtype;
      for (TensorType& output : call.stage.outputs) output.dtype = known->dtype;
      if (call.stage.op->name == "pad" && call.stage.attributes.word("mode") == "constant")
        call.stage.attributes.set("value", known->zero_point);
    };
    if (operation.unsplit) retype(*operation.unsplit);
    for (size_t i = 0; i < operation.calls.size(); ++i) {
      retype(operation.calls[i]);
      editor_.follow(i, [&](const SeenTensor& integers) {
        std::vector<SeenTensor> inputs{integers};
        for (const TensorInfo* parameter : std::span(dequantize->inputs).subspan(1))
          inputs.push_back({parameter});
        return editor_.call_of("dequantize_linear", inputs);
      });
    }
    operation.inputs = operation.calls.front().inputs;
    editor_.bypass(floats);
  }

  GraphEditor editor_;
  std::unordered_set<const TensorInfo*>
      wished_;  // The floats that some reader would rather have as integers.
};

}  // namespace

bool has_quantized_ops(const LoweredGraph& lowered) {
  return std::ranges::any_of(lowered.operations, [](const Operation& operation) {
    if (operation.status != NodeStatus::run) return false;
    const OpSchema& op = *operation.calls.front().stage.op;
    return op.is_quantized || op.family.starts_with("quantized_");
  });
}

bool move_integers(LoweredGraph& lowered, const OpTable& ops) { return IntegerMover(lowered, ops).move(); }

}  // namespace temper::graph

#include "graph/lower/lower_node.h"

#include <algorithm>
#include <set>

#include "core/error.h"
#include "graph/lower/converters.h"
#include "graph/rewrite/constant_folding.h"
#include "graph/shapes/shape_functions.h"

namespace temper::graph {
namespace {

// Attributes of ONNX's that make no difference to what temper runs: with any value, or with the one given.
bool is_harmless(const std::string& name, const std::string& value) {
  static const std::set<std::string> settings{"antialias=0",
                                              "broadcast",
                                              "consumed_inputs",
                                              "cubic_coeff_a",
                                              "exclude_outside",
                                              "extrapolation_value",
                                              "keep_aspect_ratio_policy=stretch",
                                              "round_mode",
                                              "saturate",
                                              "stash_type",
                                              "storage_order"};
  return settings.contains(name) || settings.contains(name + "=" + value);
}

// Those that the schema has. Any other is an obstacle.
std::vector<Setting> settings_of(const ConvertedOp& converted, std::string& reason) {
  std::vector<Setting> settings;
  for (const auto& [name, value] : converted.attributes) {
    if (std::ranges::count(converted.op->attributes, name, &Option::name) != 0) {
      settings.push_back({name, value});
    } else if (!is_harmless(name, value)) {
      reason = fmt::format("temper's {} has no attribute {}", converted.op->name, printable(name));
    }
  }
  return settings;
}

// A dtype that the op does not take is an obstacle, but one that it does take stands in, so that the schema
// still gives the shape and the reference still folds it.
std::vector<TensorType> accepted_types(const ConvertedOp& converted, std::string& reason) {
  const Stage probe{.op = converted.op, .inputs = converted.types};
  const auto allowed = [&](size_t input) -> const std::vector<DType>& {
    return std::ranges::find(converted.op->types, probe.operand(input).type, &TypeVariable::name)->allowed;
  };
  std::vector<TensorType> types = converted.types;
  std::set<DType> refused;
  for (size_t i = 0; i < types.size(); ++i) {
    const DType dtype = types[i].dtype;
    if (std::ranges::count(allowed(i), dtype) == 0) refused.insert(dtype);
    if (!refused.contains(dtype)) continue;
    types[i].dtype = allowed(i).front();
    reason = dtype == unsupported_dtype
                 ? "it works on a dtype that temper lacks"
                 : fmt::format("temper's {} does not take {}", converted.op->name, name_of(dtype));
  }
  return types;
}

// The stage's, unless that comes from a dtype that stood in.
DType output_dtype(const ConvertedOp& converted, const Stage& stage) {
  for (size_t i = 0; i < stage.inputs.size(); ++i) {
    if (stage.operand(i).type == stage.op->outputs.front().type) return converted.types[i].dtype;
  }
  const bool is_product = stage.attributes.has("out_dtype");
  return is_product && is_float(stage.output().dtype) ? converted.types[0].dtype : stage.output().dtype;
}

// Whether the output is the first input, element for element.
bool is_copy(const Stage& stage) {
  const TensorType& x = stage.inputs[0];
  if (x.dtype != stage.output().dtype || x.elements() != stage.output().elements()) return false;
  if (!stage.op->view) return stage.op->name == "identity" || stage.op->name == "cast";
  const ViewShape view = stage.op->view(stage, x.element_strides());
  const Shape contiguous = stage.output().element_strides();
  for (size_t axis = 0; axis < contiguous.size(); ++axis) {
    if (view.output[axis] > 1 && view.strides[axis] != contiguous[axis]) return false;
  }
  return true;
}

LoweredNode lower_to_ops(const std::vector<ConvertedOp>& all_converted, const NodeContext& node) {
  LoweredNode result;
  for (const ConvertedOp& converted : all_converted) {
    const std::vector<Setting> settings = settings_of(converted, result.reason);
    const OpCall call{
        make_stage(converted.op, accepted_types(converted, result.reason), settings, std::nullopt),
        converted.inputs};
    const TensorType output{converted.output.value_or(call.stage.output().shape),
                            output_dtype(converted, call.stage)};
    if (all_converted.size() == 1 && output.dtype == node.dtype(0) && is_copy(call.stage))
      return view_as(node, output.shape);
    if (converted.inputs.size() >= max_inputs) result.reason = "it has more inputs than a workload may";
    result.outputs.push_back(output);
    result.evaluators.push_back(evaluator_of(call, output.dtype, *node.folder));
    result.calls.push_back(call);
  }
  if (node.onnx->op == "CastLike") result.inputs_read = 1;
  if (!result.reason.empty()) result.calls.clear();
  return result;
}

}  // namespace

bool NodeLowering::knows(const std::string& op) const {
  static const ShapeFunctions views = view_ops();
  static const ShapeFunctions folded = constant_ops();
  return has_schema(names_, op) || views.contains(op) || folded.contains(op);
}

LoweredNode NodeLowering::lower(const NodeContext& node) const {
  const ShapeFunction function = find_shape_function(node.onnx->op);
  std::string reason = "temper has no such op";
  try {
    if (const std::vector<ConvertedOp> all_converted = convert_node(ops_, names_, node);
        !all_converted.empty()) {
      LoweredNode result = lower_to_ops(all_converted, node);
      if (result.reason.empty() || function == nullptr) return result;
      reason = result.reason;
    }
  } catch (const std::runtime_error& error) {
    // An op with both a schema and a rule has forms that only the rule knows.
    if (function == nullptr) throw;
    reason = error.what();
  }
  if (function == nullptr) throw CannotInfer("temper has no such op, and no rule for its shapes");
  LoweredNode result = function(node);
  if (result.reason.empty()) result.reason = reason;
  return result;
}

}  // namespace temper::graph

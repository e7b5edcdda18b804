// Converts an ONNX node to one of temper's ops: its name, its inputs and its attributes. Most ops are the
// same in both. The others differ in which inputs are attributes, in their shapes, or from one opset to the
// next.
#pragma once

#include "graph/ir/node_context.h"
#include "schedules/ops/op_table.h"

namespace temper::graph {

// A use of an op that its schema has yet to check.
struct ConvertedOp {
  std::shared_ptr<const OpSchema> op;
  std::vector<const TensorInfo*> inputs;
  std::vector<TensorType> types;  // As the op sees the inputs.
  std::map<std::string, std::string> attributes;
  std::optional<Shape> output;        // As the model sees it, where the op sees it in another shape.
  std::optional<DType> output_dtype;  // One that the op's attributes can't name.
  std::string reason;  // Why the op would not compute what the node does. Its shapes are still the node's.
};

// `known` is `ops.names()`, which is too slow to ask for at every node.
bool has_schema(const Names& known, const std::string& op);

// For a node that has a schema. Throws CannotInfer if a shape
// depends on values that are not known.
ConvertedOp convert_node(const OpTable& ops, const NodeContext& node);

}  // namespace temper::graph

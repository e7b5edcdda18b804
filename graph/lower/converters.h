// How ONNX's nodes are spelt as temper's ops. Most have the same name, inputs and attributes.
#pragma once

#include "graph/ir/node_context.h"
#include "schedules/ops/op_table.h"

namespace temper::graph {

// A stage that its schema has yet to check.
struct ConvertedOp {
  std::shared_ptr<const OpSchema> op;
  std::vector<const TensorInfo*> inputs;
  std::vector<TensorType> types;  // As the op sees the inputs.
  std::map<std::string, std::string> attributes;
  std::optional<Shape> output;  // As the model sees it, where the op sees it in another shape.
};

bool has_schema(const Names& known, const std::string& op);

// One for each output that temper computes. None if it has no such op. Throws CannotInfer for a form that it
// lacks. `known` is `ops.names()`, which is too slow to ask for at every node.
std::vector<ConvertedOp> convert_node(const OpTable& ops, const Names& known, const NodeContext& node);

}  // namespace temper::graph

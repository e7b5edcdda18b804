// How ONNX's nodes are spelt as temper's ops. Most have the same name, inputs and attributes.
#pragma once

#include "graph/lower/site.h"
#include "schedules/ops/op_table.h"

namespace temper::graph {

// A stage that its schema has yet to check.
struct Draft {
  std::shared_ptr<const OpSchema> op;
  std::vector<const Tensor*> inputs;
  std::vector<TensorType> types;  // As the op sees the inputs.
  std::map<std::string, std::string> attributes;
  std::optional<Shape> output;  // As the model sees it, where the op sees it in another shape.
};

bool has_schema(const Names& known, const std::string& op);

// One for each output that temper computes. None if it has no such op. Throws Unknown for a form that it
// lacks. `known` is `ops.names()`, which is too slow to ask for at every node.
std::vector<Draft> drafts_of(const OpTable& ops, const Names& known, const Site& site);

}  // namespace temper::graph

// Builds the small ONNX graph that a decomposition puts in place of one node. Tensors are known by their
// names.
#pragma once

#include "graph/ir/node_context.h"

namespace temper::graph {

class GraphBuilder {
 public:
  explicit GraphBuilder(const NodeContext& node);

  // The node's input with that number.
  const std::string& input(size_t number) const { return graph_.inputs.at(number).name; }

  // Adds a node, and gives its output.
  std::string add(std::string op, Names inputs, const Values& attributes = {});
  std::string add_with(std::string op, Names inputs, Attributes attributes);

  // Constants: an i64, a list of them, the i64s from `start` below `limit`, and a scalar of another's dtype.
  std::string integer(int64_t value) { return add("Constant", {}, {{"value_int", value}}); }
  std::string list(const Integers& values) { return add("Constant", {}, {{"value_ints", values}}); }
  std::string range(int64_t start, int64_t limit, int64_t step = 1);
  std::string number_like(double value, const std::string& other);

  std::string reshaped(const std::string& x, const Shape& shape);

  // The last node's output becomes the graph's.
  Graph finish() &&;

 private:
  const Node& node_;
  Graph graph_;
};

}  // namespace temper::graph

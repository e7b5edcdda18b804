#include "graph/rewrite/graph_builder.h"

#include <fmt/core.h>

namespace temper::graph {

// The names start with the output's, which keeps them apart from it, and shows in messages where they belong.
GraphBuilder::GraphBuilder(const NodeContext& node) : node_(*node.onnx) {
  for (size_t i = 0; i < node.inputs.size(); ++i)
    graph_.inputs.push_back({fmt::format("{}/input {}", node_.outputs.front(), i)});
}

std::string GraphBuilder::add_with(std::string op, Names inputs, Attributes attributes) {
  std::string output = fmt::format("{}/{}", node_.outputs.front(), graph_.nodes.size());
  graph_.nodes.push_back({.op = std::move(op),
                          .name = node_.name,
                          .inputs = std::move(inputs),
                          .outputs = {output},
                          .attributes = std::move(attributes)});
  return output;
}

std::string GraphBuilder::add(std::string op, Names inputs, const Values& attributes) {
  Attributes held;
  for (const auto& [name, value] : attributes) held[name].value = value;
  return add_with(std::move(op), std::move(inputs), std::move(held));
}

std::string GraphBuilder::range(int64_t start, int64_t limit, int64_t step) {
  return add("Range", {integer(start), integer(limit), integer(step)});
}

std::string GraphBuilder::number_like(double value, const std::string& other) {
  return add("CastLike", {add("Constant", {}, {{"value_float", value}}), other});
}

std::string GraphBuilder::reshaped(const std::string& x, const Shape& shape) {
  return add("Reshape", {x, list(shape)}, {{"allowzero", int64_t{1}}});
}

Graph GraphBuilder::finish() && {
  graph_.outputs.push_back({graph_.nodes.back().outputs.front() = node_.outputs.front()});
  return std::move(graph_);
}

}  // namespace temper::graph

#include "graph/decompose/graph_builder.h"

#include <fmt/core.h>

#include <algorithm>

#include "graph/shapes/quantized_ops.h"
#include "schedules/ops/geometry.h"

namespace temper::graph {

Symbol Symbol::then(std::string op, const Values& attributes) const {
  return builder->add(std::move(op), {*this}, attributes);
}

Symbol Symbol::reshaped(const Shape& shape) const {
  return builder->add("Reshape", {*this, builder->list(shape)}, {{"allowzero", int64_t{1}}});
}

Symbol Symbol::transposed(const Integers& perm) const {
  return perm.size() < 2 ? *this : then("Transpose", {{"perm", perm}});
}

Symbol Symbol::sliced(int64_t axis, int64_t start, int64_t end, int64_t step) const {
  return builder->add("Slice", {*this, builder->list({start}), builder->list({end}), builder->list({axis}),
                                builder->list({step})});
}

Symbol Symbol::expanded(const Shape& shape) const {
  return builder->add("Expand", {*this, builder->list(shape)});
}

Symbol Symbol::reduced(std::string op, const Integers& axes) const {
  return builder->add(std::move(op), {*this, builder->list(axes)}, {{"noop_with_empty_axes", int64_t{1}}});
}

Symbol operator+(const Symbol& left, const Symbol& right) { return left.builder->add("Add", {left, right}); }
Symbol operator-(const Symbol& left, const Symbol& right) { return left.builder->add("Sub", {left, right}); }
Symbol operator*(const Symbol& left, const Symbol& right) { return left.builder->add("Mul", {left, right}); }
Symbol operator/(const Symbol& left, const Symbol& right) { return left.builder->add("Div", {left, right}); }

// The names start with the output's, which keeps them apart from it, and shows in messages where they belong.
GraphBuilder::GraphBuilder(const NodeContext& node, int64_t most_nodes)
    : node_(node), most_nodes_(most_nodes) {
  graph_.inputs.resize(node.inputs.size());
  inputs_.resize(node.inputs.size());
  for (size_t i = 0; i < node.inputs.size(); ++i)
    inputs_[i] = {this, graph_.inputs[i].name = fmt::format("{}/input {}", node.onnx->outputs.front(), i)};
}

Symbol GraphBuilder::input(size_t number) const {
  node_.tensor(number);
  return inputs_[number];
}

Symbol GraphBuilder::input_as(size_t number, DType dtype) {
  return node_.dtype(number) == dtype ? input(number) : cast(input(number), dtype);
}

void GraphBuilder::widen_inputs() {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (node_.has(i) && is_float(node_.dtype(i)) && node_.dtype(i) != DType::f32)
      inputs_[i] = cast(inputs_[i], DType::f32);
  }
}

Symbol GraphBuilder::add_with(std::string op, const Symbols& inputs, Attributes attributes) {
  if (std::ssize(graph_.nodes) >= most_nodes_) throw CannotInfer("spelt out, it is past the limit on nodes");
  Symbol output{this, fmt::format("{}/{}", node_.onnx->outputs.front(), graph_.nodes.size())};
  graph_.nodes.push_back({.op = std::move(op),
                          .name = node_.onnx->name,
                          .inputs = names_of(inputs),
                          .outputs = {output.name},
                          .attributes = std::move(attributes)});
  return output;
}

Symbol GraphBuilder::add(std::string op, const Symbols& inputs, const Values& attributes) {
  Attributes held;
  for (const auto& [name, value] : attributes) held[name].value = value;
  return add_with(std::move(op), inputs, std::move(held));
}

Symbol GraphBuilder::constant(const std::string& attribute, const Value& value) {
  Symbol& held = constants_[attribute + value_text(value)];
  if (held.name.empty()) held = add("Constant", {}, {{attribute, value}});
  return held;
}

Symbol GraphBuilder::range(int64_t start, int64_t limit, int64_t step) {
  return add("Range", {integer(start), integer(limit), integer(step)});
}

Symbol GraphBuilder::number(double value, DType dtype) {
  return dtype == DType::f32 ? real(value) : cast(real(value), dtype);
}

Symbol GraphBuilder::cast(const Symbol& x, DType dtype) {
  return x.then("Cast", {{"to", code_of_dtype(dtype)}});
}

Symbol GraphBuilder::where(const Symbol& condition, const Symbol& yes, const Symbol& no) {
  return add("Where", {condition, yes, no});
}

// As a tree, since a workload has only so many inputs.
Symbol GraphBuilder::concat(Symbols parts, int64_t axis) {
  constexpr int64_t most_joined = 128;
  while (parts.size() > 1) {
    const Symbols all = std::exchange(parts, {});
    for (auto first = all.begin(); first != all.end();) {
      const auto end = first + std::min<int64_t>(most_joined, all.end() - first);
      parts.push_back(end - first == 1 ? *first : add("Concat", Symbols(first, end), {{"axis", axis}}));
      first = end;
    }
  }
  return parts.front();
}

Symbol GraphBuilder::in_nchw(const Symbol& image, FunctionRef<Symbol(const Symbol&)> op) const {
  if (!has_channels_last(node_)) return op(image);
  AxisOrder channels_first = plain_order(node_.shape(0, 3).size());
  std::rotate(channels_first.begin() + 1, channels_first.end() - 1, channels_first.end());
  return op(image.transposed(channels_first)).transposed(channels_last_order(channels_first.size()));
}

Graph GraphBuilder::finish(const Symbols& outputs) && {
  const Names& names = node_.onnx->outputs;
  for (size_t i = 0; i < names.size(); ++i) {
    graph_.outputs.push_back({names[i]});
    if (names[i].empty()) continue;
    if (i >= outputs.size()) throw CannotInfer("temper gives only its first output");
    // The last node gives a single output itself.
    if (outputs.size() > 1 || graph_.nodes.empty() || graph_.nodes.back().outputs.front() != outputs[i].name)
      outputs[i].then("Identity");
    graph_.nodes.back().outputs.front() = names[i];
  }
  return std::move(graph_);
}

}  // namespace temper::graph

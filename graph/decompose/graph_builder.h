// Builds the small ONNX graph that a decomposition puts in place of one node. Its tensors are symbols, whose
// arithmetic adds nodes, so that a decomposition reads like the op's formula.
#pragma once

#include "graph/ir/node_context.h"

namespace temper::graph {

class GraphBuilder;

// One with no name stands for an optional input that is left out.
struct Symbol {
  GraphBuilder* builder = nullptr;
  std::string name;

  bool is_given() const { return !name.empty(); }

  // The op, with this as its only input.
  Symbol then(std::string op, const Values& attributes = {}) const;
  Symbol reshaped(const Shape& shape) const;
  Symbol transposed(const Integers& perm) const;
  Symbol sliced(int64_t axis, int64_t start, int64_t end, int64_t step = 1) const;
  Symbol expanded(const Shape& shape) const;
  // By one of the Reduce ops, which keeps the axes.
  Symbol reduced(std::string op, const Integers& axes) const;
};

using Symbols = std::vector<Symbol>;

Symbol operator+(const Symbol& left, const Symbol& right);
Symbol operator-(const Symbol& left, const Symbol& right);
Symbol operator*(const Symbol& left, const Symbol& right);
Symbol operator/(const Symbol& left, const Symbol& right);

class GraphBuilder {
 public:
  // It throws CannotInfer rather than hold more than that many nodes.
  GraphBuilder(const NodeContext& node, int64_t most_nodes);
  GraphBuilder(const GraphBuilder&) = delete;
  GraphBuilder& operator=(const GraphBuilder&) = delete;

  // The node's input with that number. Rejects a node that lacks it.
  Symbol input(size_t number) const;
  Symbol input_as(size_t number, DType dtype);
  Symbol optional_input(size_t number) const { return node_.has(number) ? inputs_[number] : Symbol(); }

  // From now on, the inputs that are 16-bit floats come as f32.
  void widen_inputs();

  // Adds a node, and gives its output.
  Symbol add(std::string op, const Symbols& inputs, const Values& attributes = {});
  Symbol add_with(std::string op, const Symbols& inputs, Attributes attributes);

  // Constants of i64 and of f32. `range` has the i64s from `start` below `limit`.
  Symbol integer(int64_t value) { return constant("value_int", value); }
  Symbol list(const Integers& values) { return constant("value_ints", values); }
  Symbol range(int64_t start, int64_t limit, int64_t step = 1);
  Symbol real(double value) { return constant("value_float", value); }
  Symbol reals(const Reals& values) { return add("Constant", {}, {{"value_floats", values}}); }
  Symbol number(double value, DType dtype);

  Symbol cast(const Symbol& x, DType dtype);
  Symbol where(const Symbol& condition, const Symbol& yes, const Symbol& no);
  Symbol concat(Symbols parts, int64_t axis);

  // Applies one of ONNX's image ops to an image in the node's own layout, which may be NHWC.
  Symbol in_nchw(const Symbol& image, FunctionRef<Symbol(const Symbol&)> op) const;

  // Throws CannotInfer if the node names more outputs than these.
  Graph finish(const Symbols& outputs) &&;

 private:
  Symbol constant(const std::string& attribute, const Value& value);

  NodeContext node_;
  int64_t most_nodes_;
  Graph graph_;
  Symbols inputs_;
  std::map<std::string, Symbol> constants_;  // Each is added once.
};

}  // namespace temper::graph

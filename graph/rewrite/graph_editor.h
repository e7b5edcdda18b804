// What rewrites do to a lowered graph: find the call that gives a tensor, add calls, and replace them.
//
// Nothing is deleted here. A call that a rewrite has bypassed is only marked, and is left out once the reads
// are counted again, unless something else still reads it.
#pragma once

#include <unordered_map>

#include "graph/ir/lowered_graph.h"
#include "schedules/ops/op_table.h"

namespace temper::graph {

// A tensor as an op sees it, in a shape with as many elements.
struct SeenTensor {
  const TensorInfo* tensor = nullptr;
  Shape shape;

  DType dtype() const { return tensor->type->dtype; }
  int64_t elements() const { return product(shape); }
};

SeenTensor seen_input(const OpCall& call, size_t input);
std::vector<SeenTensor> seen_inputs(const OpCall& call);

// As `make_stage`, with those of the attributes that the op has.
Stage stage_with(std::shared_ptr<const OpSchema> op, std::vector<TensorType> inputs,
                 const Values& attributes);

class GraphEditor {
 public:
  // It needs `lowered.reads`, and leaves them as they were, but that each new tensor has one reader.
  GraphEditor(LoweredGraph& lowered, const OpTable& ops);

  // Calls `visit` for each operation that has calls, which is the current one meanwhile. Going backward, it
  // meets those that it adds too. Says whether the graph has changed.
  enum class Order : uint8_t { forward, backward };
  bool walk(Order order, FunctionRef<void(Operation&)> visit);

  // The one call that gives the tensor, or what it views, as its result. Null if there is none, or if `op` is
  // given and is not its op.
  const OpCall* producer(const TensorInfo* tensor, std::string_view op = "") const;
  // The same, if the tensor has only one reader.
  const OpCall* own_producer(const TensorInfo* tensor, std::string_view op = "") const;
  // Of any output.
  const Operation* operation_of(const TensorInfo* tensor) const;
  bool has_one_reader(const TensorInfo* tensor) const;

  // Nothing unless it is a constant that can be read. Reading builds it into the model.
  std::optional<Reals> numbers(const TensorInfo* tensor) const;

  OpCall call_of(const std::string& op, const std::vector<SeenTensor>& inputs,
                 const Values& attributes = {}) const;

  // These put a new operation before the current one, and give its result.
  SeenTensor add(OpCall call);
  SeenTensor constant(const TensorType& type, Evaluator evaluator);
  SeenTensor number(double value, DType dtype);
  SeenTensor cast(const SeenTensor& x, DType dtype);  // Unless it has that dtype.

  // Puts a call after the current operation, to give the output with that number. It gives, in its place,
  // a new tensor of the type that its own call has by now, which `make` gets.
  void follow(size_t output, FunctionRef<OpCall(const SeenTensor&)> make);

  // The current operation becomes that call, or a view of that tensor. What gave its inputs is bypassed.
  void replace(OpCall call);
  void replace_by_view(const TensorInfo* source);

  // The operation that gives the tensor runs only if something still reads it.
  void bypass(const TensorInfo* tensor);

 private:
  using Place = std::list<Operation>::iterator;

  const TensorInfo* new_tensor(const TensorType& type, bool is_constant, Evaluator evaluator = nullptr);
  void insert(Place before, const std::string& op, std::vector<OpCall> calls, const TensorInfo* output);
  void bypass_inputs();

  LoweredGraph& lowered_;
  const OpTable& ops_;
  Place place_;
  std::unordered_map<const TensorInfo*, Operation*> producers_;
  std::unordered_multimap<const TensorInfo*, TensorInfo*> sharers_;  // Each storage itself, and its views.
  bool has_changed_ = false;
};

}  // namespace temper::graph

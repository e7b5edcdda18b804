// The graph that passes and executors work on: a model at one value of each dimension, as a flat list of
// operations in topological order, with every shape that can be known. lower/lower_graph.h makes it.
//
// Unsupported nodes stay in it, so that `import` can still list the model's other workloads.
#pragma once

#include <list>

#include "graph/ir/node_context.h"

namespace temper::graph {

enum class NodeStatus : uint8_t {
  run,       // Kernels compute it in every run.
  view,      // It gives its input's memory another shape.
  folded,    // Its outputs are constants.
  replaced,  // It is part of a pattern that became one op.
  unsupported
};

// A node of the model, or of a function or decomposition that was inlined, with what it was lowered to.
struct Operation {
  Node node;                              // With its references to a function's attributes filled in.
  std::vector<const TensorInfo*> inputs;  // Null where the node has none.
  std::vector<const TensorInfo*> outputs;
  NodeStatus status = NodeStatus::unsupported;
  std::string reason;         // Why it is left out.
  std::vector<OpCall> calls;  // They give the first few outputs, in turn. A folded node may have them too.
  std::optional<OpCall> unsplit;  // Of a split, whose calls are slices.
  bool is_in_pattern = false;     // It is replaced, unless something outside the pattern reads it.
  bool is_counted = true;         // False for the nodes that temper adds to the model's.

  // There is either one call, or each has one output.
  std::span<const TensorInfo* const> outputs_of(size_t call) const {
    return std::span(outputs).subspan(call, calls[call].stage.outputs.size());
  }
  size_t computed_outputs() const { return calls.size() == 1 ? calls[0].stage.outputs.size() : calls.size(); }
};

// Its parts point at each other and into the model, so it stays where it was made.
struct LoweredGraph {
  LoweredGraph() = default;
  LoweredGraph(const LoweredGraph&) = delete;
  LoweredGraph& operator=(const LoweredGraph&) = delete;

  std::list<TensorInfo> tensors;
  std::list<Operation> operations;  // Each comes after those whose outputs it reads.
  std::vector<Operation>
      dequantizations;  // The DequantizeLinear nodes, as they were before being decomposed.
  // Each node that was decomposed, without its outputs, and how many operations came before its parts.
  std::vector<std::pair<size_t, Operation>> decomposed;
  std::vector<const TensorInfo*> inputs;
  std::vector<const TensorInfo*> outputs;
  // How often each tensor's memory is read at run time, through any view of it. The caller reads the outputs.
  std::map<const TensorInfo*, int64_t> reads;
  ConstantFolder folder;

  bool has_one_reader(const TensorInfo* tensor) const { return reads.at(tensor->storage()) == 1; }
};

}  // namespace temper::graph

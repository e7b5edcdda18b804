// A model at one value of each dimension: a flat list of nodes, with every shape that can be known.
#pragma once

#include <deque>

#include "graph/lower/lowering.h"
#include "graph/onnx/dimensions.h"

namespace temper::graph {

// Once functions are inlined.
constexpr int64_t max_nodes = 200'000;

enum class Role : uint8_t { run, view, folded, replaced, left_out };

// A model that is only read for its shapes may have been saved with its weights as inputs.
enum class Inputs : uint8_t { may_be_weights, are_data };

struct Operation {
  Node node;                          // With its references to a function's attributes filled in.
  std::vector<const Tensor*> inputs;  // Null where the node has none.
  std::vector<const Tensor*> outputs;
  Role role = Role::left_out;
  std::string reason;            // Why it is left out.
  std::vector<Launch> launches;  // For each of the first few outputs. A folded node may have them too.
  bool is_in_pattern = false;    // It is replaced, unless something outside the pattern reads it.
  bool is_counted = true;        // False for the constants and views that spelling out a node adds.
};

// Its parts point at each other and into the model, so it stays where it was made.
struct Trace {
  // Inlines functions, decompositions, and the taken branch of each If whose condition is a constant. Rejects
  // a model that could not run at these sizes, naming the node.
  Trace(const Model& model, const Dimensions& dimensions, const Lowering& lowering, Inputs kind);
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;

  std::deque<Tensor> tensors;
  std::deque<Operation> operations;  // Each comes after those whose outputs it reads.
  std::vector<const Tensor*> inputs;
  std::vector<const Tensor*> outputs;
  // How often each tensor's memory is read at run time, through any view of it. The caller reads the outputs.
  std::map<const Tensor*, int64_t> reads;
  ConstantFolder folder;
};

// Rejects a model that would take too long to trace that many times.
void check_traced_nodes(const Trace& trace, size_t combinations);

}  // namespace temper::graph

// Parses an Einsum's equation, such as `bij,bjk->bik`, for its shape function and its decomposition.
#pragma once

#include "graph/ir/node_context.h"

namespace temper::graph {

// Each string has a label for each axis. Those that "..." stands for are characters that are no letters.
struct EinsumEquation {
  Names inputs;
  std::string output;
  std::map<char, int64_t> sizes;  // An input may have 1 instead.
};

// Rejects one that does not fit the node's inputs.
EinsumEquation einsum_equation(const NodeContext& node);

}  // namespace temper::graph

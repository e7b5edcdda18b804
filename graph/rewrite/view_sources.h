// Follows a tensor back through the calls that only pick, repeat or reorder elements, to the tensors from
// which it could be read in place.
#pragma once

#include "graph/rewrite/graph_editor.h"
#include "graph/rewrite/strided_view.h"

namespace temper::graph {

struct ViewSource {
  const TensorInfo* tensor;
  StridedView view;                       // Of the tensor that was followed, in this one.
  std::vector<const TensorInfo*> copies;  // The results on the way, which reading from here does without.
  std::vector<const OpCall*> scalings;  // Those of the calls on the way that multiply or divide by a number.
};

enum class Scalings : uint8_t { stop, follow };

// The tensor itself, and then ever earlier ones. It must have elements.
std::vector<ViewSource> view_sources(const GraphEditor& editor, const TensorInfo* tensor,
                                     Scalings scalings = Scalings::stop);

// If the call multiplies or divides an input by a constant number: which input that is.
std::optional<size_t> scaled_input(const OpCall& call);

// What those calls multiply by, together. Reading that builds it into the model.
std::optional<double> factor_of(const GraphEditor& editor, std::span<const OpCall* const> scalings);

// A factor as the attribute of a product. Nothing for one far from 1, whose place in the model may be what
// keeps the sums within the range of f32.
std::optional<double> movable_factor(double factor);

}  // namespace temper::graph

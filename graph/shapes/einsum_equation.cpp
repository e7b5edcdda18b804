#include "graph/shapes/einsum_equation.h"

#include <algorithm>

#include "core/error.h"
#include "graph/shapes/shape_functions.h"

namespace temper::graph {
namespace {

// "..." becomes the characters from `dots` down to 1.
std::string axis_labels(const std::string& term, size_t dots) {
  std::string labels;
  for (; dots > 0; --dots) labels += static_cast<char>(dots);
  return replace_all(term, "...", labels);
}

}  // namespace

EinsumEquation einsum_equation(const NodeContext& node) {
  const std::string text = replace_all(node.get<std::string>("equation"), " ", "");
  const size_t arrow = text.find("->");
  EinsumEquation equation;
  std::map<char, int> uses;
  size_t most_dots = 0;
  for (const std::string& term : split(text.substr(0, arrow), ",")) {
    const Shape& shape = node.shape(equation.inputs.size());
    const size_t dots = shape.size() - std::min(shape.size(), axis_labels(term, 0).size());
    const std::string& labels = equation.inputs.emplace_back(axis_labels(term, dots));
    if (labels.size() != shape.size()) reject("{} doesn't fit {}", quote(term), shape_text(shape));
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      int64_t& size = equation.sizes.try_emplace(labels[axis], 1).first->second;
      size = checked_broadcast({size}, {shape[axis]}).front();
      ++uses[labels[axis]];
    }
    most_dots = std::max(most_dots, dots);
  }
  std::string output = arrow == std::string::npos ? "..." : text.substr(arrow + 2);
  for (const auto& [label, count] : uses) {
    if (arrow == std::string::npos && label >= 'A' && count == 1) output += label;
  }
  equation.output = axis_labels(output, most_dots);
  for (const char label : equation.output) {
    if (!uses.contains(label)) reject("{} has an output label that no input has", quote(text));
  }
  return equation;
}

}  // namespace temper::graph

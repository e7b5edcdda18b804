#include <algorithm>

#include "graph/sizes/caches.h"

namespace temper::graph {
namespace {

// The input that one of a node's outputs continues.
std::optional<size_t> past_of(const Node& node, size_t output, size_t rank) {
  struct Rule {
    std::string_view op;
    size_t first_output;
    size_t first_input;
    size_t count;
  };
  constexpr std::array<Rule, 4> rules{{{"Attention", 1, 4, 2},
                                       {"com.microsoft.Attention", 1, 4, 1},
                                       {"com.microsoft.GroupQueryAttention", 1, 3, 2},
                                       {"com.microsoft.MultiHeadAttention", 1, 6, 2}}};
  for (const Rule& rule : rules) {
    if (node.op == rule.op && output >= rule.first_output && output < rule.first_output + rule.count)
      return rule.first_input + output - rule.first_output;
  }
  if (node.op != "Concat" && node.op != "TensorScatter") return std::nullopt;
  const auto axis = node.attributes.find("axis");
  const bool is_on_rows = axis == node.attributes.end()
                              ? node.op == "TensorScatter"
                              : axis->second.value == Value(int64_t{-2}) ||
                                    axis->second.value == Value(static_cast<int64_t>(rank) - 2);
  return is_on_rows ? std::optional<size_t>(0) : std::nullopt;
}

}  // namespace

std::vector<CachePorts> find_caches(const Graph& graph) {
  std::map<std::string_view, std::pair<const Node*, size_t>> producers;
  for (const Node& node : graph.nodes) {
    for (size_t i = 0; i < node.outputs.size(); ++i) producers[node.outputs[i]] = {&node, i};
  }
  // Past any Identity, and a Concat of one input.
  const auto source_of = [&](std::string_view name) {
    for (size_t steps = 0; steps < graph.nodes.size() && producers.contains(name); ++steps) {
      const Node& node = *producers.at(name).first;
      if ((node.op != "Identity" && node.op != "Concat") || node.inputs.size() != 1) break;
      name = node.inputs[0];
    }
    return name;
  };
  std::vector<CachePorts> caches;
  for (size_t present = 0; present < graph.outputs.size(); ++present) {
    const auto producer = producers.find(source_of(graph.outputs[present].name));
    if (producer == producers.end()) continue;
    const auto [node, output] = producer->second;
    for (size_t past = 0; past < graph.inputs.size(); ++past) {
      const Declaration& input = graph.inputs[past];
      if (!input.sizes || input.sizes->size() < 3 || !input.dtype || bits_of(*input.dtype) < 8) continue;
      const std::optional<size_t> place = past_of(*node, output, input.sizes->size());
      if (place && *place < node->inputs.size() && source_of(node->inputs[*place]) == input.name &&
          std::ranges::count(caches, past, &CachePorts::past) == 0)
        caches.push_back({past, present, input.sizes->size() - 2});
    }
  }
  return caches;
}

}  // namespace temper::graph

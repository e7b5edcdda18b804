// Puts a graph's nodes in an order in which they can run.
#include "graph/onnx/model.h"

#include <set>
#include <unordered_map>

#include "core/error.h"

namespace temper::graph {
namespace {

// Its inputs, and what the graphs inside it take from outside.
std::vector<std::string_view> names_read(const Node& node) {
  std::vector<std::string_view> names(node.inputs.begin(), node.inputs.end());
  for (const auto& [name, attribute] : node.attributes) {
    if (!attribute.graph) continue;
    std::set<std::string_view> own;
    for (const Declaration& input : attribute.graph->inputs) own.insert(input.name);
    for (const StoredTensor& tensor : attribute.graph->initializers) own.insert(tensor.name);
    for (const Node& inner : attribute.graph->nodes) {
      for (const std::string_view read : names_read(inner)) {
        if (!own.contains(read)) names.push_back(read);
      }
      own.insert(inner.outputs.begin(), inner.outputs.end());
    }
  }
  return names;
}

std::vector<size_t> order_of(const std::vector<Node>& nodes) {
  std::unordered_map<std::string_view, size_t> writers;
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const std::string& output : nodes[i].outputs) {
      if (!output.empty() && !writers.emplace(output, i).second) reject("two nodes write {}", quote(output));
    }
  }
  std::vector<size_t> waiting_for(nodes.size());
  std::vector<std::vector<size_t>> readers(nodes.size());
  std::set<size_t> ready;
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const std::string_view name : names_read(nodes[i])) {
      if (!writers.contains(name)) continue;
      readers[writers.at(name)].push_back(i);
      ++waiting_for[i];
    }
    if (waiting_for[i] == 0) ready.insert(i);
  }
  std::vector<size_t> order;
  while (!ready.empty()) {
    order.push_back(ready.extract(ready.begin()).value());
    for (const size_t reader : readers[order.back()]) {
      if (--waiting_for[reader] == 0) ready.insert(reader);
    }
  }
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (waiting_for[i] > 0) reject("{} {} waits for a cycle of nodes", nodes[i].op, quote(nodes[i].name));
  }
  return order;
}

}  // namespace

void sort_nodes(std::vector<Node>& nodes) {
  std::vector<Node> sorted;
  sorted.reserve(nodes.size());
  for (const size_t index : order_of(nodes)) sorted.push_back(std::move(nodes[index]));
  nodes = std::move(sorted);
}

}  // namespace temper::graph

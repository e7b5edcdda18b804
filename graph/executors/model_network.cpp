#include "graph/executors/model_network.h"

#include <algorithm>
#include <set>

#include "core/error.h"
#include "graph/executors/network_builder.h"
#include "graph/lower/lower_graph.h"

namespace temper::graph {
namespace {

// Those whose results an output is made from. A folded node needs no more than its inputs' shapes.
std::vector<const Operation*> needed_operations(const LoweredGraph& lowered) {
  std::set<const TensorInfo*> wanted(lowered.outputs.begin(), lowered.outputs.end());
  std::vector<const TensorInfo*> read_inside;  // By the nodes in a Loop or the like, which follow it.
  std::vector<const Operation*> needed;
  for (auto operation = lowered.operations.rbegin(); operation != lowered.operations.rend(); ++operation) {
    if (operation->status == NodeStatus::folded) continue;
    const std::vector<const TensorInfo*>& inputs = operation->inputs;
    if (operation->outputs.empty()) {
      read_inside.insert(read_inside.end(), inputs.begin(), inputs.end());
      continue;
    }
    if (std::ranges::any_of(operation->outputs,
                            [&](const auto* output) { return wanted.contains(output); })) {
      needed.push_back(&*operation);
      wanted.insert(inputs.begin(), inputs.end());
      wanted.insert(read_inside.begin(), read_inside.end());
    }
    read_inside.clear();
  }
  return needed;
}

// A node that is left out only for what came before it is not to blame, unless temper lacks its op too.
void check_runnable(const LoweredGraph& lowered, const NodeLowering& lowering) {
  std::map<std::pair<std::string, std::string>, int64_t> lacking;
  for (const Operation* operation : needed_operations(lowered)) {
    if (operation->status != NodeStatus::unsupported) continue;
    const bool is_blind =
        std::ranges::any_of(operation->inputs, [](const TensorInfo* input) { return input && !input->type; });
    const bool is_known = lowering.knows(operation->node.op);
    if (!is_blind || !is_known) ++lacking[{operation->node.op, is_known ? operation->reason : ""}];
  }
  Names list;
  for (const auto& [cause, count] : lacking) {
    const auto& [op, reason] = cause;
    list.push_back(
        fmt::format("{} ({}{})", printable(op), counted(count, "node"), reason.empty() ? "" : ": " + reason));
  }
  if (!list.empty()) reject("temper can't run these ops: {}", join(list));
  for (const auto* ports : {&lowered.inputs, &lowered.outputs}) {
    for (const TensorInfo* port : *ports) {
      if (!port->type || port->type->dtype == unsupported_dtype)
        reject("{} is not a tensor of a known shape and of one of temper's dtypes", quote(port->name));
    }
  }
}

// Only those that vary.
std::string sizes_text(Dimensions own, std::span<const Dimensions> all) {
  std::erase_if(own, [&](const auto& dimension) {
    return std::ranges::all_of(
        all, [&](const Dimensions& other) { return other.at(dimension.first) == dimension.second; });
  });
  return dimensions_text(own);
}

}  // namespace

Network network_of(const OpTable& ops, const std::shared_ptr<const Model>& model, const Names& dims,
                   Names& notes) {
  std::vector<Dimensions> combinations = bind_dimensions(model->graph, dims, notes);
  std::ranges::sort(combinations);
  combinations.erase(std::ranges::unique(combinations).begin(), combinations.end());
  const NodeLowering lowering(ops);
  SharedParts shared{ops, combinations.size() > 1, ConstantPool(model)};
  Network network{.inputs = names_of(model->graph.inputs), .outputs = names_of(model->graph.outputs)};
  if (network.outputs.empty() || std::ranges::count(network.outputs, "") != 0)
    reject("it has no named output");
  if (std::max(network.inputs.size(), network.outputs.size()) > max_ports)
    reject("it has more inputs or outputs than the limit of {}", max_ports);
  for (const Dimensions& dimensions : combinations) {
    const auto add = [&] {
      const auto lowered = lower_graph(*model, dimensions, lowering, GraphInputs::are_data);
      check_lowering_cost(*lowered, combinations.size());
      check_runnable(*lowered, lowering);
      network.variants.push_back(build_variant(*lowered, shared));
    };
    dimensions.empty() ? add() : rejecting_at("at " + dimensions_text(dimensions), add);
    network.variants.back().sizes = sizes_text(dimensions, combinations);
  }
  network.constants = std::move(shared.pool).take();
  return network;
}

}  // namespace temper::graph

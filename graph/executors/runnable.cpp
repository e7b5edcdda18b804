#include "graph/executors/runnable.h"

#include <algorithm>
#include <set>

#include "core/error.h"
#include "schedules/network/network.h"

namespace temper::graph {
namespace {

// Those whose results an output is made from, with the nodes inside them. Of a constant's inputs, only
// constants are read: it takes no more than the shapes of the others.
std::vector<const Operation*> needed_operations(const LoweredGraph& lowered) {
  std::set<const TensorInfo*> wanted(lowered.outputs.begin(), lowered.outputs.end());
  std::vector<const Operation*> parts;  // The nodes in a Loop or the like, which follow it, and then itself.
  std::vector<const Operation*> needed;
  const auto is_wanted = [&](const TensorInfo* output) {
    const bool is_empty = output->is_constant && output->type && output->type->elements() == 0;
    return !is_empty && wanted.contains(output);
  };
  for (auto operation = lowered.operations.rbegin(); operation != lowered.operations.rend(); ++operation) {
    const bool is_folded = operation->status == NodeStatus::folded;
    if (is_folded &&
        (operation->outputs.empty() || operation->node.op == "Shape" || operation->node.op == "Size"))
      continue;
    parts.push_back(&*operation);
    if (operation->outputs.empty()) continue;
    if (std::ranges::none_of(operation->outputs, is_wanted)) parts.clear();
    for (const Operation* part : std::exchange(parts, {})) {
      needed.push_back(part);
      for (const TensorInfo* input : part->inputs) {
        if (input != nullptr && (!is_folded || input->is_constant)) wanted.insert(input);
      }
    }
  }
  return needed;
}

// It is neither run, nor a view, nor a constant that something can work out.
bool is_lacking(const Operation& operation) {
  if (operation.status != NodeStatus::folded) return operation.status == NodeStatus::unsupported;
  const TensorInfo& output = *operation.outputs.front();
  return operation.calls.empty() && !output.evaluator && output.viewed == nullptr;
}

// The nodes that are only inside a Loop, or after a lost shape, are not to blame unless temper lacks their
// op.
Names lacking_ops(const LoweredGraph& lowered, const NodeLowering& lowering) {
  std::map<std::pair<std::string, std::string>, int64_t> lacking;
  for (const Operation* operation : needed_operations(lowered)) {
    if (!is_lacking(*operation)) continue;
    const bool is_blind =
        operation->outputs.empty() ||
        std::ranges::any_of(operation->inputs, [](const TensorInfo* input) { return input && !input->type; });
    const bool is_known = lowering.knows(operation->node.op);
    if (!is_blind || !is_known) ++lacking[{operation->node.op, is_known ? operation->reason : ""}];
  }
  Names list;
  list.reserve(lacking.size());
  for (const auto& [cause, count] : lacking) {
    const auto& [op, reason] = cause;
    list.push_back(
        fmt::format("{} ({}{})", printable(op), counted(count, "node"), reason.empty() ? "" : ": " + reason));
  }
  return list;
}

}  // namespace

void check_ports(const Graph& graph) {
  if (graph.outputs.empty() || std::ranges::count(graph.outputs, "", &Declaration::name) != 0)
    reject("it has no named output");
  if (std::max(graph.inputs.size(), graph.outputs.size()) > max_ports)
    reject("it has more inputs or outputs than the limit of {}", max_ports);
}

void check_runnable(const LoweredGraph& lowered, const NodeLowering& lowering) {
  Names problems;
  const Names ops = lacking_ops(lowered, lowering);
  if (!ops.empty()) problems.push_back("temper can't run these ops: " + join(ops));
  for (const auto* ports : {&lowered.inputs, &lowered.outputs}) {
    for (const TensorInfo* port : *ports) {
      // Those ops may be why an output has no type.
      if (port->type ? port->type->dtype != unsupported_dtype : !ops.empty() && ports == &lowered.outputs)
        continue;
      problems.push_back(quote(port->name) +
                         " is not a tensor of a known shape and of one of temper's dtypes");
    }
  }
  if (!problems.empty()) reject("{}", join(problems, "; "));
}

}  // namespace temper::graph

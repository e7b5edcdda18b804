#include "schedules/dispatch/sequence/node.h"

#include <algorithm>
#include <array>

#include "core/error.h"
#include "schedules/dispatch/constants.h"

namespace temper::inline schedules {

std::vector<size_t> NetworkNode::packed_inputs() const {
  std::vector<size_t> found = constant_inputs(*pass);
  for (const size_t input : packable_inputs(*pass)) {
    if (inputs[input].kind == Slot::Kind::constant && std::ranges::count(found, input) == 0)
      found.push_back(input);
  }
  return found;
}

std::vector<NetworkNode> chain_nodes(std::span<const Pass> passes, std::span<const Slot> inputs) {
  std::vector<NetworkNode> nodes;
  nodes.reserve(passes.size());
  size_t outputs = 1;
  for (const Pass& pass : passes) {
    NetworkNode node{.name = pass.work.anchor().op->name,
                     .pass = std::make_shared<const Workload>(pass.work),
                     .outputs = {{Slot::Kind::result, nodes.size()}}};
    node.tuned_as = node.pass;
    node.outputs.resize(pass.work.outputs().size());
    for (Slot& further : std::span(node.outputs).subspan(1)) further = {Slot::Kind::output, outputs++};
    const size_t count = pass.work.inputs().size() - (pass.previous ? 1 : 0);
    node.inputs.assign(inputs.begin(), inputs.begin() + static_cast<ptrdiff_t>(count));
    inputs = inputs.subspan(count);
    if (pass.previous)
      node.inputs.insert(node.inputs.begin() + static_cast<ptrdiff_t>(*pass.previous),
                         nodes.back().outputs.front());
    nodes.push_back(std::move(node));
  }
  nodes.back().outputs.front() = {Slot::Kind::output, 0};
  return nodes;
}

// An op that checks its values reads them from memory, so it is the first of its pass.
void check_values(const std::string& node, const Workload& pass, std::span<const void* const> inputs) {
  const Stage& stage = pass.stages.front();
  if (!stage.op->check_values) return;
  std::array<reference::Input, 4> values;
  for (size_t i = 0; i < stage.inputs.size(); ++i) values.at(i) = {inputs[i], stage.inputs[i].dtype};
  try {
    stage.op->check_values(stage, std::span(values).first(stage.inputs.size()));
  } catch (const InputError& error) {
    reject("{}: {}", printable(node), error.what());
  }
}

}  // namespace temper::inline schedules

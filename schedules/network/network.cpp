#include "schedules/network/network.h"

#include <algorithm>

#include "core/error.h"
#include "schedules/ops/fusion.h"
#include "schedules/ops/schema_parts.h"

namespace temper::inline schedules {
namespace {

std::vector<NetworkNode> nodes_of(const Workload& workload, std::span<const Slot> given) {
  const std::vector<Pass> passes = split_into_passes(workload);
  std::vector<NetworkNode> nodes;
  size_t outputs = 1;
  for (const Pass& pass : passes) {
    NetworkNode node{.name = pass.work.anchor().op->name,
                     .pass = std::make_shared<const Workload>(pass.work),
                     .outputs = {{Slot::Kind::result, nodes.size()}}};
    node.outputs.resize(pass.work.outputs().size());
    for (Slot& further : std::span(node.outputs).subspan(1)) further = {Slot::Kind::output, outputs++};
    node.tuned_as =
        nodes.size() == main_pass(passes) ? std::make_shared<const Workload>(workload) : node.pass;
    const size_t count = pass.work.inputs().size() - (pass.previous ? 1 : 0);
    node.inputs.assign(given.begin(), given.begin() + static_cast<ptrdiff_t>(count));
    given = given.subspan(count);
    if (pass.previous)
      node.inputs.insert(node.inputs.begin() + static_cast<ptrdiff_t>(*pass.previous),
                         nodes.back().outputs.front());
    nodes.push_back(std::move(node));
  }
  nodes.back().outputs.front() = {Slot::Kind::output, 0};
  return nodes;
}

Names numbered_where_repeated(Names names) {
  std::map<std::string, int> uses;
  for (std::string& name : names) {
    if (const int use = ++uses[name]; use > 1) name += fmt::format("_{}", use);
  }
  return names;
}

}  // namespace

std::vector<size_t> NetworkNode::packed_inputs() const {
  std::vector<size_t> found = constant_inputs(*pass);
  for (const size_t input : packable_inputs(*pass)) {
    if (inputs[input].kind == Slot::Kind::constant && std::ranges::count(found, input) == 0)
      found.push_back(input);
  }
  return found;
}

Names input_names(const Workload& workload) {
  Names names;
  for (const Stage& stage : workload.stages) {
    for (size_t i = 0; i < stage.inputs.size(); ++i) {
      if (stage.previous != i) names.push_back(stage.operand(i).name);
    }
  }
  return numbered_where_repeated(std::move(names));
}

Names output_names(const Workload& workload) {
  Names names{"y"};
  for (const Stage& stage : workload.stages) {
    for (size_t i = 1; i < stage.outputs.size(); ++i) names.push_back(stage.output_operand(i).name);
  }
  return numbered_where_repeated(std::move(names));
}

Network network_of(std::span<const Workload> workloads, std::vector<NetworkConstant> constants) {
  const Names names = input_names(workloads.front());
  Network network{.outputs = output_names(workloads.front()), .constants = std::move(constants)};
  for (const NetworkConstant& constant : network.constants) {
    if (std::ranges::count(names, constant.name) == 0)
      reject("there is no input {}; the inputs are {}", quote(constant.name), join(names));
  }
  std::vector<Slot> slots;
  for (const TensorType& type : workloads.front().inputs()) {
    const std::string& name = names[slots.size()];
    const auto constant = std::ranges::find(network.constants, name, &NetworkConstant::name);
    if (constant == network.constants.end()) {
      slots.push_back({Slot::Kind::input, network.inputs.size()});
      network.inputs.push_back(name);
    } else {
      slots.push_back({Slot::Kind::constant, static_cast<size_t>(constant - network.constants.begin())});
      constant->type = type;
    }
  }
  for (const Workload& workload : workloads) {
    if (input_names(workload) != names)
      reject("{} and {} take different inputs", workloads.front().text(), workload.text());
    if (output_names(workload) != network.outputs)
      reject("{} and {} give different outputs", workloads.front().text(), workload.text());
    NetworkVariant variant{.sizes = workloads.size() > 1 ? workload.text() : "",
                           .outputs = workload.outputs(),
                           .nodes = nodes_of(workload, slots)};
    for (size_t i = 0; const TensorType& type : workload.inputs()) {
      const Slot slot = slots[i++];
      if (slot.kind == Slot::Kind::input) {
        variant.inputs.push_back(type);
      } else if (const NetworkConstant& constant = network.constants[slot.index]; constant.type != type) {
        reject("{} is a weight, so it can't be both {} and {}", constant.name, constant.type.text(),
               type.text());
      }
    }
    network.variants.push_back(std::move(variant));
  }
  return network;
}

}  // namespace temper::inline schedules

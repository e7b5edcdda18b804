#include "schedules/network/network.h"

#include <algorithm>

#include "core/error.h"

namespace temper::inline schedules {
namespace {

Names numbered_where_repeated(Names names) {
  std::map<std::string, int> uses;
  for (std::string& name : names) {
    if (const int use = ++uses[name]; use > 1) name += fmt::format("_{}", use);
  }
  return names;
}

}  // namespace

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

int64_t SizedType::bytes() const {
  const int64_t most = largest_.bytes();
  if (below_ == 0 || most == 0) return most;
  const int64_t element = size_of(largest_.dtype);
  return largest_.strides.empty() ? product(shape()) * element
                                  : most - below_ * largest_.strides[axis_] * element;
}

TensorType SizedType::type() const {
  TensorType own = largest_;
  own.shape.assign(shape().begin(), shape().end());
  return own;
}

int64_t Network::size_count() const {
  int64_t count = 0;
  for (const NetworkVariant& variant : variants) count += variant.range.count;
  return count;
}

WorkloadWiring::WorkloadWiring(Workload first, std::vector<NetworkConstant> constants, bool has_several_sizes)
    : first_(std::move(first)),
      has_several_sizes_(has_several_sizes),
      names_(input_names(first_)),
      network_{.outputs = output_names(first_), .constants = std::move(constants)} {
  for (const NetworkConstant& constant : network_.constants) {
    if (std::ranges::count(names_, constant.name) == 0)
      reject("there is no input {}; the inputs are {}", quote(constant.name), join(names_));
  }
  for (const TensorType& type : first_.inputs()) {
    const std::string& name = names_[slots_.size()];
    const auto constant = std::ranges::find(network_.constants, name, &NetworkConstant::name);
    if (constant == network_.constants.end()) {
      slots_.push_back({Slot::Kind::input, network_.inputs.size()});
      network_.inputs.push_back(name);
    } else {
      slots_.push_back({Slot::Kind::constant, static_cast<size_t>(constant - network_.constants.begin())});
      constant->type = type;
    }
  }
}

NetworkVariant WorkloadWiring::variant_of(const Workload& workload) const {
  if (input_names(workload) != names_)
    reject("{} and {} take different inputs", first_.text(), workload.text());
  if (output_names(workload) != network_.outputs)
    reject("{} and {} give different outputs", first_.text(), workload.text());
  const std::vector<Pass> passes = split_into_passes(workload);
  NetworkVariant variant{.sizes = has_several_sizes_ ? workload.text() : "",
                         .outputs = workload.outputs(),
                         .nodes = chain_nodes(passes, slots_)};
  if (passes.size() > 1)
    variant.nodes[main_pass(passes)].tuned_as = std::make_shared<const Workload>(workload);
  for (size_t i = 0; const TensorType& type : workload.inputs()) {
    const Slot slot = slots_[i++];
    if (slot.kind == Slot::Kind::input) {
      variant.inputs.push_back(type);
    } else if (const NetworkConstant& constant = network_.constants[slot.index]; constant.type != type) {
      reject("{} is a weight, so it can't be both {} and {}", constant.name, constant.type.text(),
             type.text());
    }
  }
  return variant;
}

Network network_of(std::span<const Workload> workloads, std::vector<NetworkConstant> constants) {
  const WorkloadWiring wiring(workloads.front(), std::move(constants), workloads.size() > 1);
  Network network = wiring.network();
  for (const Workload& workload : workloads) network.variants.push_back(wiring.variant_of(workload));
  return network;
}

}  // namespace temper::inline schedules

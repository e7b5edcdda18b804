#include "schedules/network/kernel_set.h"

#include <algorithm>

#include "schedules/dispatch/prepare.h"

namespace temper::inline schedules {

Filter filter_for(const Network& network, const Target& target, Filter filter) {
  filter.no_extern |= network.variants.size() > 1 && !target.gpu;
  return filter;
}

KernelSet::KernelSet(const Registry& registry, Target target, const Network& network, const Weights& weights,
                     const Choose& choose, bool is_for_export)
    : registry_(registry), target_(std::move(target)), is_for_export_(is_for_export) {
  std::map<const Workload*, Selection> selections;
  std::map<std::pair<const Workload*, size_t>, const NodeKernel*> made;
  for (const NetworkVariant& variant : network.variants) {
    std::vector<const NodeKernel*>& own = by_node_.emplace_back();
    for (const NetworkNode& node : variant.nodes) {
      const std::optional<Slot> packed = node.weights();
      const NodeKernel*& kernel = made[{node.tuned_as.get(), packed ? packed->index : SIZE_MAX}];
      if (kernel == nullptr) {
        const auto [selection, is_new] = selections.try_emplace(node.tuned_as.get());
        if (is_new) selection->second = choose(*node.tuned_as);
        kernel = &kernels_.emplace_back(NodeKernel{.node = node,
                                                   .candidate = selection->second.chosen,
                                                   .source = selection->second.source(),
                                                   .variant = by_node_.size() - 1});
      }
      own.push_back(kernel);
    }
  }
  // The first to ask decide how the weights are packed: those that were tuned, and then the last, which as a
  // rule are the largest.
  for (const std::string_view source : {"table", "nearest", "plevel"}) {
    for (auto kernel = kernels_.rbegin(); kernel != kernels_.rend(); ++kernel) {
      if (kernel->source == source) prepare_first(*kernel, network, weights);
    }
  }
}

void KernelSet::prepare_plan(NodeKernel& kernel, const Constants& forms, const void* weights) const {
  std::vector<const void*> inputs(kernel.node.inputs.size());
  if (weights != nullptr) inputs[1] = weights;
  Constants constants = forms.sharing_with(inputs);
  kernel.plan = prepare(registry_, *kernel.node.pass, target_, kernel.candidate, constants);
  if (!is_for_export_) kernel.plan.source = nullptr;
}

void KernelSet::prepare_first(NodeKernel& kernel, const Network& network, const Weights& weights) {
  const std::optional<Slot> slot = kernel.node.weights();
  if (!slot) return prepare_plan(kernel, Constants({}), nullptr);
  const Stage& stage = kernel.node.pass->anchor();
  if (slot->kind != Slot::Kind::constant) {
    if (!is_for_export_) {
      reject("{} is packed before any call, so give it among the weights, or else say weights=dynamic",
             network.inputs[slot->index]);
    }
    return prepare_plan(kernel, Constants({}), std::vector<std::byte>(stage.inputs[1].bytes() + 1).data());
  }
  Users& users = users_[{slot->index, stage.inputs[1].text() + stage.attributes.text()}];
  try {
    prepare_plan(kernel, users.forms, weights.data(slot->index));
  } catch (const TooManyForms&) {
    const auto distance = [&](const NodeKernel* other) {
      if (!other->plan.packed || other->source == "packed") return SIZE_MAX;
      return std::max(other->variant, kernel.variant) - std::min(other->variant, kernel.variant);
    };
    kernel.candidate = std::ranges::min(users.kernels, {}, distance)->candidate;
    kernel.source = "packed";
    prepare_plan(kernel, users.forms, weights.data(slot->index));
  }
  users.kernels.push_back(&kernel);
}

int64_t KernelSet::packed_bytes() const {
  int64_t bytes = 0;
  for (const auto& [use, users] : users_) bytes += users.forms.packed_bytes();
  return bytes;
}

void KernelSet::pack_again(const std::vector<bool>& changed, const Weights& weights) {
  for (auto& [use, users] : users_) {
    if (!changed[use.first]) continue;
    users.forms = Users().forms;
    for (NodeKernel* kernel : users.kernels) prepare_plan(*kernel, users.forms, weights.data(use.first));
  }
}

}  // namespace temper::inline schedules

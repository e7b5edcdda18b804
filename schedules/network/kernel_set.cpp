#include "schedules/network/kernel_set.h"

#include <algorithm>
#include <set>

#include "schedules/dispatch/prepare.h"

namespace temper::inline schedules {
namespace {

std::vector<size_t> packed_constants(const NetworkNode& node) {
  std::vector<size_t> constants = node.packed_inputs();
  for (size_t& input : constants) input = node.inputs[input].index;
  return constants;
}

// The weights that nodes share though their biases or scales differ. Those are packed alone, and so only
// once.
std::set<size_t> weights_to_pack_alone(const Network& network) {
  std::map<size_t, std::vector<size_t>> first_packs;
  std::set<size_t> alone;
  for (const NetworkVariant& variant : network.variants) {
    for (const NetworkNode& node : variant.nodes) {
      const std::vector<size_t> constants = packed_constants(node);
      if (!constants.empty() && first_packs.try_emplace(constants[0], constants).first->second != constants)
        alone.insert(constants[0]);
    }
  }
  return alone;
}

}  // namespace

Filter filter_for(int64_t sizes, const Target& target, Filter filter) {
  filter.no_extern |= sizes > 1 && !target.gpu;
  return filter;
}

KernelSet::KernelSet(const Registry& registry, Target target, const Network& network, const Weights& weights,
                     const Choose& choose, bool is_for_export)
    : registry_(registry), target_(std::move(target)), is_for_export_(is_for_export) {
  std::map<const Workload*, Selection> selections;
  std::map<std::pair<const Workload*, size_t>, const NodeKernel*> made;
  const std::set<size_t> alone = weights_to_pack_alone(network);
  for (const NetworkVariant& variant : network.variants) {
    std::vector<const NodeKernel*>& own = by_node_.emplace_back();
    for (const NetworkNode& node : variant.nodes) {
      std::vector<size_t> packed = node.packed_inputs();
      const size_t weight = packed.empty() ? SIZE_MAX : node.inputs[packed.front()].index;
      if (alone.contains(weight)) packed.resize(1);
      const NodeKernel*& kernel = made[{node.tuned_as.get(), weight}];
      if (kernel == nullptr) {
        const auto [selection, is_new] = selections.try_emplace(node.tuned_as.get());
        if (is_new) selection->second = choose(*node.tuned_as);
        kernel = &kernels_.emplace_back(NodeKernel{.node = node,
                                                   .candidate = selection->second.chosen,
                                                   .source = selection->second.source(),
                                                   .variant = by_node_.size() - 1,
                                                   .packed_inputs = std::move(packed)});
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

void KernelSet::prepare_plan(NodeKernel& kernel, const Constants& forms, const Weights& weights) const {
  std::vector<const void*> inputs(kernel.node.inputs.size());
  std::vector<std::byte> zeros;  // For the weights that an exported project's caller will give.
  for (const size_t input : kernel.packed_inputs) {
    const Slot slot = kernel.node.inputs[input];
    if (slot.kind != Slot::Kind::constant) zeros.resize(kernel.node.pass->inputs()[input].bytes() + 1);
    inputs[input] = slot.kind == Slot::Kind::constant ? weights.data(slot.index) : zeros.data();
  }
  Constants constants = forms.sharing_with(inputs);
  kernel.plan = prepare(registry_, *kernel.node.pass, target_, kernel.candidate, constants);
  if (!is_for_export_) kernel.plan.source = nullptr;
}

void KernelSet::prepare_first(NodeKernel& kernel, const Network& network, const Weights& weights) {
  if (kernel.packed_inputs.empty()) return prepare_plan(kernel, Constants({}), weights);
  const size_t input = kernel.packed_inputs.front();
  const Slot* const slot = &kernel.node.inputs[input];
  const Stage& stage = kernel.node.pass->anchor();
  if (slot->kind != Slot::Kind::constant) {
    if (!is_for_export_) {
      reject("{} is packed before any call, so give it among the weights, or else say weights=dynamic",
             network.inputs[slot->index]);
    }
    return prepare_plan(kernel, Constants({}), weights);
  }
  Users& users = users_[{slot->index, stage.inputs[input].text() + stage.attributes.text()}];
  try {
    prepare_plan(kernel, users.forms, weights);
  } catch (const TooManyForms&) {
    const auto distance = [&](const NodeKernel* other) {
      if (!other->plan.pack.memory || other->source == "packed") return SIZE_MAX;
      return std::max(other->variant, kernel.variant) - std::min(other->variant, kernel.variant);
    };
    kernel.candidate = std::ranges::min(users.kernels, {}, distance)->candidate;
    kernel.source = "packed";
    prepare_plan(kernel, users.forms, weights);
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
    const NodeKernel& first = *users.kernels.front();
    if (std::ranges::none_of(first.packed_inputs,
                             [&](size_t input) { return changed[first.node.inputs[input].index]; }))
      continue;
    users.forms = Users().forms;
    for (NodeKernel* kernel : users.kernels) prepare_plan(*kernel, users.forms, weights);
  }
}

}  // namespace temper::inline schedules

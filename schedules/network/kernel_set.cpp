#include "schedules/network/kernel_set.h"

#include <algorithm>
#include <set>

#include "schedules/dispatch/prepare.h"

namespace temper::inline schedules {
namespace {

// The numbers of the slots of some of its inputs.
std::vector<size_t> slot_numbers(const NetworkNode& node, std::vector<size_t> inputs) {
  for (size_t& input : inputs) input = node.inputs[input].index;
  return inputs;
}

std::vector<size_t> packed_constants(const NodeKernel& kernel) {
  return slot_numbers(kernel.node, kernel.packed_inputs);
}

bool packs_any(const NodeKernel& kernel, const std::vector<bool>& constants) {
  return std::ranges::any_of(packed_constants(kernel), [&](size_t constant) { return constants[constant]; });
}

// How a kernel reads its weights, whatever the sizes of its other inputs. Pads and layouts may follow those.
std::string use_of_weights(const NodeKernel& kernel) {
  const Stage& stage = kernel.node.pass->anchor();
  std::string use = stage.op->name + kernel.node.pass->inputs()[kernel.packed_inputs.front()].text();
  for (const auto& [name, value] : stage.attributes) {
    if (name != "pads" && name != "output_padding" && !name.ends_with("layout"))
      use += " " + value_text(value);
  }
  return use;
}

// The weights that nodes share though their biases or scales differ. Those are packed alone, and so only
// once.
std::set<size_t> weights_to_pack_alone(const Network& network) {
  std::map<size_t, std::vector<size_t>> first_packs;
  std::set<size_t> alone;
  for (const NetworkVariant& variant : network.variants) {
    for (const NetworkNode& node : variant.nodes) {
      const std::vector<size_t> constants = slot_numbers(node, node.packed_inputs());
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

KernelSet::KernelSet(const Registry& registry, Target target, const Network& network, Weights& weights,
                     const Choose& choose, bool is_for_export)
    : registry_(registry), target_(std::move(target)), is_for_export_(is_for_export) {
  choose_kernels(network, weights, choose);
  std::set<size_t> unpacked;
  for (size_t variant = 0; variant < by_node_.size(); ++variant) {
    for (size_t node = 0; node < by_node_[variant].size(); ++node) {
      const std::vector<Slot>& inputs = network.variants[variant].nodes[node].inputs;
      for (size_t i = 0; i < inputs.size(); ++i) {
        if (inputs[i].kind == Slot::Kind::constant &&
            std::ranges::count(at(variant, node).packed_inputs, i) == 0)
          unpacked.insert(inputs[i].index);
      }
    }
  }
  for (const size_t constant : unpacked) weights.hold(constant);

  // The largest weights first, while there is little else in memory beside their originals.
  std::map<std::tuple<int64_t, std::vector<size_t>, std::string>, std::vector<NodeKernel*>> by_weights;
  for (NodeKernel& kernel : kernels_) {
    const auto open = std::ranges::find_if(kernel.packed_inputs, [&](size_t input) {
      return kernel.node.inputs[input].kind != Slot::Kind::constant;
    });
    if (!kernel.packed_inputs.empty() && open == kernel.packed_inputs.end()) {
      const std::vector<size_t> constants = packed_constants(kernel);
      for (const size_t constant : constants) {
        weights.hold(constant);
        if (constants.size() > 1) weights.need_again(constant);
      }
      const int64_t bytes = weights.constants()[constants.front()].type.bytes();
      by_weights[{-bytes, constants, use_of_weights(kernel)}].push_back(&kernel);
    } else if (kernel.packed_inputs.empty() || is_for_export_) {
      prepare_plan(kernel, Constants({}), weights);
    } else {
      reject("{} is packed before any call, so give it among the weights, or else say weights=dynamic",
             network.inputs[kernel.node.inputs[*open].index]);
    }
  }
  const bool has_convolutions = std::ranges::any_of(
      kernels_, [](const NodeKernel& kernel) { return kernel.node.pass->anchor().op->family == "conv"; });
  for (const auto& [use, kernels] : by_weights)
    prepare_users(kernels, has_convolutions ? 1 : max_packed_copies, weights);
  for (const size_t constant : unpacked) weights.load(constant);
}

// A bias that may be replaced is not packed, or its weights would be needed again then.
void KernelSet::choose_kernels(const Network& network, const Weights& weights, const Choose& choose) {
  std::map<const Workload*, Selection> selections;
  std::map<std::pair<const Workload*, std::vector<size_t>>, const NodeKernel*> made;
  const std::set<size_t> alone = weights_to_pack_alone(network);
  for (const NetworkVariant& variant : network.variants) {
    std::vector<const NodeKernel*>& own = by_node_.emplace_back();
    for (const NetworkNode& node : variant.nodes) {
      std::vector<size_t> packed = node.packed_inputs();
      if (!packed.empty() && (!weights.are_fixed() || alone.contains(node.inputs[packed.front()].index)))
        packed = constant_inputs(*node.pass);
      const NodeKernel*& kernel = made[{node.tuned_as.get(), slot_numbers(node, packed)}];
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
}

void KernelSet::prepare_plan(NodeKernel& kernel, const Constants& forms, const Weights& weights) const {
  std::vector<const void*> inputs(kernel.node.inputs.size());
  std::deque<std::vector<std::byte>> zeros;  // For the weights that an exported project's caller will give.
  for (const size_t input : kernel.packed_inputs) {
    const Slot slot = kernel.node.inputs[input];
    inputs[input] = slot.kind == Slot::Kind::constant
                        ? weights.data(slot.index)
                        : zeros.emplace_back(kernel.node.pass->inputs()[input].bytes() + 1).data();
  }
  Constants constants = forms.sharing_with(inputs);
  kernel.plan = prepare(registry_, *kernel.node.pass, target_, kernel.candidate, constants);
  if (!is_for_export_) kernel.plan.source = nullptr;
}

// With its own knobs, or else with those of the nearest size. False if neither has a form among theirs.
bool KernelSet::prepare_among(NodeKernel& kernel, const Users& users, const Weights& weights) const {
  const auto distance = [&](const NodeKernel* other) {
    if (!other->plan.pack.memory || other->source == "packed") return SIZE_MAX;
    return std::max(other->variant, kernel.variant) - std::min(other->variant, kernel.variant);
  };
  NodeKernel borrower;
  try {
    prepare_plan(kernel, users.forms, weights);
    return true;
  } catch (const TooManyForms&) {
    if (users.kernels.empty()) throw;
    borrower = kernel;
    borrower.candidate = std::ranges::min(users.kernels, {}, distance)->candidate;
    borrower.source = "packed";
  }
  try {
    prepare_plan(borrower, users.forms, weights);
  } catch (const TooManyForms&) {
    return false;
  } catch (const InputError&) {
    return false;
  }
  kernel = std::move(borrower);
  return true;
}

// The first to ask decide how the weights are packed: those that were tuned, and then the last, which as a
// rule are the largest.
void KernelSet::prepare_users(std::vector<NodeKernel*> kernels, size_t untuned_copies, Weights& weights) {
  std::ranges::reverse(kernels);
  std::ranges::stable_sort(kernels, {}, [](const NodeKernel* kernel) {
    return kernel->source == "table" ? 0 : kernel->source == "nearest" ? 1 : 2;
  });
  const NodeKernel& first = *kernels.front();
  for (const size_t constant : packed_constants(first)) weights.load(constant);
  const size_t most_forms = first.source == "plevel" ? untuned_copies : max_packed_copies;
  users_.push_back({most_forms});
  for (NodeKernel* kernel : kernels) {
    if (!prepare_among(*kernel, users_.back(), weights))
      prepare_plan(*kernel, users_.emplace_back(Users{most_forms}).forms, weights);
    users_.back().kernels.push_back(kernel);
  }
  for (const NodeKernel* kernel : kernels) {
    for (const size_t input : kernel->packed_inputs) {
      if (kernel->plan.pack.part_for(input) != nullptr) weights.let_go(kernel->node.inputs[input].index);
    }
  }
}

int64_t KernelSet::packed_bytes() const {
  int64_t bytes = 0;
  for (const Users& users : users_) bytes += users.forms.packed_bytes();
  return bytes;
}

void KernelSet::load_unchanged(const std::vector<bool>& changes, Weights& weights) const {
  for (const Users& users : users_) {
    if (!packs_any(*users.kernels.front(), changes)) continue;
    for (const size_t constant : packed_constants(*users.kernels.front())) {
      if (!changes[constant]) weights.load(constant);
    }
  }
}

void KernelSet::pack_again(const std::vector<bool>& changes, const Weights& weights) {
  for (Users& users : users_) {
    if (!packs_any(*users.kernels.front(), changes)) continue;
    users.forms = Constants({}, users.most_forms);
    for (NodeKernel* kernel : users.kernels) prepare_plan(*kernel, users.forms, weights);
  }
}

}  // namespace temper::inline schedules

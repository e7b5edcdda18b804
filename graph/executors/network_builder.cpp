#include "graph/executors/network_builder.h"

#include <algorithm>
#include <set>

#include "core/error.h"
#include "graph/rewrite/fusion.h"

namespace temper::graph {
namespace {

constexpr int64_t most_folded_by_choice = 64;
constexpr int64_t most_folded_by_need = 1 << 24;

// Bounds on the bytes of the constants that the file does not hold: a base, and a multiple of those that it
// does.
struct ConstantBudget {
  double base;
  double multiple;

  double bytes(const ConstantPool& pool) const { return base + multiple * pool.stored_bytes(); }
};

// Past this, a constant is worked out in every call, in memory that is then used again.
constexpr ConstantBudget kept_budget{0x1p27, 4};
// For those that are kept, together with those that a call holds at one time.
constexpr ConstantBudget whole_budget{0x1p29, 8};

class NetworkBuilder {
 public:
  NetworkBuilder(LoweredGraph& lowered, SharedParts& shared) : lowered_(lowered), shared_(shared) {}

  NetworkVariant build_variant() && {
    for (const TensorInfo* input : lowered_.inputs) {
      slots_[input] = {Slot::Kind::input, variant_.inputs.size()};
      variant_.inputs.push_back(*input->type);
    }
    std::vector<FusionGroup> fused = fuse(lowered_, shared_.ops, shared_.device);  // It may add constants.
    std::vector<FusionGroup> groups = constant_groups();
    std::ranges::move(fused, std::back_inserter(groups));
    find_needs(groups);
    add_needed(groups);
    for (const TensorInfo* output : lowered_.outputs) {
      const Slot slot{Slot::Kind::output, variant_.outputs.size()};
      variant_.outputs.push_back(*output->type);
      if (slot_of(*output) == slot || output->type->elements() == 0) continue;
      const TensorType copied =
          bits_of(output->type->dtype) < 8 ? TensorType{{output->type->bytes()}, DType::u8} : *output->type;
      const Stage copy = make_stage(shared_.ops.find("identity"), {copied}, {}, std::nullopt);
      variant_.nodes.push_back(node_of(output->name, {{copy}}, {&output, 1}));
      variant_.nodes.back().outputs = {slot};
    }
    for (const TensorInfo& tensor : lowered_.tensors) {
      if (tensor.stored != nullptr && lowered_.folder.has_read(tensor)) shared_.pool.build_in(tensor);
    }
    return std::move(variant_);
  }

 private:
  // Those that kernels are to work out.
  std::vector<FusionGroup> constant_groups() {
    std::vector<FusionGroup> groups;
    std::set<const TensorInfo*> by_kernels;
    const auto is_easy = [&](const TensorInfo* view) {
      const TensorInfo* own = view->storage();
      const bool is_weight =
          own->stored != nullptr && is_float(own->type->dtype) && own->type->elements() > 1;
      return own->evaluator && own->type->elements() <= most_folded_by_choice && !is_weight &&
             !by_kernels.contains(own);
    };
    for (const Operation& operation : lowered_.operations) {
      if (operation.status != NodeStatus::folded) continue;
      const bool follows_sizes = std::ranges::any_of(operation.inputs, [&](const TensorInfo* input) {
        return input != nullptr && (!input->is_constant || following_sizes_.contains(input));
      });
      for (size_t i = 0; i < operation.outputs.size(); ++i) {
        const TensorInfo* output = operation.outputs[i];
        producers_[output] = &operation;
        if (follows_sizes) following_sizes_.insert(output);
        if (i >= operation.calls.size() || gives_nothing(operation.calls[i].stage)) continue;
        const OpCall& call = operation.calls[i];
        if (follows_sizes && is_easy(output) && std::ranges::all_of(call.inputs, is_easy)) continue;
        const auto outputs = operation.outputs_of(i);
        by_kernels.insert(outputs.begin(), outputs.end());
        groups.push_back({{{call.stage}}, call.inputs, {outputs.begin(), outputs.end()}, &operation});
      }
    }
    return groups;
  }

  static bool gives_any(const FusionGroup& group, const std::set<const TensorInfo*>& tensors) {
    return std::ranges::any_of(group.outputs,
                               [&](const TensorInfo* output) { return tensors.contains(output); });
  }

  void find_needs(std::span<const FusionGroup> groups) {
    for (const TensorInfo* output : lowered_.outputs) needed_.insert(output->storage());
    for (auto group = groups.rbegin(); group != groups.rend(); ++group) {
      if (!gives_any(*group, needed_)) continue;
      for (const TensorInfo* input : group->inputs) {
        needed_.insert(input->storage());
        if (gives_any(*group, needed_at_load_)) needed_at_load_.insert(input->storage());
      }
      for (const size_t input : constant_inputs(group->workload))
        needed_at_load_.insert(group->inputs[input]->storage());
    }
  }

  // In the model's order, so that a constant which each call works out is held no longer than it has to be.
  void add_needed(std::span<const FusionGroup> groups) {
    std::unordered_map<const TensorInfo*, const FusionGroup*> by_output;
    for (const FusionGroup& group : groups) {
      if (!gives_any(group, needed_)) continue;
      by_output[group.outputs[0]] = &group;
      for (const TensorInfo* input : group.inputs) ++readers_left_[input->storage()];
    }
    // The weights come first, since they set the budgets.
    for (const TensorInfo& tensor : lowered_.tensors) {
      if (tensor.stored != nullptr && needed_.contains(&tensor)) slot_of(tensor);
    }
    for (const Operation& operation : lowered_.operations) {
      for (const TensorInfo* output : operation.outputs) {
        if (by_output.contains(output)) add(*by_output.at(output));
      }
    }
  }

  void check_budget(const TensorInfo& constant, double more_bytes) const {
    const double limit = whole_budget.bytes(shared_.pool);
    if (shared_.pool.derived_bytes() + held_bytes_ + more_bytes <= limit) return;
    reject("with {} ({}), the constants that the model works out are past the limit of {}",
           quote(constant.name), constant.type->text(), format_bytes(limit));
  }

  bool is_kept(const FusionGroup& group, const NetworkNode& node) const {
    if (!group.outputs[0]->is_constant) return false;
    if (gives_any(group, needed_at_load_)) return true;
    if (shared_.has_several_variants && following_sizes_.contains(group.outputs[0])) return false;
    const auto is_constant = [](Slot slot) { return slot.kind == Slot::Kind::constant; };
    return std::ranges::all_of(node.inputs, is_constant) &&
           (shared_.pool.has(node) ||
            shared_.pool.derived_bytes() + group.workload.output_bytes() <= kept_budget.bytes(shared_.pool));
  }

  static double bytes_of(const TensorInfo& tensor) { return static_cast<double>(tensor.type->bytes()); }

  // Counts the constants that a call holds once this chain has run.
  void count_held(const FusionGroup& group, bool is_held) {
    if (is_held) held_bytes_ += group.workload.output_bytes();
    if (group.outputs[0]->is_constant) check_budget(*group.outputs[0], 0);
    for (const TensorInfo* view : group.inputs) {
      const TensorInfo* input = view->storage();
      if (--readers_left_[input] == 0 && input->is_constant && slots_.at(input).kind == Slot::Kind::result)
        held_bytes_ -= bytes_of(*input);
    }
  }

  NetworkNode node_of(const std::string& name, const Workload& workload,
                      std::span<const TensorInfo* const> inputs) {
    std::shared_ptr<const Workload>& pass = shared_.workloads[workload.text()];
    if (!pass) pass = std::make_shared<const Workload>(workload);
    NetworkNode node{.name = name, .pass = pass, .tuned_as = pass};
    for (const TensorInfo* input : inputs) {
      Slot slot = slot_of(*input);
      // The workload has the dtype that it is held in, which may be wider than the model's.
      if (input->offset != 0)
        slot.offset_bytes = input->offset * bits_of(workload.inputs()[node.inputs.size()].dtype) / 8;
      node.inputs.push_back(slot);
    }
    return node;
  }

  void add(const FusionGroup& group) {
    const std::string& name = group.first->node.name;
    NetworkNode node = node_of(name.empty() ? group.outputs[0]->name : name, group.workload, group.inputs);
    if (is_kept(group, node)) {
      for (size_t i = 0; i < group.outputs.size(); ++i) {
        if (needed_.contains(group.outputs[i])) slots_[group.outputs[i]] = shared_.pool.worked_out(node, i);
      }
      return count_held(group, false);
    }
    count_held(group, group.outputs[0]->is_constant);
    for (const TensorInfo* tensor : group.outputs) {
      const auto output = std::ranges::find(lowered_.outputs, tensor, &TensorInfo::storage);
      slots_[tensor] = output == lowered_.outputs.end()
                           ? Slot{Slot::Kind::result, results_++}
                           : Slot{Slot::Kind::output, static_cast<size_t>(output - lowered_.outputs.begin())};
      node.outputs.push_back(slots_[tensor]);
    }
    variant_.nodes.push_back(std::move(node));
  }

  Slot slot_of(const TensorInfo& view) {
    const TensorInfo& tensor = *view.storage();
    if (const auto found = slots_.find(&tensor); found != slots_.end()) return found->second;
    if (tensor.stored != nullptr) return slots_[&tensor] = shared_.pool.stored(tensor);
    return slots_[&tensor] = shared_.pool.literal(*tensor.type, fold(tensor));
  }

  Bytes fold(const TensorInfo& tensor) const {
    if (tensor.type->elements() == 0) return {};
    check_budget(tensor, bytes_of(tensor));
    const Operation& producer = *producers_.at(&tensor);
    try {
      if (!tensor.evaluator)
        throw CannotInfer(producer.reason.empty() ? "temper can't fold that op" : producer.reason);
      if (tensor.type->elements() > most_folded_by_need)
        throw CannotInfer("it is past the limits on folding");
      return tensor.evaluator();
    } catch (const CannotInfer& error) {
      reject("temper can't work out the constant {}, which {} gives: {}", quote(tensor.name),
             printable(producer.node.op), error.what());
    }
  }

  LoweredGraph& lowered_;
  SharedParts& shared_;
  NetworkVariant variant_;
  std::unordered_map<const TensorInfo*, Slot> slots_;
  std::unordered_map<const TensorInfo*, const Operation*> producers_;  // Of the constants.
  std::set<const TensorInfo*> following_sizes_;
  std::set<const TensorInfo*> needed_;
  std::set<const TensorInfo*> needed_at_load_;
  std::unordered_map<const TensorInfo*, int64_t>
      readers_left_;  // Among the chains that are still to be added.
  double held_bytes_ = 0;
  size_t results_ = 0;
};

}  // namespace

NetworkVariant build_variant(LoweredGraph& lowered, SharedParts& shared) {
  return NetworkBuilder(lowered, shared).build_variant();
}

}  // namespace temper::graph

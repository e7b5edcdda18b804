#include "graph/executors/wiring.h"

#include <algorithm>
#include <set>

#include "core/error.h"
#include "graph/rewrite/chains.h"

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

class Wirer {
 public:
  Wirer(Trace& trace, SharedParts& shared) : trace_(trace), shared_(shared) {}

  NetworkVariant wire() && {
    for (const Tensor* input : trace_.inputs) {
      slots_[input] = {Slot::Kind::input, variant_.inputs.size()};
      variant_.inputs.push_back(*input->type);
    }
    std::vector<Chain> chains = constant_chains();
    std::ranges::move(chains_of(trace_), std::back_inserter(chains));
    find_needs(chains);
    add_needed(chains);
    for (const Tensor* output : trace_.outputs) {
      const Slot slot{Slot::Kind::output, variant_.outputs.size()};
      variant_.outputs.push_back(*output->type);
      if (slot_of(*output) == slot || output->type->elements() == 0) continue;
      const Stage copy = make_stage(shared_.ops.find("identity"), {*output->type}, {}, std::nullopt);
      variant_.nodes.push_back(node_of(output->name, {{copy}}, {&output, 1}));
      variant_.nodes.back().output = slot;
    }
    for (const Tensor& tensor : trace_.tensors) {
      if (tensor.stored != nullptr && trace_.folder.has_read(tensor)) shared_.pool.build_in(tensor);
    }
    return std::move(variant_);
  }

 private:
  // Those that kernels are to work out.
  std::vector<Chain> constant_chains() {
    std::vector<Chain> chains;
    std::set<const Tensor*> by_kernels;
    const auto is_easy = [&](const Tensor* view) {
      const Tensor* own = view->storage();
      const bool is_weight =
          own->stored != nullptr && is_float(own->type->dtype) && own->type->elements() > 1;
      return own->formula && own->type->elements() <= most_folded_by_choice && !is_weight &&
             !by_kernels.contains(own);
    };
    for (const Operation& operation : trace_.operations) {
      if (operation.role != Role::folded) continue;
      const bool follows_sizes = std::ranges::any_of(operation.inputs, [&](const Tensor* input) {
        return input != nullptr && (!input->is_constant || following_sizes_.contains(input));
      });
      for (size_t i = 0; i < operation.outputs.size(); ++i) {
        const Tensor* output = operation.outputs[i];
        makers_[output] = &operation;
        if (follows_sizes) following_sizes_.insert(output);
        if (i >= operation.launches.size() || output->type->elements() == 0) continue;
        const Launch& launch = operation.launches[i];
        if (follows_sizes && is_easy(output) && std::ranges::all_of(launch.inputs, is_easy)) continue;
        by_kernels.insert(output);
        chains.push_back({{{launch.stage}}, launch.inputs, output, &operation});
      }
    }
    return chains;
  }

  void find_needs(std::span<const Chain> chains) {
    for (const Tensor* output : trace_.outputs) needed_.insert(output->storage());
    for (auto chain = chains.rbegin(); chain != chains.rend(); ++chain) {
      if (!needed_.contains(chain->output)) continue;
      for (const Tensor* input : chain->inputs) {
        needed_.insert(input->storage());
        if (needed_at_load_.contains(chain->output)) needed_at_load_.insert(input->storage());
      }
      for (const size_t input : constant_inputs(chain->workload))
        needed_at_load_.insert(chain->inputs[input]->storage());
    }
  }

  // In the model's order, so that a constant which each call works out is held no longer than it has to be.
  void add_needed(std::span<const Chain> chains) {
    std::unordered_map<const Tensor*, const Chain*> by_output;
    for (const Chain& chain : chains) {
      if (!needed_.contains(chain.output)) continue;
      by_output[chain.output] = &chain;
      for (const Tensor* input : chain.inputs) ++readers_left_[input->storage()];
    }
    // The weights come first, since they set the budgets.
    for (const Tensor& tensor : trace_.tensors) {
      if (tensor.stored != nullptr && needed_.contains(&tensor)) slot_of(tensor);
    }
    for (const Tensor& tensor : trace_.tensors) {
      if (by_output.contains(&tensor)) add(*by_output.at(&tensor));
    }
  }

  void check_budget(const Tensor& constant, double more_bytes) const {
    const double limit = whole_budget.bytes(shared_.pool);
    if (shared_.pool.derived_bytes() + held_bytes_ + more_bytes <= limit) return;
    reject("with {} ({}), the constants that the model works out are past the limit of {}",
           quote(constant.name), constant.type->text(), format_bytes(limit));
  }

  bool is_kept(const Chain& chain, const NetworkNode& node) const {
    if (!chain.output->is_constant) return false;
    if (needed_at_load_.contains(chain.output)) return true;
    if (shared_.has_several_variants && following_sizes_.contains(chain.output)) return false;
    const auto is_constant = [](Slot slot) { return slot.kind == Slot::Kind::constant; };
    return std::ranges::all_of(node.inputs, is_constant) &&
           (shared_.pool.has(node) ||
            shared_.pool.derived_bytes() + bytes_of(*chain.output) <= kept_budget.bytes(shared_.pool));
  }

  static double bytes_of(const Tensor& tensor) { return static_cast<double>(tensor.type->bytes()); }

  // Counts the constants that a call holds once this chain has run.
  void count_held(const Chain& chain, bool is_held) {
    if (is_held) held_bytes_ += bytes_of(*chain.output);
    if (chain.output->is_constant) check_budget(*chain.output, 0);
    for (const Tensor* view : chain.inputs) {
      const Tensor* input = view->storage();
      if (--readers_left_[input] == 0 && input->is_constant && slots_.at(input).kind == Slot::Kind::result)
        held_bytes_ -= bytes_of(*input);
    }
  }

  NetworkNode node_of(const std::string& name, const Workload& workload,
                      std::span<const Tensor* const> inputs) {
    std::shared_ptr<const Workload>& pass = shared_.workloads[workload.text()];
    if (!pass) pass = std::make_shared<const Workload>(workload);
    NetworkNode node{.name = name, .pass = pass, .tuned_as = pass};
    for (const Tensor* input : inputs) node.inputs.push_back(slot_of(*input));
    return node;
  }

  void add(const Chain& chain) {
    const std::string& name = chain.first->node.name;
    NetworkNode node = node_of(name.empty() ? chain.output->name : name, chain.workload, chain.inputs);
    if (is_kept(chain, node)) {
      slots_[chain.output] = shared_.pool.worked_out(std::move(node));
      return count_held(chain, false);
    }
    count_held(chain, chain.output->is_constant);
    const auto output = std::ranges::find(trace_.outputs, chain.output, &Tensor::storage);
    node.output = output == trace_.outputs.end()
                      ? Slot{Slot::Kind::result, variant_.nodes.size()}
                      : Slot{Slot::Kind::output, static_cast<size_t>(output - trace_.outputs.begin())};
    slots_[chain.output] = node.output;
    variant_.nodes.push_back(std::move(node));
  }

  Slot slot_of(const Tensor& view) {
    const Tensor& tensor = *view.storage();
    if (const auto found = slots_.find(&tensor); found != slots_.end()) return found->second;
    if (tensor.stored != nullptr) return slots_[&tensor] = shared_.pool.stored(tensor);
    return slots_[&tensor] = shared_.pool.literal(*tensor.type, fold(tensor));
  }

  Bytes fold(const Tensor& tensor) const {
    if (tensor.type->elements() == 0) return {};
    check_budget(tensor, bytes_of(tensor));
    const Operation& maker = *makers_.at(&tensor);
    try {
      if (!tensor.formula) throw Unknown(maker.reason.empty() ? "temper can't fold that op" : maker.reason);
      if (tensor.type->elements() > most_folded_by_need) throw Unknown("it is past the limits on folding");
      return tensor.formula();
    } catch (const Unknown& unknown) {
      reject("temper can't work out the constant {}, which {} gives: {}", quote(tensor.name),
             printable(maker.node.op), unknown.what());
    }
  }

  Trace& trace_;
  SharedParts& shared_;
  NetworkVariant variant_;
  std::unordered_map<const Tensor*, Slot> slots_;
  std::unordered_map<const Tensor*, const Operation*> makers_;  // Of the constants.
  std::set<const Tensor*> following_sizes_;
  std::set<const Tensor*> needed_;
  std::set<const Tensor*> needed_at_load_;
  std::unordered_map<const Tensor*, int64_t> readers_left_;  // Among the chains that are still to be added.
  double held_bytes_ = 0;
};

}  // namespace

NetworkVariant wire(Trace& trace, SharedParts& shared) { return Wirer(trace, shared).wire(); }

}  // namespace temper::graph

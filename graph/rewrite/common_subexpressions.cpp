#include "graph/rewrite/common_subexpressions.h"

#include <algorithm>
#include <unordered_map>

namespace temper::graph {
namespace {

// These bound the time that a large model takes.
constexpr size_t most_compared_calls = 16;
constexpr int most_compared_tensors = 64;
constexpr int64_t most_compared_elements = 16;

// The reader of such a call takes it over at no cost, but only if it is the one reader.
bool is_best_repeated(const Stage& stage) {
  return static_cast<bool>(stage.op->view) || stage.op->name == "dequantize_linear";
}

bool is_one_call(const Operation& operation) {
  return operation.calls.size() == 1 && operation.outputs.size() == operation.computed_outputs();
}

class SubexpressionMerger {
 public:
  explicit SubexpressionMerger(LoweredGraph& lowered) : lowered_(lowered) {}

  void visit(Operation& operation) {
    redirect(operation);
    if (operation.status != NodeStatus::run && operation.status != NodeStatus::folded) return;
    if (!operation.outputs.empty()) producers_[operation.outputs[0]] = &operation;
    if (operation.status != NodeStatus::run || !is_one_call(operation)) return;
    const OpCall& call = operation.calls.front();
    // A quantised product takes over what follows it, but only if nothing else reads its result.
    if (is_best_repeated(call.stage) || call.stage.attributes.has("weights")) return;

    std::vector<const Operation*>& earlier = alike_[{call.stage.op.get(), sources_of(call)}];
    for (const Operation* first : std::span(earlier).last(std::min(earlier.size(), most_compared_calls))) {
      Comparison comparison{.repeats = {&operation}};
      if (!are_same(first->calls.front(), call, comparison)) continue;
      for (Operation* repeat : comparison.repeats) repeat->is_in_pattern |= repeat->status == NodeStatus::run;
      for (size_t i = 0; i < operation.outputs.size(); ++i) firsts_[operation.outputs[i]] = first->outputs[i];
      return;
    }
    earlier.push_back(&operation);
  }

  void redirect_views() {
    for (TensorInfo& tensor : lowered_.tensors) tensor.viewed = first_of(tensor.viewed);
  }

 private:
  struct Comparison {
    std::vector<Operation*> repeats;
    int tensors_left = most_compared_tensors;
  };

  const TensorInfo* first_of(const TensorInfo* tensor) const {
    const auto found = firsts_.find(tensor);
    return found == firsts_.end() ? tensor : found->second;
  }

  void redirect(Operation& operation) const {
    const auto redirect_all = [&](std::vector<const TensorInfo*>& inputs) {
      for (const TensorInfo*& input : inputs) input = first_of(input);
    };
    redirect_all(operation.inputs);
    for (OpCall& call : operation.calls) redirect_all(call.inputs);
    if (operation.unsplit) redirect_all(operation.unsplit->inputs);
  }

  Operation* producer_of(const TensorInfo* storage) const {
    const auto found = producers_.find(storage);
    return found == producers_.end() ? nullptr : found->second;
  }

  // The inputs that are not constants, as they were before any call that stays repeated.
  std::vector<const TensorInfo*> sources_of(const OpCall& call) const {
    std::vector<const TensorInfo*> sources;
    for (const TensorInfo* source : call.inputs) {
      for (int left = most_compared_tensors; left > 0; --left) {
        source = first_of(source->storage());
        const Operation* const producer = producer_of(source);
        if (producer == nullptr || !is_one_call(*producer) ||
            !is_best_repeated(producer->calls.front().stage))
          break;
        source = producer->calls.front().inputs.front();
      }
      if (!source->is_constant) sources.push_back(source);
    }
    return sources;
  }

  bool are_same(const OpCall& first, const OpCall& second, Comparison& comparison) const {
    return first.stage.op == second.stage.op && first.stage.inputs == second.stage.inputs &&
           first.stage.outputs == second.stage.outputs && first.stage.attributes == second.stage.attributes &&
           are_same(first.inputs, second.inputs, comparison);
  }

  bool are_same(std::span<const TensorInfo* const> first, std::span<const TensorInfo* const> second,
                Comparison& comparison) const {
    return std::ranges::equal(first, second, [&](const TensorInfo* left, const TensorInfo* right) {
      return left->offset == right->offset &&
             are_same(first_of(left->storage()), first_of(right->storage()), comparison);
    });
  }

  // Two initializers are never the same, since the caller may replace one.
  bool are_same(const TensorInfo* first, const TensorInfo* second, Comparison& comparison) const {
    if (first == second) return true;
    const Operation* const left = producer_of(first);
    Operation* const right = producer_of(second);
    if (left == nullptr || right == nullptr || first->type != second->type || --comparison.tensors_left < 0)
      return false;
    if (is_one_call(*left) && is_one_call(*right)) {
      comparison.repeats.push_back(right);
      return are_same(left->calls.front(), right->calls.front(), comparison);
    }
    if (left->node.op == "Range" && right->node.op == "Range")
      return are_same(std::span(left->inputs).first(3), std::span(right->inputs).first(3), comparison);
    const auto is_literal = [](const Operation& operation) {
      return operation.status == NodeStatus::folded &&
             (operation.node.op == "Constant" || operation.node.op == "Shape");
    };
    if (!is_literal(*left) || !is_literal(*right) || first->type->elements() > most_compared_elements)
      return false;
    try {
      return lowered_.folder.bytes(*first) == lowered_.folder.bytes(*second);
    } catch (const CannotInfer&) {
      return false;
    }
  }

  LoweredGraph& lowered_;
  std::unordered_map<const TensorInfo*, Operation*> producers_;      // Of their first outputs.
  std::unordered_map<const TensorInfo*, const TensorInfo*> firsts_;  // What each repeated tensor repeats.
  // The calls so far, by their ops and sources.
  std::map<std::pair<const OpSchema*, std::vector<const TensorInfo*>>, std::vector<const Operation*>> alike_;
};

}  // namespace

void merge_common_subexpressions(LoweredGraph& lowered) {
  SubexpressionMerger merger(lowered);
  for (Operation& operation : lowered.operations) merger.visit(operation);
  merger.redirect_views();
}

}  // namespace temper::graph

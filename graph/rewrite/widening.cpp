#include "graph/rewrite/widening.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "core/system/host.h"
#include "graph/rewrite/channels_last.h"
#include "schedules/ops/fusion.h"
#include "schedules/ops/notation.h"

namespace temper::graph {
namespace {

bool is_half(DType dtype) { return dtype == DType::f16 || dtype == DType::bf16; }

// Of the ops that are not elementwise, only those that do no arithmetic take booleans.
bool only_moves_data(const Workload& workload) {
  return std::ranges::all_of(workload.stages, [](const Stage& stage) {
    return !stage.op->steps && std::ranges::count(stage.op->types.front().allowed, DType::boolean) != 0;
  });
}

// The same stage, if its inputs come in these dtypes. Where one has become f32, so do those that must match
// it.
std::optional<Stage> with_wide_inputs(const Stage& stage, std::span<const DType> given, bool wants_f32) {
  std::set<std::string> variables;
  for (size_t i = 0; i < given.size(); ++i) {
    if (is_half(stage.inputs[i].dtype) && given[i] == DType::f32) variables.insert(stage.operand(i).type);
  }
  Values changes;
  if (wants_f32 && stage.attributes.has("out_dtype") && is_half(stage.output().dtype))
    changes.set("out_dtype", "f32");
  if (variables.empty() && !changes.has("out_dtype")) return stage;
  std::vector<TensorType> inputs(given.size());
  for (size_t i = 0; i < given.size(); ++i)
    inputs[i] = {stage.inputs[i].shape,
                 variables.contains(stage.operand(i).type) ? DType::f32 : stage.inputs[i].dtype};
  std::optional<Stage> changed = changed_stage(stage, std::move(inputs), changes);
  if (changed) changed->previous = stage.previous;
  return changed;
}

bool is_one_pass(const Workload& workload) {
  return workload.stages.size() <= max_stages && split_into_passes(workload).size() == 1;
}

class ActivationWidener {
 public:
  ActivationWidener(LoweredGraph& lowered, const OpTable& ops) : lowered_(lowered), ops_(ops) {
    for (auto place = lowered.operations.begin(); place != lowered.operations.end(); ++place) {
      for (const TensorInfo* output : place->outputs) producers_[output] = place;
    }
    for (const TensorInfo* output : lowered.outputs) kept_.insert(output->storage());
  }

  std::vector<FusionGroup> widen(std::vector<FusionGroup> groups) && {
    for (FusionGroup& group : groups) {
      skip_cast_of_weights(group);
      const Stage& first = group.workload.stages.front();
      if (first.op->name == "dense" && first.inputs[1].dtype == DType::bf16 && host::gains_by_bf16())
        kept_.insert(group.inputs[0]->storage());
    }
    for (FusionGroup& group : groups) add(std::move(group));
    return std::move(groups_);
  }

 private:
  using Place = std::list<Operation>::iterator;

  DType dtype_of(const TensorInfo* tensor) const {
    return widened_.contains(tensor->storage()) ? DType::f32 : tensor->storage()->type->dtype;
  }

  Stage cast_stage(const TensorType& from, DType to, std::optional<size_t> previous = std::nullopt) const {
    const std::vector<Setting> settings{{"to", std::string(name_of(to))}};
    return make_stage(ops_.find("cast"), {from.stored()}, settings, previous);
  }

  // Some f32 models are stored with 16-bit weights, and a Cast after each.
  void skip_cast_of_weights(FusionGroup& group) const {
    Stage& stage = group.workload.stages.front();
    if ((stage.op->family != "dense" && stage.op->family != "conv") || stage.inputs[1].dtype != DType::f32)
      return;
    const auto producer = producers_.find(group.inputs[1]->storage());
    if (producer == producers_.end() || producer->second->status != NodeStatus::folded ||
        producer->second->calls.size() != 1)
      return;
    const OpCall& call = producer->second->calls.front();
    if (call.stage.op->name != "cast" || !is_half(call.stage.inputs[0].dtype)) return;
    stage.inputs[1].dtype = call.stage.inputs[0].dtype;
    group.inputs[1] = call.inputs[0];
  }

  // Whether most of what it reads is held in 16 bits.
  bool reads_mostly_halves(const FusionGroup& group) const {
    const auto floats = [](const TensorInfo* input) {
      return is_float(input->type->dtype) ? input->type->elements() : -1;
    };
    return is_half(dtype_of(std::ranges::max(group.inputs, {}, floats)));
  }

  // The group's chain on its inputs as they are held, and with no result rounded that need not be.
  std::optional<Workload> widened_chain(const FusionGroup& group) const {
    const bool wants_f32 = !kept_.contains(group.outputs[0]->storage());
    Workload chain;
    const auto convert = [&](DType to) {
      if (chain.output().dtype != to) chain.stages.push_back(cast_stage(chain.output(), to, 0));
    };
    auto input = group.inputs.begin();
    for (const Stage& stage : group.workload.stages) {
      std::vector<DType> given(stage.inputs.size());
      for (size_t i = 0; i < given.size(); ++i)
        given[i] = stage.previous == i ? chain.output().dtype : dtype_of(*input++);
      std::optional<Stage> wide = with_wide_inputs(stage, given, wants_f32);
      if (!wide) return std::nullopt;
      if (wide->previous) convert(wide->inputs[*wide->previous].dtype);
      const bool has_become_idle = wide->previous && wide->op->name == "cast" &&
                                   is_half(stage.inputs[0].dtype) && wide->inputs[0].dtype == DType::f32 &&
                                   wide->output().dtype == DType::f32;
      if (!has_become_idle) chain.stages.push_back(std::move(*wide));
    }
    if (!is_one_pass(chain)) return std::nullopt;
    if (const DType own = group.outputs[0]->type->dtype; is_half(own)) {
      convert(wants_f32 ? DType::f32 : own);
      if (!is_one_pass(chain)) chain.stages.pop_back();
    }
    return chain;
  }

  // The network's nodes run in the order of the operations that give their results, so it gets one.
  const TensorInfo* add_tensor(const TensorInfo& like, DType dtype, Place before) {
    const TensorInfo* const tensor = &lowered_.tensors.emplace_back(TensorInfo{
        .name = like.name, .type = TensorType{like.type->shape, dtype}, .is_constant = like.is_constant});
    Operation operation{.outputs = {tensor}, .status = NodeStatus::replaced, .is_counted = false};
    operation.node.op = "Cast";
    operation.node.name = before->node.name;
    producers_[tensor] = lowered_.operations.insert(before, std::move(operation));
    return tensor;
  }

  // What is to the copy as `view` is to its storage.
  const TensorInfo* same_part(const TensorInfo& view, const TensorInfo* copy) {
    if (view.offset == 0) return copy;
    return &lowered_.tensors.emplace_back(TensorInfo{.name = view.name,
                                                     .type = TensorType{view.type->shape, copy->type->dtype},
                                                     .viewed = copy,
                                                     .offset = view.offset});
  }

  void add_cast(const TensorInfo* from, const TensorInfo* to, const Operation* first) {
    const Stage stage = cast_stage({from->type->shape, dtype_of(from)}, to->type->dtype);
    if (!to->is_constant) return groups_.push_back({{{stage}}, {from}, {to}, first});
    Operation& operation = *producers_.at(to);
    operation.status = NodeStatus::folded;
    operation.inputs = {from};
    operation.calls = {{stage, operation.inputs}};
  }

  void add(FusionGroup group) {
    // A cast of a further result would run where the model has that result, which may be before the group.
    const auto is_kept = [&](const TensorInfo* result) {
      return is_half(result->type->dtype) && kept_.contains(result->storage());
    };
    if (std::ranges::none_of(std::span(group.outputs).subspan(1), is_kept) &&
        !(only_moves_data(group.workload) && reads_mostly_halves(group))) {
      if (std::optional<Workload> chain = widened_chain(group)) group.workload = std::move(*chain);
    }
    const Place place = producers_.at(group.outputs[0]);
    const std::vector<TensorType> inputs = group.workload.inputs();
    for (size_t i = 0; i < inputs.size(); ++i) {
      const TensorInfo* const held = group.inputs[i]->storage();
      if (!is_half(held->type->dtype) || dtype_of(held) == inputs[i].dtype) continue;
      const auto [copy, is_new] = copies_.try_emplace(held);
      if (is_new) add_cast(held, copy->second = add_tensor(*held, inputs[i].dtype, place), group.first);
      group.inputs[i] = same_part(*group.inputs[i], copy->second);
    }
    const std::vector<TensorType> outputs = group.workload.outputs();
    const size_t number = groups_.size();
    groups_.push_back(group);
    for (size_t i = 0; i < group.outputs.size(); ++i) {
      const TensorInfo* const result = group.outputs[i];
      if (!is_half(result->type->dtype) || outputs[i].dtype != DType::f32) continue;
      if (kept_.contains(result->storage())) {
        add_cast(groups_[number].outputs[i] = add_tensor(*result, DType::f32, place), result, group.first);
      } else {
        widened_.insert(result->storage());
      }
    }
  }

  LoweredGraph& lowered_;
  const OpTable& ops_;
  std::vector<FusionGroup> groups_;
  std::unordered_map<const TensorInfo*, Place> producers_;
  std::set<const TensorInfo*> kept_;     // In their own dtypes.
  std::set<const TensorInfo*> widened_;  // Held as f32, though their types say otherwise.
  std::unordered_map<const TensorInfo*, const TensorInfo*> copies_;  // In the dtype that each is not held in.
};

}  // namespace

std::vector<FusionGroup> widen_activations(std::vector<FusionGroup> groups, LoweredGraph& lowered,
                                           const OpTable& ops) {
  const auto has_halves = [](const TensorInfo& tensor) { return tensor.type && is_half(tensor.type->dtype); };
  if (std::ranges::none_of(lowered.tensors, has_halves)) return groups;
  return ActivationWidener(lowered, ops).widen(std::move(groups));
}

}  // namespace temper::graph

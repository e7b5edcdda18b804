#include "graph/rewrite/graph_editor.h"

#include <algorithm>

namespace temper::graph {

SeenTensor seen_input(const OpCall& call, size_t input) {
  return {call.inputs[input], call.stage.inputs[input].shape};
}

std::vector<SeenTensor> seen_inputs(const OpCall& call) {
  std::vector<SeenTensor> inputs(call.inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = seen_input(call, i);
  return inputs;
}

Stage stage_with(std::shared_ptr<const OpSchema> op, std::vector<TensorType> inputs,
                 const Values& attributes) {
  std::vector<Setting> settings;
  for (const Option& option : op->attributes) {
    if (attributes.has(option.name) && option.fallback != attributes.at(option.name))
      settings.push_back({option.name, value_text(attributes.at(option.name))});
  }
  return make_stage(std::move(op), std::move(inputs), settings, std::nullopt);
}

GraphEditor::GraphEditor(LoweredGraph& lowered, const OpTable& ops) : lowered_(lowered), ops_(ops) {
  for (Operation& operation : lowered.operations) {
    if (operation.status == NodeStatus::replaced) continue;
    for (size_t i = 0; i < operation.computed_outputs(); ++i) producers_[operation.outputs[i]] = &operation;
  }
}

bool GraphEditor::walk(Order order, FunctionRef<void(Operation&)> visit) {
  const auto visit_current = [&] {
    const bool is_live = place_->status == NodeStatus::run || place_->status == NodeStatus::folded;
    if (is_live && !place_->calls.empty() && place_->calls.front().stage.output().elements() > 0)
      visit(*place_);
  };
  has_changed_ = false;
  if (order == Order::forward) {
    for (place_ = lowered_.operations.begin(); place_ != lowered_.operations.end(); ++place_) visit_current();
  } else {
    for (place_ = lowered_.operations.end(); place_ != lowered_.operations.begin();) {
      --place_;
      visit_current();
    }
  }
  return has_changed_;
}

const Operation* GraphEditor::operation_of(const TensorInfo* tensor) const {
  const auto found = producers_.find(tensor->storage());
  return found == producers_.end() ? nullptr : found->second;
}

// An empty result is a constant whatever its inputs are, so its call says nothing of it.
const OpCall* GraphEditor::producer(const TensorInfo* tensor, std::string_view op) const {
  const Operation* const operation = operation_of(tensor);
  if (operation == nullptr || operation->calls.size() != 1 || operation->outputs[0] != tensor->storage() ||
      operation->status == NodeStatus::unsupported || tensor->type->elements() == 0)
    return nullptr;
  const OpCall& call = operation->calls.front();
  return op.empty() || call.stage.op->name == op ? &call : nullptr;
}

const OpCall* GraphEditor::own_producer(const TensorInfo* tensor, std::string_view op) const {
  return has_one_reader(tensor) ? producer(tensor, op) : nullptr;
}

bool GraphEditor::has_one_reader(const TensorInfo* tensor) const {
  return lowered_.reads.contains(tensor->storage()) && lowered_.has_one_reader(tensor);
}

std::optional<Reals> GraphEditor::numbers(const TensorInfo* tensor) const {
  if (!tensor->is_constant) return std::nullopt;
  try {
    return lowered_.folder.numbers(*tensor);
  } catch (const CannotInfer&) {
    return std::nullopt;
  }
}

OpCall GraphEditor::call_of(const std::string& op, const std::vector<SeenTensor>& inputs,
                            const Values& attributes) const {
  OpCall call;
  std::vector<TensorType> types;
  types.reserve(inputs.size());
  for (const SeenTensor& input : inputs) {
    types.push_back({input.shape, input.dtype()});
    call.inputs.push_back(input.tensor);
  }
  call.stage = stage_with(ops_.find(op), std::move(types), attributes);
  return call;
}

const TensorInfo* GraphEditor::new_tensor(const TensorType& type, bool is_constant, Evaluator evaluator) {
  TensorInfo& tensor = lowered_.tensors.emplace_back(TensorInfo{.name = place_->outputs[0]->name,
                                                                .type = type.stored(),
                                                                .is_constant = is_constant,
                                                                .evaluator = std::move(evaluator)});
  lowered_.reads[&tensor] = 1;
  if (!sharers_.empty()) sharers_.emplace(&tensor, &tensor);
  return &tensor;
}

void GraphEditor::insert(Place before, const std::string& op, std::vector<OpCall> calls,
                         const TensorInfo* output) {
  Operation operation{.node = {.op = op, .name = place_->node.name},
                      .outputs = {output},
                      .status = output->is_constant ? NodeStatus::folded : NodeStatus::run,
                      .calls = std::move(calls),
                      .is_in_pattern = true,
                      .is_counted = false};
  if (!operation.calls.empty()) operation.inputs = operation.calls.front().inputs;
  producers_[output] = &*lowered_.operations.insert(before, std::move(operation));
  has_changed_ = true;
}

SeenTensor GraphEditor::add(OpCall call) {
  const std::string op = call.stage.op->name;
  const TensorInfo* const output =
      new_tensor(call.stage.output(), std::ranges::all_of(call.inputs, &TensorInfo::is_constant));
  insert(place_, op, {std::move(call)}, output);
  return {output, output->type->shape};
}

SeenTensor GraphEditor::constant(const TensorType& type, Evaluator evaluator) {
  const TensorInfo* const output = new_tensor(type, true, std::move(evaluator));
  insert(place_, "Constant", {}, output);
  return {output, type.shape};
}

SeenTensor GraphEditor::number(double value, DType dtype) {
  return constant({{}, dtype}, [=] { return tabulate(dtype, 1, [=](int64_t) { return value; }); });
}

SeenTensor GraphEditor::cast(const SeenTensor& x, DType dtype) {
  return x.dtype() == dtype ? x : add(call_of("cast", {x}, {{"to", std::string(name_of(dtype))}}));
}

void GraphEditor::follow(size_t output, FunctionRef<OpCall(const SeenTensor&)> make) {
  const TensorType& type = place_->calls[output].stage.output();
  const TensorInfo* const between = new_tensor(type, place_->status == NodeStatus::folded);
  OpCall call = make({between, type.shape});
  const std::string op = call.stage.op->name;
  producers_[between] = &*place_;
  insert(std::next(place_), op, {std::move(call)}, std::exchange(place_->outputs[output], between));
}

void GraphEditor::bypass(const TensorInfo* tensor) {
  if (const auto found = producers_.find(tensor->storage()); found != producers_.end())
    found->second->is_in_pattern = true;
  has_changed_ = true;
}

void GraphEditor::bypass_inputs() {
  for (const TensorInfo* input : place_->calls.front().inputs) bypass(input);
}

void GraphEditor::replace(OpCall call) {
  bypass_inputs();
  place_->inputs = call.inputs;
  place_->calls.front() = std::move(call);
}

void GraphEditor::replace_by_view(const TensorInfo* source) {
  if (sharers_.empty()) {
    for (TensorInfo& tensor : lowered_.tensors) sharers_.emplace(tensor.storage(), &tensor);
  }
  bypass_inputs();
  const TensorInfo* const output = place_->outputs[0];
  producers_.erase(output);
  place_->status = NodeStatus::view;
  place_->inputs = {source};
  place_->is_in_pattern = false;
  place_->calls.clear();
  const auto [first, last] = sharers_.equal_range(output);
  for (auto sharer = first; sharer != last; ++sharer) sharer->second->viewed = source->storage();
}

}  // namespace temper::graph

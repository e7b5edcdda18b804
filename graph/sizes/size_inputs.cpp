#include "graph/sizes/size_inputs.h"

#include <algorithm>

#include "schedules/ops/schema_parts.h"

namespace temper::graph {
namespace {

bool is_same_kind(const TensorInfo* left, const TensorInfo* right) {
  if (!left->type || !right->type) return !left->type && !right->type;
  return left->type->dtype == right->type->dtype && left->type->shape.size() == right->type->shape.size() &&
         (left->viewed == nullptr) == (right->viewed == nullptr);
}

// A size of 0 or 1 would broadcast, or be squeezed, as no other does.
void trace_shape(std::span<const TensorInfo* const> tensor, SizeTrace& trace) {
  const auto is_same = [&](const TensorInfo* other) { return other->type == tensor[0]->type; };
  if (std::ranges::all_of(tensor, is_same)) return;
  TracedTensor& traced = trace.edit(tensor[0]);
  Integers values(tensor.size());
  for (size_t axis = 0; axis < tensor[0]->type->shape.size(); ++axis) {
    std::ranges::transform(tensor, values.begin(),
                           [&](const TensorInfo* own) { return own->type->shape[axis]; });
    const SizeFormula& size = traced.shape.emplace_back(trace.fitter().fit_or_throw(values));
    traced.shape_moves |= trace.fitter().moves_in(size);
    if (size.varies() && std::ranges::min(values) <= 1) throw Unfit{trace.fitter().moves_in(size)};
    trace.keep_order({1}, size);
  }
}

void trace_samples(std::span<const std::unique_ptr<LoweredGraph>> samples,
                   std::span<const std::vector<Operation*>> operations, SizeTrace& trace) {
  std::vector<const TensorInfo*> tensor(samples.size());
  for (size_t i = 0; i < samples[0]->inputs.size(); ++i) {
    std::ranges::transform(samples, tensor.begin(), [&](const auto& sample) { return sample->inputs[i]; });
    trace_shape(tensor, trace);
  }
  auto whole = samples[0]->decomposed.begin();
  for (size_t place = 0; place < operations.size(); ++place) {
    const std::vector<Operation*>& operation = operations[place];
    for (; whole != samples[0]->decomposed.end() && whole->first == place; ++whole)
      guard_decomposition(whole->second, trace);
    guard_shapes(*operation[0], trace);
    for (size_t i = 0; i < operation[0]->outputs.size(); ++i) {
      std::ranges::transform(operation, tensor.begin(),
                             [&](const Operation* own) { return own->outputs[i]; });
      trace_shape(tensor, trace);
    }
    const auto has_type = [](const TensorInfo* output) { return output->type.has_value(); };
    if (operation[0]->status == NodeStatus::folded && !operation[0]->outputs.empty() &&
        std::ranges::all_of(operation[0]->outputs, has_type))
      trace_values(operation, trace);
  }
}

// Changes one sample, as the first one's trace says.
class InputMaker {
 public:
  InputMaker(LoweredGraph& lowered, const SizeTrace& trace) : lowered_(lowered), trace_(trace) {}

  void change(Operation& operation, const Operation& first) {
    for (OpCall& call : operation.calls) {
      if (call.stage.op->name == "dense" && !call.inputs[1]->is_constant)
        call.stage.attributes.set("weights", "dynamic");
    }
    if (operation.status != NodeStatus::folded || operation.outputs.empty()) return;
    const TracedTensor& lead = trace_.of(first.outputs[0]);
    if (!lead.values && lead.value_moves == 0) return;
    if (TensorInfo& own = editable(operation.outputs[0]); own.viewed != nullptr) {
      if (lead.value_moves == 0) return;
      own.viewed = own.viewed->storage();
      own.is_constant = false;
      operation.status = NodeStatus::view;
    } else if (lead.values) {
      cut_off(operation, first);
    } else {
      for (const TensorInfo* output : operation.outputs) make_variable(editable(output));
      operation.status = NodeStatus::run;
    }
  }

  std::vector<SizeTensor> tensors() && { return std::move(tensors_); }

 private:
  // The graph owns its tensors, and it is not const.
  static TensorInfo& editable(const TensorInfo* tensor) { return const_cast<TensorInfo&>(*tensor); }

  static void make_variable(TensorInfo& tensor) {
    tensor.is_constant = false;
    tensor.evaluator = nullptr;
  }

  // Each of its outputs is either an input or a constant that needs nothing else.
  void cut_off(Operation& operation, const Operation& first) {
    std::vector<const TensorInfo*> constants;
    for (size_t i = 0; i < operation.outputs.size(); ++i) {
      const TracedTensor& traced = trace_.of(first.outputs[i]);
      TensorInfo& own = editable(operation.outputs[i]);
      if (traced.value_moves == 0) {
        own.evaluator = [bytes = lowered_.folder.bytes(own)] { return bytes; };
        constants.push_back(&own);
        continue;
      }
      make_variable(own);
      const auto [twin, is_new] = inputs_.try_emplace(*traced.values, &own);
      if (is_new) {
        lowered_.inputs.push_back(&own);
        tensors_.push_back(*traced.values);
      } else {
        own.viewed = twin->second;
      }
    }
    operation.outputs = std::move(constants);
    operation.calls.clear();
    operation.unsplit.reset();
  }

  LoweredGraph& lowered_;
  const SizeTrace& trace_;
  std::map<SizeTensor, const TensorInfo*> inputs_;
  std::vector<SizeTensor> tensors_;
};

}  // namespace

bool have_same_operations(const LoweredGraph& left, const LoweredGraph& right) {
  return std::ranges::equal(
      left.operations, right.operations, [](const Operation& one, const Operation& other) {
        return one.node.op == other.node.op && one.status == other.status &&
               one.calls.size() == other.calls.size() && one.inputs.size() == other.inputs.size() &&
               std::ranges::equal(one.outputs, other.outputs, is_same_kind);
      });
}

SizeInputs make_sizes_inputs(std::span<const std::unique_ptr<LoweredGraph>> samples, FormulaFitter& fitter) {
  std::vector<std::vector<Operation*>> operations(samples[0]->operations.size());
  for (const std::unique_ptr<LoweredGraph>& sample : samples) {
    for (size_t place = 0; Operation & operation : sample->operations)
      operations[place++].push_back(&operation);
  }
  SizeTrace trace(fitter, samples);
  try {
    trace_samples(samples, operations, trace);
  } catch (const CannotInfer&) {
    throw Unfit{fitter.all_moves()};
  }

  SizeInputs made{.guards = trace.guards()};
  // The first comes last, since the trace is of its tensors.
  for (size_t sample = samples.size(); sample-- > 0;) {
    InputMaker maker(*samples[sample], trace);
    for (const std::vector<Operation*>& operation : operations)
      maker.change(*operation[sample], *operation[0]);
    // A view that the model made of a tensor which has become a view itself.
    for (TensorInfo& tensor : samples[sample]->tensors) {
      if (tensor.viewed != nullptr) tensor.viewed = tensor.viewed->storage();
    }
    made.tensors = std::move(maker).tensors();
  }
  return made;
}

}  // namespace temper::graph

// Follows the constants that are worked out from sizes. The few integers of a shape get formulas, and so does
// a Range. Any other such constant, as a causal mask, is left to kernels, so lowering must not have read it.
#include <algorithm>

#include "graph/sizes/size_trace.h"

namespace temper::graph {
namespace {

constexpr int64_t most_traced_elements = 64;

bool is_among(const std::string& op, std::initializer_list<std::string_view> ops) {
  return std::ranges::count(ops, op) != 0;
}

// Whether each element of its output is one polynomial of its inputs' elements.
bool is_polynomial(const Operation& operation, const SizeTrace& trace) {
  const std::string& op = operation.node.op;
  if (is_among(op, {"Gather", "Slice", "Split"})) {
    return std::ranges::none_of(std::span(operation.inputs).subspan(1),
                                [&](const TensorInfo* input) { return trace.of(input).value_moves != 0; });
  }
  return is_among(op, {"Add", "Sub", "Mul", "Neg", "ReduceSum", "ReduceProd", "Concat", "Expand", "Tile",
                       "Transpose", "Where"});
}

// These leave whole numbers whole, in f32 too.
bool keeps_numbers(const Operation& operation) {
  return operation.outputs[0]->viewed != nullptr ||
         is_among(operation.node.op, {"Cast", "CastLike", "Constant", "Range", "Shape", "Size"});
}

// Guards that an op which compares numbers decides the same. It is not tried where no shape depends on that.
bool guard_comparison(const Operation& operation, SizeTrace& trace) {
  if (!is_among(operation.node.op, {"Abs", "Cast", "Clip", "Equal", "Greater", "GreaterOrEqual", "Less",
                                    "LessOrEqual", "Max", "Min", "Relu", "Sign"}) ||
      !trace.was_read(operation.outputs[0]))
    return false;
  std::vector<std::vector<SizeFormula>> operands;
  for (const TensorInfo* input : operation.inputs) {
    if (input != nullptr) operands.push_back(trace.elements_of(input));
  }
  if (operands.size() == 1) operands.push_back({{0}});
  const size_t count = operation.outputs[0]->type->elements();
  if (std::ranges::any_of(operands, [&](const auto& own) { return own.size() != 1 && own.size() != count; }))
    return false;
  for (size_t i = 0; i < count; ++i) {
    for (const auto& left : operands) {
      for (const auto& right : operands) trace.keep_order(left[i % left.size()], right[i % right.size()]);
    }
  }
  return true;
}

bool divides_exactly(Counterparts operation, const SizeTrace& trace) {
  if (operation[0]->node.op != "Div") return false;
  for (size_t sample = 0; sample < operation.size(); ++sample) {
    const Integers divisors = trace.folder(sample).integers(*operation[sample]->inputs[1]);
    const Integers dividends = trace.folder(sample).integers(*operation[sample]->inputs[0]);
    if (divisors.size() != 1 && divisors.size() != dividends.size()) return false;
    for (size_t i = 0; i < dividends.size(); ++i) {
      const int64_t divisor = divisors[i % divisors.size()];
      if (divisor <= 0 || dividends[i] % divisor != 0) return false;
    }
  }
  return true;
}

bool is_whole(const TensorInfo& tensor, ConstantFolder& folder) {
  return !is_float(tensor.type->dtype) || std::ranges::all_of(folder.numbers(tensor), [](double number) {
    return std::abs(number) < 0x1p24 && number == static_cast<double>(static_cast<int64_t>(number));
  });
}

// Guards that the dtype holds it exactly.
void guard_range_of(DType dtype, const SizeFormula& number, SizeTrace& trace) {
  if (dtype == DType::i64) return;
  const int64_t bound = int64_t{1} << (dtype == DType::i32 ? 31 : 24);
  trace.keep_order(number, {bound});
  trace.keep_order(number, {-bound});
}

bool holds_sizes(DType dtype) { return dtype == DType::i64 || dtype == DType::i32 || dtype == DType::f32; }

std::optional<SizeTensor> fit_elements(Counterparts operation, size_t output, SizeTrace& trace) {
  const TensorType& type = *operation[0]->outputs[output]->type;
  std::vector<Integers> by_element(type.elements());
  for (size_t sample = 0; sample < operation.size(); ++sample) {
    const TensorInfo& own = *operation[sample]->outputs[output];
    if (!is_whole(own, trace.folder(sample))) return std::nullopt;
    const Integers elements = trace.folder(sample).integers(own);
    for (size_t i = 0; i < elements.size(); ++i) by_element[i].push_back(elements[i]);
  }
  SizeTensor tensor{type.dtype};
  for (const Integers& values : by_element) {
    std::optional<SizeFormula> formula = trace.fitter().fit(values);
    if (!formula || (formula->varies() && !holds_sizes(type.dtype))) return std::nullopt;
    guard_range_of(type.dtype, *formula, trace);
    tensor.numbers.push_back(std::move(*formula));
  }
  return tensor;
}

// Gives its first number, its step and its count.
SizeTensor guard_range(const Operation& range, SizeTrace& trace, Moves moves) {
  const auto scalar = [&](size_t input) {
    if (!is_whole(*range.inputs[input], trace.folder())) throw Unfit{moves, true};
    return trace.elements_of(range.inputs[input]).front();
  };
  const DType dtype = range.outputs[0]->type->dtype;
  const SizeFormula step = scalar(2);
  if (step.varies() || std::abs(step.coefficient) != 1 || !holds_sizes(dtype)) throw Unfit{moves, true};
  trace.keep_order(scalar(0), scalar(1));
  return {dtype, true, {scalar(0), step, trace.size_of(range.outputs[0], 0)}};
}

bool has_formulas(Counterparts counterparts, SizeTrace& trace) {
  const Operation& operation = *counterparts[0];
  const auto is_small = [&](const TensorInfo* output) {
    return trace.of(output).shape_moves == 0 && output->type->elements() <= most_traced_elements;
  };
  if (!std::ranges::all_of(operation.outputs, is_small)) return false;
  if (is_among(operation.node.op, {"Shape", "Size"})) return true;
  bool is_on_integers = true;
  for (const TensorInfo* input : operation.inputs) {
    const TracedTensor& traced = trace.of(input);
    if (traced.value_moves != 0 && (!traced.values || traced.values->is_range)) return false;
    if (input != nullptr && is_float(input->type->dtype)) is_on_integers = false;
  }
  const DType dtype = operation.outputs[0]->type->dtype;
  if (keeps_numbers(operation) && holds_sizes(dtype)) return true;
  if (!is_on_integers || (dtype != DType::i64 && dtype != DType::i32 && dtype != DType::boolean))
    return false;
  return is_polynomial(operation, trace) || divides_exactly(counterparts, trace) ||
         guard_comparison(operation, trace);
}

Moves moves_of_values(Counterparts counterparts, const SizeTrace& trace) {
  const Operation& operation = *counterparts[0];
  const bool reads_shape = is_among(operation.node.op, {"Shape", "Size"});
  Moves moves = 0;
  for (const TensorInfo* input : operation.inputs)
    moves |= reads_shape ? trace.of(input).shape_moves : trace.of(input).value_moves;
  for (const TensorInfo* output : operation.outputs) moves |= trace.of(output).shape_moves;
  // A decomposition writes sizes into its nodes' attributes.
  Integers differs;
  for (const Operation* other : counterparts) {
    differs.push_back(!std::ranges::equal(
        operation.node.attributes, other->node.attributes, [](const auto& left, const auto& right) {
          return left.second.value == right.second.value ||
                 (left.second.value && right.second.value &&
                  value_text(*left.second.value) == value_text(*right.second.value));
        }));
  }
  return moves | trace.fitter().moves_in(differs);
}

}  // namespace

void trace_values(Counterparts counterparts, SizeTrace& trace) {
  const Operation& operation = *counterparts[0];
  const Moves moves = moves_of_values(counterparts, trace);
  if (moves == 0) return;
  const TensorInfo* const first = operation.outputs[0];
  std::optional<SizeTensor> range;
  if (operation.node.op == "Range") range = guard_range(operation, trace, moves);
  if (std::ranges::all_of(operation.outputs,
                          [](const TensorInfo* own) { return own->type->elements() == 0; }))
    return;

  std::vector<SizeTensor> fitted;
  try {
    const bool is_traced = has_formulas(counterparts, trace);
    while (is_traced && fitted.size() < operation.outputs.size()) {
      std::optional<SizeTensor> next = fit_elements(counterparts, fitted.size(), trace);
      if (!next) break;
      fitted.push_back(std::move(*next));
    }
  } catch (const CannotInfer&) {
    fitted.clear();
  }
  if (fitted.size() == operation.outputs.size()) {
    for (size_t i = 0; i < fitted.size(); ++i) {
      TracedTensor& traced = trace.edit(operation.outputs[i]);
      for (const SizeFormula& number : fitted[i].numbers)
        traced.value_moves |= trace.fitter().moves_in(number);
      traced.values = std::move(fitted[i]);
    }
    return;
  }
  const bool can_run = range || first->viewed != nullptr || !operation.calls.empty();
  if (!can_run ||
      std::ranges::any_of(operation.outputs, [&](const TensorInfo* own) { return trace.was_read(own); }))
    throw Unfit{moves, true};
  for (const TensorInfo* output : operation.outputs) trace.edit(output).value_moves = moves;
  trace.edit(first).values = std::move(range);
}

}  // namespace temper::graph

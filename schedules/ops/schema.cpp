#include "schedules/ops/schema.h"

#include <algorithm>

#include "core/error.h"

namespace temper::inline schedules {
namespace {

std::vector<Operand> operands_of(const Stage& stage) {
  std::vector<Operand> operands = stage.op->inputs;
  std::erase_if(operands, [&](const Operand& operand) {
    return operand.exists != nullptr && !operand.exists(stage.inputs);
  });
  return operands;
}

void check_arity(const Stage& stage) {
  const std::vector<Operand> operands = operands_of(stage);
  const auto having = [&](Arity arity) -> size_t {
    return std::ranges::count(operands, arity, &Operand::arity);
  };
  const size_t given = stage.inputs.size();
  if (given < operands.size() - having(Arity::optional) ||
      (given > operands.size() && having(Arity::variadic) == 0)) {
    reject("takes the inputs ({}), but got {}", operands_text(operands),
           counted(static_cast<int64_t>(given), "shape"));
  }
}

// Binds each dtype variable to its first input, and gives the output's: its first dtype, if no input binds
// it.
DType bind_types(const Stage& stage) {
  const OpSchema& op = *stage.op;
  const std::vector<TensorType>& inputs = stage.inputs;
  const auto operand = [&](size_t i) -> const Operand& { return stage.operand(i); };
  std::map<std::string, size_t> bound;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto variable = std::ranges::find(op.types, operand(i).type, &TypeVariable::name);
    ensure(variable != op.types.end(), "a schema declares the dtype variables that it uses");
    if (std::ranges::count(variable->allowed, inputs[i].dtype) == 0) {
      Names allowed;
      for (const DType dtype : variable->allowed) allowed.emplace_back(name_of(dtype));
      reject("{} is {}, but must be {}", operand(i).name, name_of(inputs[i].dtype), join(allowed, " or "));
    }
    const size_t first = bound.try_emplace(variable->name, i).first->second;
    if (inputs[first].dtype != inputs[i].dtype) {
      reject("{} is {} but {} is {}; their dtypes must match", operand(first).name,
             name_of(inputs[first].dtype), operand(i).name, name_of(inputs[i].dtype));
    }
  }
  const std::string& output = op.outputs.front().type;
  return bound.contains(output) ? inputs[bound.at(output)].dtype
                                : std::ranges::find(op.types, output, &TypeVariable::name)->allowed.front();
}

}  // namespace

const Operand& Stage::operand(size_t input) const {
  for (const Operand& candidate : op->inputs) {
    if ((candidate.exists == nullptr || candidate.exists(inputs)) && input-- == 0) return candidate;
  }
  return op->inputs.back();
}

const Operand& Stage::output_operand(size_t output) const {
  return op->outputs[std::min(output, op->outputs.size() - 1)];
}

Stage make_stage(std::shared_ptr<const OpSchema> op, std::vector<TensorType> inputs,
                 std::span<const Setting> attributes, std::optional<size_t> previous) {
  Stage stage{.op = std::move(op), .inputs = std::move(inputs), .outputs = {{}}, .previous = previous};
  rejecting_at(stage.op->name, [&] {
    check_arity(stage);
    stage.output().dtype = bind_types(stage);
    stage.attributes = parse_options("attribute", stage.op->attributes, attributes);
    Shape shape = stage.op->infer(stage);
    stage.output().shape = std::move(shape);
    for (const TensorType& output : stage.outputs) rejecting_at("the output", [&] { check_size(output); });
  });
  return stage;
}

std::string operands_text(std::span<const Operand> operands) {
  Names names;
  for (const Operand& operand : operands) {
    if (operand.arity == Arity::optional) {
      names.push_back("[" + operand.name + "]");
    } else {
      names.push_back(operand.name + (operand.arity == Arity::variadic ? "..." : ""));
    }
  }
  return join(names);
}

int64_t normalised_axis(std::string_view attribute, int64_t axis, const TensorType& x) {
  const int64_t rank = std::ssize(x.shape);
  if (rank == 0) reject("{} has {}, but x is a scalar, which has no axes", attribute, axis);
  if (axis < -rank || axis >= rank) {
    reject("{} has {}, but x is {}, whose axes are {} to {}", attribute, axis, x.text(), -rank, rank - 1);
  }
  return axis < 0 ? axis + rank : axis;
}

}  // namespace temper::inline schedules

#include "schedules/ops/schema.h"

#include <algorithm>

#include "core/error.h"

namespace temper {
namespace {

void check_arity(const OpSchema& op, size_t given) {
  const auto having = [&](Arity arity) -> size_t {
    return std::ranges::count(op.inputs, arity, &Operand::arity);
  };
  const size_t least = op.inputs.size() - having(Arity::optional);
  if (given < least || (given > op.inputs.size() && having(Arity::variadic) == 0)) {
    reject("takes the inputs ({}), but got {}", operands_text(op.inputs),
           counted(static_cast<int64_t>(given), "shape"));
  }
}

// Binds each dtype variable to its first input, and gives the output's.
DType bind_types(const OpSchema& op, const std::vector<TensorType>& inputs) {
  const auto operand = [&](size_t i) -> const Operand& {
    return op.inputs[std::min(i, op.inputs.size() - 1)];
  };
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
  return inputs[bound.at(op.outputs.front().type)].dtype;
}

}  // namespace

Stage make_stage(std::shared_ptr<const OpSchema> op, std::vector<TensorType> inputs,
                 std::span<const Setting> attributes) {
  Stage stage{.op = std::move(op), .inputs = std::move(inputs)};
  rejecting_at(stage.op->name, [&] {
    check_arity(*stage.op, stage.inputs.size());
    stage.output.dtype = bind_types(*stage.op, stage.inputs);
    stage.attributes = parse_options("attribute", stage.op->attributes, attributes);
    stage.output.shape = stage.op->infer(stage);
    rejecting_at("the output", [&] { check_size(stage.output); });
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

}  // namespace temper

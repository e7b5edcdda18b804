#include "schedules/ops/schema.h"

#include <algorithm>
#include <numeric>

#include "core/error.h"
#include "core/tensor/layout.h"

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

const std::vector<DType>& allowed_dtypes(const Stage& stage, size_t input) {
  const auto variable = std::ranges::find(stage.op->types, stage.operand(input).type, &TypeVariable::name);
  ensure(variable != stage.op->types.end(), "a schema declares the dtype variables that it uses");
  return variable->allowed;
}

void check_dtypes(const Stage& stage) {
  const std::optional<size_t> input = unsupported_input(stage);
  if (!input) return;
  Names allowed;
  for (const DType dtype : allowed_dtypes(stage, *input)) allowed.emplace_back(name_of(dtype));
  const DType dtype = stage.inputs[*input].dtype;
  const bool has_few_bits = stage.operand(*input).takes_scales && is_integer(dtype) && bits_of(dtype) <= 8;
  reject("{} is {}, but must be {}{}", stage.operand(*input).name, name_of(dtype), join(allowed, " or "),
         has_few_bits ? "; nbits_dense takes such weights" : "");
}

// Binds each dtype variable to its first input, and gives outputs that have only their dtypes. A variable
// that no input binds stands for its first dtype.
std::vector<TensorType> bind_types(const Stage& stage) {
  const OpSchema& op = *stage.op;
  const std::vector<TensorType>& inputs = stage.inputs;
  const auto operand = [&](size_t i) -> const Operand& { return stage.operand(i); };
  std::map<std::string, size_t> bound;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const size_t first = bound.try_emplace(operand(i).type, i).first->second;
    if (inputs[first].dtype != inputs[i].dtype) {
      reject("{} is {} but {} is {}; their dtypes must match", operand(first).name,
             name_of(inputs[first].dtype), operand(i).name, name_of(inputs[i].dtype));
    }
  }
  std::vector<TensorType> outputs(op.outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string& name = op.outputs[i].type;
    outputs[i].dtype = bound.contains(name)
                           ? inputs[bound.at(name)].dtype
                           : std::ranges::find(op.types, name, &TypeVariable::name)->allowed.front();
  }
  return outputs;
}

// A type can say more than most ops take. Those with a block size check it for themselves.
void check_quantizations(const Stage& stage) {
  const bool takes_blocks = std::ranges::count(stage.op->attributes, "block_size", &Option::name) != 0;
  for (size_t i = 0; i < stage.inputs.size(); ++i) {
    const std::optional<Quantization>& quantization = stage.inputs[i].quantization;
    if (!quantization) continue;
    const auto refuse = [&](std::string_view why) {
      reject("{} is {}, but {}", stage.operand(i).name, stage.inputs[i].text(), why);
    };
    if (!stage.operand(i).takes_scales) refuse("no kernel takes it quantised");
    if (takes_blocks) continue;
    if (quantization->has_zero_points) refuse("this op takes no zero points; nbits_dense does");
    if (std::accumulate(quantization->block.begin(), quantization->block.end(), 0.0) > 1)
      refuse("this op takes scales only per tensor or per axis; nbits_dense takes them in blocks");
  }
}

// The attribute `layout` is how workloads spell the layout of the first input, which the result keeps. Either
// it or the type may give that, and afterwards both do.
void settle_layout(Stage& stage, std::span<const Setting> given) {
  const bool takes_layout = stage.attributes.has("layout");
  for (size_t i = takes_layout ? 1 : 0; i < stage.inputs.size(); ++i) {
    const TensorType& input = stage.inputs[i];
    if (input.layout == TensorLayout::plain) continue;
    reject("{} is {}, but this op takes no layout: it works on the axes as they are stored",
           stage.operand(i).name, input.text());
  }
  if (!takes_layout) return;
  TensorType& x = stage.inputs[0];
  if (std::ranges::any_of(given, [](const Setting& setting) { return same_name(setting.name, "layout"); })) {
    const TensorLayout layout = find_layout(stage.attributes.word("layout")).value();
    if (x.layout != TensorLayout::plain && x.layout != layout)
      reject("x is {} but layout is {}", x.text(), name_of(layout));
    x.layout = layout;
  }
  stage.attributes.set("layout", name_of(x.layout));
  stage.output().layout = x.layout;
}

void infer_outputs(Stage& stage, std::span<const Setting> attributes) {
  stage.outputs = bind_types(stage);
  stage.attributes = parse_options("attribute", stage.op->attributes, attributes);
  settle_layout(stage, attributes);
  Shape shape = stage.op->infer(stage);
  stage.output().shape = std::move(shape);
  if (stage.attributes.has("outputs")) stage.outputs.resize(stage.attributes.integer("outputs"));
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
  Stage stage{.op = std::move(op), .inputs = std::move(inputs), .previous = previous};
  rejecting_at(stage.op->name, [&] {
    check_quantizations(stage);
    check_arity(stage);
    check_dtypes(stage);
    infer_outputs(stage, attributes);
    stage.op->check_supported(stage);
    for (const TensorType& output : stage.outputs) rejecting_at("the output", [&] { check_size(output); });
  });
  return stage;
}

Stage infer_stage(std::shared_ptr<const OpSchema> op, std::vector<TensorType> inputs,
                  std::span<const Setting> attributes) {
  Stage stage{.op = std::move(op), .inputs = std::move(inputs)};
  rejecting_at(stage.op->name, [&] {
    check_arity(stage);
    infer_outputs(stage, attributes);
  });
  return stage;
}

void drop_optional_outputs(Stage& stage, size_t count) {
  count = std::max<size_t>(count, std::ranges::count(stage.op->outputs, Arity::fixed, &Operand::arity));
  if (!stage.attributes.has("outputs") || count >= stage.outputs.size()) return;
  stage.attributes.set("outputs", static_cast<int64_t>(count));
  stage.outputs.resize(stage.op->outputs.size());
  stage.op->infer(stage);  // Attributes that were only for those go back to their defaults.
  stage.outputs.resize(count);
}

std::optional<size_t> unsupported_input(const Stage& stage) {
  for (size_t i = 0; i < stage.inputs.size(); ++i) {
    if (std::ranges::count(allowed_dtypes(stage, i), stage.inputs[i].dtype) == 0) return i;
  }
  return std::nullopt;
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

}  // namespace temper::inline schedules

#include "core/error.h"
#include "schedules/ops/builtin_ops.h"

namespace temper {
namespace {

Shape infer_broadcast(const Stage& stage) {
  const TensorType& a = stage.inputs.front();
  const TensorType& b = stage.inputs.back();
  const std::optional<Shape> output = broadcast(a.shape, b.shape);
  if (!output)
    reject("a is {} but b is {}; counting from the end, their sizes must match or be 1", a.text(), b.text());
  return *output;
}

OpSchema unary(std::string name, std::string summary, Function function) {
  return {
      .name = std::move(name),
      .family = "injective",
      .summary = std::move(summary),
      .example = "128x3072",
      .inputs = {{"x", "T"}},
      .outputs = {{"y", "T"}},
      .types = {{"T", floats()}},
      .infer = infer_broadcast,
      .flops = [](const Stage& stage) { return static_cast<double>(stage.output.elements()); },
      .reference = [](const Stage& stage,
                      InputData inputs) { return reference::elementwise(elementwise_shape(stage), inputs); },
      .function = [function](const Stage& /*stage*/) { return function; },
      .tolerance = {.on_integers = 0}};
}

OpSchema commutative(std::string name, std::string summary, Function function) {
  OpSchema schema = unary(std::move(name), std::move(summary), function);
  schema.example = "128x3072 3072";
  schema.inputs = {{"a", "T"}, {"b", "T"}};
  schema.commutative = true;
  return schema;
}

OpSchema gelu_schema() {
  OpSchema schema = unary("gelu", "x * (1 + erf(x / sqrt(2))) / 2", Function::gelu);
  schema.since_version = 20;
  schema.attributes = {choice("approximate", {"none", "tanh"}, "tanh is the form that GPT-2 uses")};
  schema.function = [](const Stage& stage) {
    return stage.attributes.word("approximate") == "tanh" ? Function::gelu_tanh : Function::gelu;
  };
  // Two polynomials and an exponential, or their like.
  schema.flops = [](const Stage& stage) { return 20 * static_cast<double>(stage.output.elements()); };
  // Through the bend, and well past where an approximation must level off.
  schema.test_inputs = {.range = 6, .max_integer = 40};
  schema.tolerance = {};
  return schema;
}

}  // namespace

void add_injective_ops(OpTable& ops) {
  ops.add(commutative("add", "a + b, with broadcasting", Function::add));
  ops.add(commutative("mul", "a * b, with broadcasting", Function::mul));
  ops.add(unary("relu", "max(x, 0)", Function::relu));
  ops.add(gelu_schema());
}

ElementwiseShape elementwise_shape(const Stage& stage) {
  ElementwiseShape shape{.function = stage.op->function(stage), .output = stage.output.shape};
  for (const TensorType& input : stage.inputs) shape.inputs.push_back(input.shape);
  return shape;
}

}  // namespace temper

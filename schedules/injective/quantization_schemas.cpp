// The elementwise ops between quantised integers and the floats that they stand for. Their scales and zero
// points broadcast, so `64x1x1` gives one to each channel of an image.
#include "schedules/injective/injective.h"
#include "schedules/ops/quantized_ranges.h"
#include "schedules/ops/schema_parts.h"

namespace temper::inline schedules {
namespace {

TestInputs quantization_test_inputs(const Stage& stage, size_t input) {
  const std::string& name = stage.operand(input).name;
  const DType dtype = stage.inputs[input].dtype;
  const bool quantizes = is_integer(stage.output().dtype);
  if (name.ends_with("scale"))
    return quantizes ? result_scale_range(activation_scale) : scale_range(activation_scale / 2);
  if (name.ends_with("zero_point"))
    return quantizes ? result_zero_point_range(dtype) : zero_point_range(dtype);
  return is_float(dtype) ? TestInputs{-2, 2, -300, 300} : quantized_range(middle_of(dtype));
}

OpSchema quantization_op(std::string name, std::string summary, std::string example, double flops) {
  return {
      .name = std::move(name),
      .family = "injective",
      .summary = std::move(summary),
      .example = std::move(example),
      .types = {{"T", floats()}, {"S", floats()}, {"Q", {DType::u8, DType::i8}}},
      .infer = infer_broadcast,
      .flops = [flops](const Stage& stage) { return flops * static_cast<double>(stage.output().elements()); },
      .is_quantized = true,
      .test_inputs = quantization_test_inputs,
      .tolerance = {.on_integers = 0}};
}

OpSchema quantize_schema() {
  OpSchema schema =
      quantization_op("quantize_linear", "round(x / scale) + zero_point, saturated; ties go to even",
                      "128x3072 scalar scalar:u8", 6);
  schema.inputs = {{"x", "T"}, {"scale", "S"}, {"zero_point", "Q"}};
  schema.outputs = {{"y", "Q"}};
  schema.steps = [](const Stage& stage) {
    const DType to = stage.inputs[2].dtype;
    return std::vector<Step>{
        {Function::quantize, {0, 1, 2}, round_to(to, -HUGE_VAL), round_to(to, HUGE_VAL)}};
  };
  return schema;
}

OpSchema dequantize_schema() {
  OpSchema schema =
      quantization_op("dequantize_linear", "(x - zero_point) * scale", "128x3072:u8 scalar scalar:u8", 2);
  schema.inputs = {{"x", "Q"}, {"scale", "S"}, {"zero_point", "Q", Arity::optional}};
  schema.outputs = {{"y", "S"}};
  schema.types = {{"Q", {DType::u8, DType::i8, DType::i32}}, {"S", floats()}};
  schema.steps = [](const Stage& stage) {
    return std::vector{stage.inputs.size() > 2 ? Step{Function::dequantize, {0, 1, 2}}
                                               : Step{Function::mul, {0, 1}}};
  };
  return schema;
}

// A chain hands on one value, so this is how it adds a second tensor that is quantised, such as a residual.
OpSchema add_quantized_schema() {
  OpSchema schema = quantization_op("add_quantized", "a + (b - b_zero_point) * b_scale",
                                    "128x3072 128x3072:u8 scalar scalar:u8", 3);
  schema.inputs = {{"a", "T"}, {"b", "Q"}, {"b_scale", "S"}, {"b_zero_point", "Q"}};
  schema.outputs = {{"y", "T"}};
  schema.steps = [](const Stage&) { return std::vector<Step>{{Function::add_quantized, {0, 1, 2, 3}}}; };
  return schema;
}

}  // namespace

void add_quantization_ops(OpTable& ops) {
  ops.add(quantize_schema());
  ops.add(dequantize_schema());
  ops.add(add_quantized_schema());
}

}  // namespace temper::inline schedules

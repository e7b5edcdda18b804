#include "schedules/quantized/schemas.h"

#include <algorithm>

#include "core/error.h"
#include "kernels/reference/quantized.h"
#include "schedules/conv/conv.h"
#include "schedules/matmul/matmul.h"
#include "schedules/ops/quantized_ranges.h"
#include "schedules/ops/schema_parts.h"

namespace temper::inline schedules {
namespace {

// Inputs that may be left out are told apart by their dtypes: only a zero point has 8 bits. A list that is
// too short has them all, so that its error names them.
template <size_t Input>
bool is_zero_point(std::span<const TensorType> inputs) {
  return inputs.size() < Input || (Input < inputs.size() && bits_of(inputs[Input].dtype) == 8);
}

// More than a bias follows the parameters of w.
bool has_output_quantization(std::span<const TensorType> inputs) {
  return inputs.size() < 5 || inputs.size() > (is_zero_point<5>(inputs) ? 7 : 6);
}

// `shift` is added to the number of each operand.
QuantizedProduct product_of(const Stage& stage, int shift) {
  const auto number = [&](std::string_view name) {
    const std::optional<size_t> input = input_named(stage, name);
    return input ? static_cast<int>(*input) + shift : no_input;
  };
  const auto type = [&](std::string_view name) {
    const std::optional<size_t> input = input_named(stage, name);
    return input ? stage.inputs[*input] : TensorType{.dtype = DType::i32};
  };
  return {.inputs = {number("w"), number("x_scale"), number("x_zero_point"), number("w_scale"),
                     number("w_zero_point"), number("y_scale"), number("y_zero_point"), number("bias")},
          .x = stage.inputs[0].dtype,
          .w = stage.inputs[1].dtype,
          .y = stage.output().dtype,
          .bias = type("bias").dtype,
          .scale_per_column = !type("w_scale").shape.empty(),
          .zero_point_per_column = !type("w_zero_point").shape.empty()};
}

// Checks the shapes of the scales, the zero points and the bias, and gives the result its dtype.
void settle_parameters(Stage& stage, int64_t columns, std::string_view column) {
  for (size_t i = 2; i < stage.inputs.size(); ++i) {
    const std::string& name = stage.operand(i).name;
    const TensorType& input = stage.inputs[i];
    if (name == "bias" && input == TensorType{} && input_named(stage, "x_scale") &&
        !input_named(stage, "y_scale"))
      reject(
          "the last input is a scalar, which a bias can't be; if it is y_scale, y_zero_point must follow it");
    const bool may_be_scalar = name != "bias";
    const bool may_be_vector = name == "bias" || name.starts_with("w_");
    if (!(may_be_scalar && input.shape.empty()) && !(may_be_vector && input.shape == Shape{columns})) {
      const std::string vector = fmt::format("{}, one value for each output {}", columns, column);
      reject("{} is {}, but must be {}", name, input.text(),
             !may_be_vector ? "a scalar" : (may_be_scalar ? "a scalar, or " : "") + vector);
    }
    if (name == "y_zero_point") stage.output().dtype = input.dtype;
    if (name == "bias" && is_float(input.dtype) && is_integer(stage.output().dtype))
      reject("bias is {}, but must be i32 where the result is quantised", input.text());
  }
}

Shape infer_quantized_dense(Stage& stage) {
  Shape output = product_output(stage, /*batched=*/true);
  settle_parameters(stage, output.back(), "column");
  return output;
}

Shape infer_quantized_conv(Stage& stage) {
  Shape output = infer_conv(stage);
  settle_parameters(stage, stage.inputs[1].shape[0], "channel");
  return output;
}

// The small integers leave room for the two ends that the checker plants to make a scale of 2.
constexpr TestInputs dynamic_range{-2, 2, -250, 250, true, false, InputRole::quantized_dynamically};

TestInputs quantized_test_inputs(const Stage& stage, size_t input) {
  const std::string& name = stage.operand(input).name;
  const DType dtype = stage.inputs[input].dtype;
  const auto center = [&](size_t operand) {
    return input_named(stage, stage.operand(operand).name + "_zero_point")
               ? middle_of(stage.inputs[operand].dtype)
               : 0;
  };
  if (input < 2) return is_float(dtype) ? dynamic_range : quantized_range(center(input));
  if (name == "y_zero_point") return result_zero_point_range(dtype);
  if (name.ends_with("zero_point")) return zero_point_range(dtype);
  if (name == "x_scale") return scale_range(activation_scale);

  const double terms =
      stage.op->flops(stage) / 2 / std::max(1.0, static_cast<double>(stage.output().elements()));
  if (name == "w_scale") {
    // Unsigned weights without a zero point are all positive, and twice as large.
    const DType weights = stage.inputs[1].dtype;
    return weight_scale_range(weights, center(1) == middle_of(weights) ? terms : 4 * terms);
  }
  if (name == "y_scale") {
    TestInputs range = result_scale_range(activation_scale);
    range.least += static_cast<int64_t>(std::sqrt(terms) / 4);  // Sums of small integers grow too.
    range.most = 2 * range.least;
    return range;
  }
  if (is_float(dtype)) return {};
  const double usual_sum =
      std::sqrt(std::max(terms, 1.0)) * deviation_of(DType::u8) * deviation_of(DType::i8);
  return {.low = -usual_sum, .high = usual_sum, .role = InputRole::integer_bias};
}

// Every element has a say in the scale. Kernels differ on what a NaN or an infinity makes of that.
HardInputs hard_for_dynamic(const Stage& stage) {
  return {.joined_axes = std::vector<bool>(stage.inputs[0].shape.size(), true),
          .largest = stage.inputs.size() > 1 ? largest_factor : HardInputs().largest,
          .takes_nan = false,
          .takes_infinities = false};
}

// What the products and the convolutions have in common. `parameters` follow x and w.
OpSchema quantized_schema(std::string name, std::string summary, std::string example,
                          const std::vector<Operand>& parameters) {
  const std::vector<DType> bytes{DType::u8, DType::i8};
  const bool has_scales = std::ranges::count(parameters, "w_scale", &Operand::name) != 0;
  OpSchema schema{.name = std::move(name),
                  .summary = std::move(summary),
                  .example = std::move(example),
                  .inputs = {{"x", "T"}, {.name = "w", .type = "W", .packing = Packing::weights}},
                  .outputs = {{"y", "R"}},
                  .types = {{"T", bytes}, {"W", bytes}, {"R", {DType::i32}}},
                  .is_quantized = has_scales,
                  .test_inputs = quantized_test_inputs,
                  .tolerance = {.on_integers = 0, .bounds_jumps = true}};
  schema.inputs.insert(schema.inputs.end(), parameters.begin(), parameters.end());
  if (!has_scales) return schema;
  schema.types.back().allowed = {DType::f32, DType::u8, DType::i8};
  schema.types.insert(schema.types.end(), {{"S", {DType::f32}}, {"B", {DType::i32, DType::f32}}});
  if (std::ranges::count(parameters, "y_scale", &Operand::name) != 0) {
    schema.types.push_back({"Y", bytes});
    schema.fuses_input = true;
  }
  return schema;
}

OpSchema as_dense(OpSchema schema) {
  schema.family = "quantized_dense";
  schema.attributes = {weights_attribute(), flag("transpose_b", true, "false if w has K before N")};
  schema.infer = infer_quantized_dense;
  schema.flops = matmul_flops;
  schema.reference = [](const Stage& stage, InputData inputs) {
    return reference::quantized_matmul(quantized_dense_shape(stage), product_of(stage, 0), inputs);
  };
  return schema;
}

OpSchema as_conv(OpSchema schema, const OpSchema& conv) {
  schema.family = "quantized_conv";
  schema.attributes = conv.attributes;
  schema.infer = infer_quantized_conv;
  schema.check_supported = conv.check_supported;
  schema.flops = conv.flops;
  schema.elements_read = conv.elements_read;
  schema.reference = [](const Stage& stage, InputData inputs) {
    return reference::quantized_conv(quantized_conv_shape(stage), product_of(stage, 0), inputs);
  };
  return schema;
}

OpSchema dynamic_quantize_schema() {
  const auto found = [](const Stage& stage, InputData inputs) {
    return reference::DynamicQuantization(inputs[0], stage.inputs[0].elements());
  };
  return {.name = "dynamic_quantize_linear",
          .family = "dynamic_quantize_linear",
          .summary = "x as u8, with the scale and the zero point that span its values and 0",
          .example = "128x768",
          .inputs = {{"x", "T"}},
          .outputs = {{"y", "Y"}, {"y_scale", "T"}, {"y_zero_point", "Y"}},
          .types = {{"T", {DType::f32}}, {"Y", {DType::u8}}},
          .infer = [](const Stage& stage) { return stage.inputs[0].shape; },
          .flops = [](const Stage& stage) { return 6 * static_cast<double>(stage.inputs[0].elements()); },
          .reference = [found](const Stage& stage, InputData inputs) -> reference::Reference {
            return [quantization = found(stage, inputs)](int64_t index) {
              return quantization.quantized(index);
            };
          },
          .further_reference = [found](const Stage& stage, InputData inputs,
                                       size_t output) -> reference::Reference {
            return [quantization = found(stage, inputs), output](int64_t /*index*/) {
              return output == 1 ? quantization.scale() : quantization.zero_point();
            };
          },
          .test_inputs = quantized_test_inputs,
          .hard_inputs = hard_for_dynamic,
          .tolerance = {.bounds_jumps = true}};
}

}  // namespace

void add_quantized_ops(OpTable& ops) {
  const std::vector<Operand> zero_points{{"x_zero_point", "T", Arity::optional},
                                         {"w_zero_point", "W", Arity::optional}};
  const std::vector<Operand> scaled{{"x_scale", "S"},
                                    {"x_zero_point", "T"},
                                    {"w_scale", "S"},
                                    {"w_zero_point", "W", Arity::optional, is_zero_point<5>},
                                    {"y_scale", "S", Arity::optional, has_output_quantization},
                                    {"y_zero_point", "Y", Arity::optional, has_output_quantization},
                                    {"bias", "B", Arity::optional}};
  const std::string result = "; with y's scale and zero point it is quantised again, and otherwise f32";
  ops.add(as_dense(quantized_schema(
      "integer_dense", "Y[...,M,N] = (X[...,M,K] - x_zero_point) * (W[...,N,K] - w_zero_point)^T, in i32",
      "128x768:u8 3072x768:i8 scalar:u8", zero_points)));
  ops.add(as_dense(
      quantized_schema("quantized_dense", "integer_dense, times the scales, plus a bias" + result,
                       "128x768:u8 3072x768:i8 scalar scalar:u8 3072 scalar scalar:u8 3072:i32", scaled)));
  OpSchema dynamic =
      as_dense(quantized_schema("dynamic_dense", "quantized_dense on what dynamic_quantize_linear makes of x",
                                "128x768 3072x768:i8 3072 3072",
                                {{"w_scale", "S"},
                                 {"w_zero_point", "W", Arity::optional, is_zero_point<3>},
                                 {"bias", "S", Arity::optional}}));
  dynamic.outputs = {{"y", "T"}};
  dynamic.types = {{"T", {DType::f32}}, {"W", {DType::u8, DType::i8}}, {"S", {DType::f32}}};
  dynamic.hard_inputs = hard_for_dynamic;
  dynamic.tolerance.on_integers.reset();
  ops.add(std::move(dynamic));

  const std::shared_ptr<const OpSchema> conv = ops.find("conv");
  ops.add(as_conv(quantized_schema("integer_conv", "conv of x - x_zero_point with w - w_zero_point, in i32",
                                   "1x64x56x56:u8 64x64x3x3:i8 scalar:u8 pads=1,1,1,1", zero_points),
                  *conv));
  ops.add(as_conv(quantized_schema("quantized_conv", "integer_conv, times the scales, plus a bias" + result,
                                   "1x56x56x64:u8 64x64x3x3:i8 scalar scalar:u8 64 scalar scalar:u8 64:i32 "
                                   "pads=1,1,1,1 layout=NHWC",
                                   scaled),
                  *conv));
  ops.add(dynamic_quantize_schema());
}

QuantizedProduct quantized_product(const Workload& pass) {
  const Stage& anchor = pass.anchor();
  int shift = anchor.previous ? -1 : 0;
  for (const Stage* stage = pass.stages.data(); stage != &anchor; ++stage)
    shift += static_cast<int>(stage->inputs.size()) - (stage->previous ? 1 : 0);
  return product_of(anchor, shift);
}

MatmulShape quantized_dense_shape(const Stage& stage) {
  MatmulShape shape = matmul_shape(stage);
  shape.product = Product::integers;
  return shape;
}

ConvShape quantized_conv_shape(const Stage& stage) {
  ConvShape shape = conv_shape(stage);
  shape.has_bias = false;
  return shape;
}

}  // namespace temper::inline schedules

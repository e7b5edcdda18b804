
#include "core/error.h"
#include "kernels/reference/matmul.h"
#include "schedules/matmul/matmul.h"
#include "schedules/ops/geometry.h"
#include "schedules/ops/schema_parts.h"

namespace temper::inline schedules {
namespace {

// One input, split into its batch and its matrix.
struct Side {
  const TensorType& type;
  bool depth_last;

  Shape batch() const { return {type.shape.begin(), type.shape.end() - 2}; }
  size_t line_axis() const { return type.shape.size() - (depth_last ? 2 : 1); }
  size_t depth_axis() const { return type.shape.size() - (depth_last ? 1 : 2); }
  int64_t lines() const { return type.shape[line_axis()]; }
  int64_t depth() const { return type.shape[depth_axis()]; }

  MatmulOperand operand(const Shape& whole_batch) const {
    const Shape strides = type.element_strides();
    Shape batch_strides(whole_batch.size());
    for (size_t axis = 0; axis + 2 < strides.size(); ++axis) {
      if (type.shape[axis] != 1)
        batch_strides[whole_batch.size() + axis + 2 - strides.size()] = strides[axis];
    }
    return {strides[line_axis()], strides[depth_axis()], batch_strides, type.dtype};
  }
};

bool flag_or(const Stage& stage, const char* name, bool absent) {
  return stage.attributes.has(name) ? stage.attributes.flag(name) : absent;
}

Side left_side(const Stage& stage) { return {stage.inputs[0], !flag_or(stage, "transpose_a", false)}; }
Side right_side(const Stage& stage) { return {stage.inputs[1], flag_or(stage, "transpose_b", true)}; }

bool is_integer_product(const Stage& stage) { return stage.inputs[0].dtype == DType::i8; }

// i8 weights of float data are quantised if another input follows them, even if their type doesn't say how.
bool has_quantized_weights(std::span<const TensorType> inputs) {
  return inputs.size() > 1 &&
         (inputs[1].quantization || (inputs[0].dtype != DType::i8 && inputs[1].dtype == DType::i8));
}

[[noreturn]] void reject_pair(const Stage& stage, size_t first, size_t second, std::string_view rule) {
  reject("{} is {} but {} is {}; {}", stage.operand(first).name, stage.inputs[first].text(),
         stage.operand(second).name, stage.inputs[second].text(), rule);
}

// The scales must be the same all along K, since the kernels multiply each sum by one. If the type doesn't
// say how they are shared, their shape does, as in ONNX.
void settle_quantization(Stage& stage) {
  TensorType weights = stage.inputs[1];
  const std::string& name = stage.operand(1).name;
  const std::optional<size_t> scale = input_named(stage, "scale");
  if (!scale && weights.quantization) reject("{} is {}, so its scale must follow it", name, weights.text());
  if (!scale) return;
  if (is_integer_product(stage))
    reject_pair(stage, 0, 1, "no kernel scales a product of i8s; follow it with a cast");
  const Quantization per_tensor{Shape(weights.shape.size())};
  Quantization per_column = per_tensor;
  per_column.block[right_side(stage).line_axis()] = 1;
  if (!weights.quantization)
    weights.quantization = stage.inputs[*scale].shape.empty() ? per_tensor : per_column;
  if (weights.quantization != per_tensor && weights.quantization != per_column)
    reject("{} is {}, but no kernel takes scales along another axis than N", name, weights.text());
  if (const Shape shape = scale_shape(weights); stage.inputs[*scale].shape != shape) {
    reject_pair(stage, 1, *scale,
                fmt::format("scale must be {}, one value for {}", shape_text(shape),
                            shape.empty() ? "all the weights" : "each output column"));
  }
  stage.inputs[1] = std::move(weights);
}

[[noreturn]] void reject_bias_shape(const Stage& stage, size_t bias, const Shape& output) {
  reject_pair(stage, 1, bias,
              fmt::format("bias must be {}, one value for each output column{}", output.back(),
                          is_integer_product(stage) ? "" : ", or else broadcast to " + shape_text(output)));
}

Shape infer_matmul(Stage& stage) {
  Shape output = product_output(stage, !stage.attributes.has("weights"));
  for (const size_t input : {0, 1}) settle_strides(stage, input);
  settle_quantization(stage);
  const DType natural = is_integer_product(stage) ? DType::i32 : stage.inputs[0].dtype;
  const std::string asked = stage.attributes.word("out_dtype");
  stage.output().dtype = asked.empty() ? natural : parse_dtype(asked);
  if (stage.output().dtype == natural) stage.attributes.set("out_dtype", "");
  if (const auto bias = input_named(stage, "bias");
      bias && broadcast(stage.inputs[*bias].shape, output) != output)
    reject_bias_shape(stage, *bias, output);
  return output;
}

void check_matmul_supported(const Stage& stage) {
  const bool integers = is_integer_product(stage);
  if (integers && stage.inputs[1].dtype != DType::i8)
    reject_pair(stage, 0, 1, "i8 data needs i8 on both sides");
  if (is_integer(stage.output().dtype) != integers) {
    reject("out_dtype is {}, but a product of {}; follow it with a cast", name_of(stage.output().dtype),
           integers ? "i8s gives i32" : "floats gives a float");
  }
  if (integers && (stage.attributes.real("alpha") != 1 || stage.attributes.real("beta") != 1))
    reject("alpha and beta must be 1 for a product of i8s");

  const Shape columns{stage.output().shape.back()};
  if (const auto bias = input_named(stage, "bias")) {
    if (is_integer(stage.inputs[*bias].dtype) != integers)
      reject_pair(stage, 0, *bias, "the bias is i32 for a product of i8s, and otherwise a float");
    if (integers && stage.inputs[*bias].shape != columns)
      reject_bias_shape(stage, *bias, stage.output().shape);
  }
}

std::vector<Step> matmul_steps(const Stage& stage, bool with_bias) {
  std::vector<Step> steps;
  constexpr int scale = 2;
  if (stage.inputs[1].quantization) steps.push_back({Function::mul, {running_value, scale}});
  if (const double alpha = stage.attributes.real("alpha"); alpha != 1)
    steps.push_back({.function = Function::scale, .alpha = alpha});
  if (const auto bias = input_named(stage, "bias"); bias && with_bias) {
    steps.push_back(
        {Function::add_scaled, {running_value, static_cast<int>(*bias)}, stage.attributes.real("beta")});
  }
  return steps;
}

// The bias of a product of i8s must leave room for the sum.
HardInputs hard_for_product(const Stage& stage) {
  HardInputs hard{.joined_axes = std::vector<bool>(stage.inputs[0].shape.size()),
                  .largest = largest_factor,
                  .largest_integer = 0x1p26};
  hard.joined_axes[left_side(stage).depth_axis()] = true;
  return hard;
}

OpSchema matmul_schema(const std::string& name, std::string summary, std::string example,
                       const std::string& a, const std::string& b) {
  const std::vector<DType> data{DType::f32, DType::f16, DType::bf16, DType::i8};
  const std::vector<DType> sums{DType::f32, DType::f16, DType::bf16, DType::i32};
  return {.name = name,
          .family = name,
          .summary = std::move(summary),
          .example = std::move(example),
          .inputs = {{a, "T"},
                     {.name = b, .type = "W", .packing = Packing::weights, .takes_scales = true},
                     {"scale", "S", Arity::optional, has_quantized_weights, Packing::if_constant},
                     {"bias", "B", Arity::optional, nullptr, Packing::if_constant}},
          .outputs = {{"y", "Y"}},
          .types = {{"T", data}, {"W", data}, {"S", floats()}, {"B", sums}, {"Y", sums}},
          .attributes = {flag("transpose_a", false, "true if " + a + " has K before M"),
                         flag("transpose_b", true, "false if " + b + " has K before N"),
                         real("alpha", 1, "multiplies the product"), real("beta", 1, "multiplies the bias"),
                         dtype_attribute("out_dtype", sums, "", "by default " + a + "'s, or i32 for i8"),
                         integer_list(a + "_strides", Integers{}, "in elements, if " + a + " is a view", 1),
                         integer_list(b + "_strides", Integers{}, "the same for " + b, 1)},
          .infer = infer_matmul,
          .check_supported = check_matmul_supported,
          .flops = matmul_flops,
          .counts_multiply_adds = true,
          .reference =
              [](const Stage& stage, InputData inputs) {
                return followed_by(reference::matmul(matmul_shape(stage), inputs[0], inputs[1]),
                                   matmul_steps(stage, true), stage, inputs);
              },
          .steps_after = [](const Stage& stage) { return matmul_steps(stage, !plain_bias(stage)); },
          .hard_inputs = hard_for_product,
          .tolerance = {.on_integers = 0, .may_use_matrix_units = true}};
}

OpSchema binary_dense_schema() {
  return {.name = "binary_dense",
          .family = "binary_dense",
          .summary = "Y[M,N] = 32 K - 2 popcount(X[M,K] xor W[N,K]), with K in words",
          .example = "16x32:u32 1024x32:u32",
          .inputs = {{"x", "U"}, {.name = "w", .type = "U", .packing = Packing::weights}},
          .outputs = {{"y", "Y"}},
          .types = {{"U", {DType::u32}}, {"Y", {DType::f32}}},
          .attributes = {weights_attribute()},
          .infer = [](const Stage& stage) { return product_output(stage, false); },
          // A xor, a count and a sum for each word, which take about as long as ten FLOPs.
          .flops = [](const Stage& stage) { return 5 * matmul_flops(stage); },
          .reference =
              [](const Stage& stage, InputData inputs) {
                return reference::matmul(matmul_shape(stage), inputs[0], inputs[1]);
              },
          .tolerance = {.on_integers = 0}};
}

}  // namespace

void add_matmul_ops(OpTable& ops) {
  const std::string scaled = "; only i8 weights of float data take a scale[N], or a scalar one";
  OpSchema dense = matmul_schema("dense", "Y[M,N] = X[M,K] * W[N,K]^T + bias[N]" + scaled,
                                 "128x768 3072x768 3072", "x", "w");
  dense.attributes.insert(dense.attributes.begin(), weights_attribute());
  ops.add(std::move(dense));
  ops.add(matmul_schema("batch_matmul",
                        "Y[...,M,N] = A[...,M,K] * B[...,N,K]^T + bias, as dense; the batches broadcast",
                        "12x128x64 12x197x64", "a", "b"));
  ops.add(binary_dense_schema());
}

void settle_strides(Stage& stage, size_t input) {
  const std::string name = stage.operand(input).name + "_strides";
  const Integers strides = stage.attributes.integers(name);
  TensorType& type = stage.inputs[input];
  if (strides.empty() || strides == type.element_strides()) return stage.attributes.set(name, Integers{});
  if (stage.previous == input) reject("{} can't be given for the previous result, which is contiguous", name);
  if (strides.size() != type.shape.size() || strides.back() != 1) {
    reject("{} is {}, but must have a stride for each axis of {}, and end in 1", name, value_text(strides),
           type.text());
  }
  TensorType view = type;
  view.strides = strides;
  if (overlaps_itself(view))
    reject("{} is {}, so elements of {} would overlap", name, value_text(strides), type.text());
  type = view;
}

Shape product_output(const Stage& stage, bool batched) {
  for (const size_t i : {0, 1}) {
    const TensorType& input = stage.inputs[i];
    if (batched ? input.shape.size() < 2 : input.shape.size() != 2) {
      reject("{} is {}, but must have {}2 axes", stage.operand(i).name, input.text(),
             batched ? "at least " : "");
    }
  }
  const Side a = left_side(stage);
  const Side b = right_side(stage);
  const auto matrices = [](Shape batch, int64_t rows, int64_t columns) {
    batch.insert(batch.end(), {rows, columns});
    return batch;
  };
  if (const auto output =
          product_shape(matrices(a.batch(), a.lines(), a.depth()), matrices(b.batch(), b.depth(), b.lines())))
    return *output;
  if (a.depth() == b.depth()) reject_pair(stage, 0, 1, "their batch sizes must match or be 1");
  reject_pair(stage, 0, 1,
              a.depth_last && b.depth_last
                  ? "their last sizes must match"
                  : fmt::format("with these transposes their K sizes are {} and {}, and must match",
                                a.depth(), b.depth()));
}

double matmul_flops(const Stage& stage) {
  return 2 * static_cast<double>(stage.output().elements()) * static_cast<double>(left_side(stage).depth());
}

MatmulShape matmul_shape(const Stage& stage) {
  const Side a = left_side(stage);
  const Side b = right_side(stage);
  const Shape batch = Side{stage.output(), true}.batch();
  MatmulShape shape{.batch = batch,
                    .m = a.lines(),
                    .n = b.lines(),
                    .k = a.depth(),
                    .a = a.operand(batch),
                    .b = b.operand(batch)};
  if (!is_float(a.type.dtype)) shape.product = is_integer_product(stage) ? Product::integers : Product::bits;
  return shape;
}

bool only_adds_column_bias(const Stage& stage) {
  const auto bias = input_named(stage, "bias");
  return bias && matmul_steps(stage, false).empty() && stage.attributes.real("beta") == 1 &&
         stage.inputs[*bias].shape == Shape{stage.output().shape.back()};
}

std::optional<size_t> plain_bias(const Stage& stage) {
  const auto bias = input_named(stage, "bias");
  return only_adds_column_bias(stage) && size_of(stage.inputs[*bias].dtype) == 4 ? bias : std::nullopt;
}

}  // namespace temper::inline schedules

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "kernels/reference/rowwise.h"
#include "schedules/ops/schema_parts.h"
#include "schedules/reduce/reduce.h"
#include "schedules/rowwise/rowwise.h"

namespace temper::inline schedules {
namespace {

LineOp line_op(const Stage& stage) {
  static const std::map<std::string, LineOp> ops{{"softmax", LineOp::softmax},
                                                 {"log_softmax", LineOp::log_softmax},
                                                 {"layer_normalization", LineOp::layer_norm},
                                                 {"rms_normalization", LineOp::rms_norm},
                                                 {"lrn", LineOp::lrn},
                                                 {"arg_max", LineOp::arg_max},
                                                 {"arg_min", LineOp::arg_min},
                                                 {"binarize_pack", LineOp::binarize}};
  return ops.at(stage.op->name);
}

// A normalisation's scale and bias.
std::vector<Step> scale_and_shift(const Stage& stage) {
  std::vector<Step> steps;
  if (stage.inputs.size() > 1) steps.push_back({Function::mul, {running_value, 1}});
  if (stage.inputs.size() > 2) steps.push_back({Function::add, {running_value, 2}});
  return steps;
}

Shape infer_same_shape(Stage& stage) {
  settle_axis(stage);
  for (size_t i = 1; i < stage.inputs.size(); ++i) check_broadcasts(stage, i, stage.inputs[0].shape);
  return stage.inputs[0].shape;
}

// Where squares are summed, the usual ways to take the root differ on an infinity.
HardInputs hard_for_lines(const Stage& stage) {
  const LineOp op = line_op(stage);
  const bool is_norm = op == LineOp::layer_norm || op == LineOp::rms_norm;
  if (op == LineOp::binarize) return {};
  HardInputs hard{.joined_axes = std::vector<bool>(stage.inputs[0].shape.size()),
                  .least_decides = op == LineOp::arg_min,
                  .takes_infinities = !is_norm && op != LineOp::lrn};
  const auto first = hard.joined_axes.begin() + (op == LineOp::lrn ? 1 : axis_of(stage));
  std::fill(first, is_norm ? hard.joined_axes.end() : first + 1, true);
  if (is_norm) hard.largest = largest_factor;
  if (op == LineOp::lrn)
    hard.largest = std::pow(largest_factor, 0.8 / std::max(1.0, std::abs(stage.attributes.real("beta"))));
  return hard;
}

OpSchema line_schema(std::string name, std::string family, std::string summary, std::string example,
                     double flops) {
  OpSchema schema =
      float_op(std::move(name), std::move(family), std::move(summary), std::move(example), flops);
  schema.attributes = {axis_attribute(-1)};
  schema.infer = infer_same_shape;
  schema.steps_after = scale_and_shift;
  schema.hard_inputs = hard_for_lines;
  schema.reference = [](const Stage& stage, InputData inputs) {
    return followed_by(reference::along_lines(line_shape(stage), inputs[0]), scale_and_shift(stage), stage,
                       inputs);
  };
  return schema;
}

OpSchema softmax_schema(std::string name, std::string summary) {
  OpSchema schema = line_schema(std::move(name), "softmax", std::move(summary), "1536x128", 5);
  schema.since_version = 13;
  // The integers are large enough that a kernel which doesn't subtract the maximum overflows.
  schema.test_inputs = [](const Stage&, size_t) { return TestInputs{-8, 8, -120, 120}; };
  schema.tolerance.of_scale = 0x1p-18;
  return schema;
}

// Before opset 13, all the axes from `axis` on are one line. The stage is rewritten to a matrix of those
// lines, so its text means the same in the newest version.
OpSchema flattening_softmax_schema(OpSchema schema) {
  schema.since_version = 1;
  schema.attributes = {axis_attribute(1)};
  schema.infer = [](Stage& stage) {
    const AxisShape split = split_at(stage.inputs[0].shape, axis_of(stage));
    stage.attributes.set("axis", int64_t{1});
    return stage.inputs[0].shape = {split.outer, split.length * split.inner};
  };
  return schema;
}

OpSchema normalization_schema(std::string name, std::string summary, int since_version, bool has_bias) {
  OpSchema schema = line_schema(std::move(name), "normalization", std::move(summary),
                                has_bias ? "128x768 768 768" : "128x768 768", 6);
  schema.since_version = since_version;
  schema.inputs.push_back({"scale", "S", Arity::optional});
  if (has_bias) schema.inputs.push_back({"bias", "S", Arity::optional});
  schema.types.push_back({"S", floats()});
  schema.attributes.front().help = "the first of the axes that are normalised together";
  schema.attributes.push_back(real("epsilon", 1e-5, "added to the variance"));
  // The integers lie far from 0, where a variance worked out from the sum of squares is lost.
  schema.test_inputs = [](const Stage& stage, size_t input) {
    return input == 0 && line_op(stage) == LineOp::layer_norm ? TestInputs{-1, 1, 500, 510} : TestInputs{};
  };
  return schema;
}

OpSchema layer_normalization_schema() {
  OpSchema schema = normalization_schema("layer_normalization",
                                         "(x - mean) / sqrt(variance + epsilon) * scale + bias", 17, true);
  schema.outputs.push_back({"mean", "U", Arity::optional});
  schema.outputs.push_back({"inv_std_dev", "U", Arity::optional});
  schema.types.push_back({"U", {DType::f32}});
  schema.infer = [](Stage& stage) {
    Shape shape = infer_same_shape(stage);
    if (stage.attributes.integer("outputs") > 1 && line_shape(stage).axis.length == 0)
      reject("x is {}, so there are no elements to take the mean of", stage.inputs[0].text());
    Shape lines = shape;
    std::fill(lines.begin() + axis_of(stage), lines.end(), 1);
    stage.outputs[1].shape = stage.outputs[2].shape = lines;
    return shape;
  };
  schema.further_reference = [](const Stage& stage, InputData x, size_t output) {
    return (output == 1 ? reference::line_means : reference::line_inverse_deviations)(line_shape(stage),
                                                                                      x[0]);
  };
  return schema;
}

OpSchema lrn_schema() {
  OpSchema schema =
      line_schema("lrn", "lrn", "x / (bias + alpha / size * the sum of x^2 over nearby channels)^beta",
                  "1x96x55x55 size=5", 15);
  schema.attributes = {{.name = "size", .help = "channels in the sum", .least = 1},
                       real("alpha", 1e-4, ""),
                       real("beta", 0.75, ""),
                       real("bias", 1, "")};
  schema.check_supported = [](const Stage& stage) {
    for (const char* name : {"alpha", "bias"}) {
      if (stage.attributes.real(name) < 0)
        reject("{} is {}, but must not be negative", name, stage.attributes.real(name));
    }
  };
  schema.infer = [](const Stage& stage) {
    if (stage.inputs[0].shape.size() < 2)
      reject("x is {}, but must have a batch axis and a channel axis", stage.inputs[0].text());
    return stage.inputs[0].shape;
  };
  // Large enough for the sum to matter at the default alpha.
  schema.test_inputs = [](const Stage&, size_t) { return TestInputs{-100, 100, -100, 100}; };
  return schema;
}

Shape infer_arg(Stage& stage) {
  const int64_t axis = settle_axis(stage);
  Shape output = stage.inputs[0].shape;
  if (output[axis] == 0) reject("x is {}, so axis {} has no element to choose", stage.inputs[0].text(), axis);
  output[axis] = 1;
  if (stage.attributes.integer("keepdims") == 0) output.erase(output.begin() + axis);
  return output;
}

OpSchema arg_schema(std::string name, std::string summary) {
  OpSchema schema = line_schema(std::move(name), "reduce", std::move(summary), "128x1000 axis=1", 2);
  schema.outputs = {{"y", "I"}};
  schema.types.push_back({"I", {DType::i64}});
  schema.attributes = {axis_attribute(0), zero_or_one("keepdims", 1, "1 keeps the axis, with size 1"),
                       zero_or_one("select_last_index", 0, "1 takes the last of equal elements")};
  schema.infer = infer_arg;
  take_integers(schema, {DType::i8, DType::u8, DType::i32, DType::i64});
  schema.tolerance.on_integers = 0;
  return schema;
}

OpSchema binarize_schema() {
  OpSchema schema =
      line_schema("binarize_pack", "binarize_pack",
                  "A bit for each element, 1 if x >= 0, with the first of each 32 on top", "16x1024", 1);
  schema.outputs = {{"y", "U"}};
  schema.types.push_back({"U", {DType::u32}});
  schema.infer = [](Stage& stage) {
    const int64_t axis = settle_axis(stage);
    Shape output = stage.inputs[0].shape;
    if (output[axis] % 32 != 0)
      reject("x is {}, but the size of axis {} must be a multiple of 32", stage.inputs[0].text(), axis);
    output[axis] /= 32;
    return output;
  };
  schema.test_inputs = [](const Stage&, size_t) { return TestInputs{.with_zero = true}; };
  schema.tolerance.on_integers = 0;
  return schema;
}

}  // namespace

void add_rowwise_ops(OpTable& ops) {
  for (const OpSchema& schema : {softmax_schema("softmax", "exp(x) / sum(exp(x)) along one axis"),
                                 softmax_schema("log_softmax", "The logarithm of softmax")}) {
    ops.add(schema);
    ops.add(flattening_softmax_schema(schema));
  }
  ops.add(layer_normalization_schema());
  ops.add(normalization_schema("rms_normalization", "x / sqrt(mean(x^2) + epsilon) * scale", 23, false));
  ops.add(lrn_schema());
  ops.add(arg_schema("arg_max", "The position of the largest element along one axis"));
  ops.add(arg_schema("arg_min", "The position of the smallest element along one axis"));
  ops.add(binarize_schema());
}

LineShape line_shape(const Stage& stage) {
  const Values& attributes = stage.attributes;
  const LineOp op = line_op(stage);
  LineShape shape{.axis = split_at(stage.inputs[0].shape, op == LineOp::lrn ? 1 : axis_of(stage)), .op = op};
  if (op == LineOp::layer_norm || op == LineOp::rms_norm) {
    shape.axis = {shape.axis.outer, shape.axis.length * shape.axis.inner, 1};
    shape.epsilon = attributes.real("epsilon");
  } else if (op == LineOp::lrn) {
    shape.epsilon = attributes.real("bias");
    shape.window = attributes.integer("size");
    shape.alpha = attributes.real("alpha");
    shape.beta = attributes.real("beta");
  }
  shape.last_of_equals = attributes.has("select_last_index") && attributes.integer("select_last_index") == 1;
  return shape;
}

}  // namespace temper::inline schedules

#include "schedules/nbits/schemas.h"

#include "core/arithmetic.h"
#include "core/error.h"
#include "kernels/reference/nbits.h"
#include "schedules/ops/quantized_ranges.h"
#include "schedules/ops/schema_parts.h"

namespace temper::inline schedules {
namespace {

constexpr int64_t usual_block_size = 32;

// Zero points have the two axes of the scales, and a bias has one.
bool has_block_zero_points(std::span<const TensorType> inputs) {
  return inputs.size() > 3 && inputs[3].shape.size() == 2;
}

BlockedMatrix blocked_matrix(const Stage& stage, size_t input) {
  const TensorType& integers = stage.inputs[input];
  const bool depth_last = !stage.attributes.has("transpose_b") || stage.attributes.flag("transpose_b");
  const bool has_zero_points = has_block_zero_points(stage.inputs);
  return {.lines = integers.shape[depth_last ? 0 : 1],
          .depth = integers.shape[depth_last ? 1 : 0],
          .block_size = stage.attributes.integer("block_size"),
          .depth_last = depth_last,
          .dtype = integers.dtype,
          .scale_dtype = stage.inputs[2].dtype,
          .zero_point_dtype = has_zero_points ? stage.inputs[3].dtype : integers.dtype,
          .has_zero_points = has_zero_points};
}

void check_two_axes(const Stage& stage, size_t input) {
  if (stage.inputs[input].shape.size() != 2)
    reject("{} is {}, but must have 2 axes", stage.operand(input).name, stage.inputs[input].text());
}

// A type such as 4096x4096:u4:q1x32z is another way to give block_size, and is rewritten to that.
void settle_block_size(Stage& stage, size_t input) {
  TensorType& type = stage.inputs[input];
  if (!type.quantization) return;
  const BlockedMatrix matrix = blocked_matrix(stage, input);
  const Shape& block = type.quantization->block;
  const auto refuse = [&](const std::string& why) {
    reject("{} is {}, {}", stage.operand(input).name, type.text(), why);
  };
  if (block[matrix.depth_last ? 0 : 1] != 1)
    refuse(fmt::format("but its blocks must lie along K, as in {}", matrix.depth_last ? "q1x32" : "q32x1"));
  if (type.quantization->has_zero_points != matrix.has_zero_points)
    refuse(matrix.has_zero_points ? "but it needs a z to have zero points"
                                  : "so zero points must follow its scales");
  const int64_t along_k = block[matrix.depth_last ? 1 : 0];
  const int64_t size = along_k != 0 ? along_k : std::max<int64_t>(matrix.depth, 1);
  if (matrix.block_size != usual_block_size && matrix.block_size != size)
    refuse(fmt::format("but block_size is {}", matrix.block_size));
  stage.attributes.set("block_size", size);
  type.quantization.reset();
}

BlockedMatrix check_blocks(Stage& stage, size_t input) {
  check_two_axes(stage, input);
  settle_block_size(stage, input);
  const BlockedMatrix matrix = blocked_matrix(stage, input);
  const int64_t blocks = ceil_div(matrix.depth, matrix.block_size);
  const Shape wanted = matrix.depth_last ? Shape{matrix.lines, blocks} : Shape{blocks, matrix.lines};
  for (size_t i = 2; i < (matrix.has_zero_points ? 4U : 3U); ++i) {
    if (stage.inputs[i].shape == wanted) continue;
    reject("{} is {} but {} is {}; with block_size={} it must be {}", stage.operand(input).name,
           stage.inputs[input].text(), stage.operand(i).name, stage.inputs[i].text(), matrix.block_size,
           shape_text(wanted));
  }
  if (!is_float(matrix.zero_point_dtype) && matrix.zero_point_dtype != matrix.dtype)
    reject("zero_points is {}, but must be {} or a float", name_of(matrix.zero_point_dtype),
           name_of(matrix.dtype));
  return matrix;
}

// Levels 1 to 3 allow f32, f16 and bf16. The kernels use f32 for them all.
constexpr int64_t int8_accuracy_level = 4;

Shape infer_nbits_dense(Stage& stage) {
  check_two_axes(stage, 0);
  const BlockedMatrix w = check_blocks(stage, 1);
  const Shape& x = stage.inputs[0].shape;
  if (w.depth != x[1] && w.depth != ceil_div(x[1], w.block_size) * w.block_size) {
    reject("x is {} but w is {}; their K sizes must match, or w's be rounded up to whole blocks",
           stage.inputs[0].text(), stage.inputs[1].text());
  }
  if (const auto bias = input_named(stage, "bias"); bias && stage.inputs[*bias].shape != Shape{w.lines})
    reject("bias is {}, but must be {}, one value for each output column", stage.inputs[*bias].text(),
           w.lines);
  if (stage.attributes.integer("accuracy_level") != int8_accuracy_level)
    stage.attributes.set("accuracy_level", int64_t{0});
  return {x[0], w.lines};
}

std::vector<Step> nbits_bias_steps(const Stage& stage) {
  const std::optional<size_t> bias = input_named(stage, "bias");
  if (!bias) return {};
  return {{Function::add, {running_value, static_cast<int>(*bias)}}};
}

std::vector<DType> block_integers() { return {DType::u4, DType::i4, DType::u8, DType::i8}; }

std::vector<DType> block_zero_points() {
  return {DType::u4, DType::i4, DType::u8, DType::i8, DType::f32, DType::f16, DType::bf16};
}

// For the matrix, its scales or its zero points. Symmetric quantisers write scales of both signs.
TestInputs blocked_test_inputs(const Stage& stage, size_t matrix, size_t input, int64_t terms) {
  const DType dtype = stage.inputs[matrix].dtype;
  if (input == matrix) return quantized_range(middle_of(dtype));
  if (input == 3 && has_block_zero_points(stage.inputs)) return zero_point_range(dtype);
  if (input != 2) return {};
  TestInputs scales = weight_scale_range(dtype, static_cast<double>(terms));
  scales.low = -scales.high;
  return scales;
}

Option block_size_attribute() {
  return {.name = "block_size",
          .fallback = usual_block_size,
          .help = "elements of a line that share a scale",
          .least = 1};
}

OpSchema nbits_dense_schema() {
  return {
      .name = "nbits_dense",
      .family = "nbits_dense",
      .summary = "dense, with 4-bit or 8-bit weights that have a scale for each block along K",
      .example = "1x4096 4096x4096:u4 4096x128 accuracy_level=4",
      .inputs = {{"x", "T"},
                 {.name = "w", .type = "W", .packing = Packing::weights, .takes_scales = true},
                 {.name = "scales", .type = "S", .packing = Packing::weights},
                 {"zero_points", "Z", Arity::optional, has_block_zero_points, Packing::weights},
                 {"bias", "B", Arity::optional}},
      .outputs = {{"y", "T"}},
      .types = {{"T", floats()},
                {"W", block_integers()},
                {"S", floats()},
                {"Z", block_zero_points()},
                {"B", floats()}},
      .attributes = {weights_attribute(),
                     block_size_attribute(),
                     {.name = "accuracy_level",
                      .fallback = 0,
                      .help = "4 lets a kernel quantise x to 8 bits; any other keeps it in f32",
                      .least = 0,
                      .most = int8_accuracy_level},
                     flag("transpose_b", true, "false if w, its scales and its zero points have K before N")},
      .infer = infer_nbits_dense,
      .flops =
          [](const Stage& stage) {
            return 2 * static_cast<double>(stage.output().elements()) *
                   static_cast<double>(stage.inputs[0].shape[1]);
          },
      .reference =
          [](const Stage& stage, InputData inputs) {
            return with_nbits_bias(reference::nbits_dense(nbits_shape(stage), inputs), stage, inputs);
          },
      .steps_after = nbits_bias_steps,
      .test_inputs =
          [](const Stage& stage, size_t input) {
            return blocked_test_inputs(stage, 1, input, stage.inputs[0].shape[1]);
          },
      .hard_inputs = [](const Stage&) { return HardInputs{.joined_axes = {false, true}, .largest = 0x1p40}; },
      .tolerance = {.on_integers = 0}};
}

Shape infer_gather_quantized(Stage& stage) {
  const BlockedMatrix table = check_blocks(stage, 0);
  if (table.lines == 0 && stage.inputs[1].elements() > 0)
    reject("x is {}, so it has no row to take", stage.inputs[0].text());
  Shape output = stage.inputs[1].shape;
  output.push_back(table.depth);
  return output;
}

// Its indices are those of a gather along axis 0, and are checked and tested as that op's are.
Stage as_gather(const Stage& stage, const std::shared_ptr<const OpSchema>& gather) {
  return infer_stage(gather, {stage.inputs[0], stage.inputs[1]}, {});
}

OpSchema gather_quantized_schema(const std::shared_ptr<const OpSchema>& gather) {
  return {
      .name = "gather_quantized",
      .family = "gather_quantized",
      .summary =
          "The rows of a table that the indices name, dequantised; x is quantised as nbits_dense's w is",
      .example = "49152x576:u4 1x128:i64 49152x18",
      .inputs = {{.name = "x", .type = "W", .takes_scales = true},
                 {"indices", "I"},
                 {"scales", "T"},
                 {"zero_points", "Z", Arity::optional, has_block_zero_points}},
      .outputs = {{"y", "T"}},
      .types = {{"W", block_integers()},
                {"I", {DType::i64, DType::i32}},
                {"T", floats()},
                {"Z", block_zero_points()}},
      .attributes = {block_size_attribute()},
      .infer = infer_gather_quantized,
      .flops = [](const Stage& stage) { return 2 * static_cast<double>(stage.output().elements()); },
      .elements_read =
          [](const Stage& stage, size_t input) {
            const int64_t rows = stage.inputs[1].elements();
            return input == 1 ? rows : rows * stage.inputs[input].shape[1];
          },
      .reference =
          [](const Stage& stage, InputData inputs) {
            return reference::gather_quantized(gather_quantized_shape(stage), inputs);
          },
      .check_values = [gather](const Stage& stage,
                               InputData inputs) { gather->check_values(as_gather(stage, gather), inputs); },
      .test_inputs =
          [gather](const Stage& stage, size_t input) {
            return input == 1 ? gather->test_inputs(as_gather(stage, gather), 1)
                              : blocked_test_inputs(stage, 0, input, 1);
          },
      .tolerance = {.on_integers = 0}};
}

}  // namespace

void add_nbits_ops(OpTable& ops) {
  ops.add(nbits_dense_schema());
  ops.add(gather_quantized_schema(ops.find("gather")));
}

NbitsShape nbits_shape(const Stage& stage) {
  const TensorType& x = stage.inputs[0];
  return {.m = x.shape[0],
          .k = x.shape[1],
          .w = blocked_matrix(stage, 1),
          .x = x.dtype,
          .may_quantize_x = stage.attributes.integer("accuracy_level") == int8_accuracy_level};
}

reference::Reference with_nbits_bias(reference::Reference sums, const Stage& stage, InputData inputs) {
  const std::optional<size_t> input = input_named(stage, "bias");
  if (!input) return sums;
  return [sums = std::move(sums), bias = inputs[*input], columns = stage.output().shape[1]](int64_t index) {
    const reference::Expected sum = sums(index);
    const double added = bias[index % columns];
    return reference::Expected{sum.value + added, sum.scale + std::abs(added), sum.jump};
  };
}

GatherQuantizedShape gather_quantized_shape(const Stage& stage) {
  return {blocked_matrix(stage, 0), stage.inputs[1].elements(), stage.inputs[1].dtype};
}

}  // namespace temper::inline schedules

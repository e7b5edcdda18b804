// QuantizeLinear and DequantizeLinear, as temper's ops of those names, whose scales broadcast and have no
// axis. Also ONNX Runtime's ops that stand for a float op between the two, which rewrite/ then fuses as it
// would if the model had spelt them out.
#include <algorithm>

#include "core/arithmetic.h"
#include "core/error.h"
#include "core/tensor/element.h"
#include "graph/decompose/decompositions.h"
#include "graph/shapes/quantized_ops.h"
#include "graph/shapes/shape_functions.h"

namespace temper::graph {
namespace {

// The shapes in which the scales and the zero points broadcast to x.
struct ScaleLayout {
  Shape x;
  Shape scales;
  int64_t axis = 0;     // Of the blocks.
  int64_t padding = 0;  // What the last block lacks.
};

ScaleLayout blocked_scale_layout(const NodeContext& node, int64_t block_size) {
  ScaleLayout layout{node.shape(0), node.shape(0), node.axis(1)};
  const int64_t length = layout.x[layout.axis];
  const int64_t block = std::min(block_size, length);
  const int64_t blocks = layout.x[layout.axis] = layout.scales[layout.axis] = ceil_div(length, block);
  if (node.shape(1) != layout.scales) {
    reject("the scale is {}, but must be {} for {} in blocks of {} along axis {}", node.type(1).text(),
           shape_text(layout.scales), node.type(0).text(), block_size, layout.axis);
  }
  layout.x.insert(layout.x.begin() + layout.axis + 1, block);
  layout.scales.insert(layout.scales.begin() + layout.axis + 1, 1);
  layout.padding = blocks * block - length;
  return layout;
}

ScaleLayout scale_layout_of(const NodeContext& node) {
  const bool is_per_tensor = node.type(1).elements() == 1;
  if (node.has(2) && (is_per_tensor ? node.type(2).elements() != 1 : node.shape(2) != node.shape(1)))
    reject("the zero point is {} but the scale is {}; their shapes must match", node.type(2).text(),
           node.type(1).text());
  const auto block_size = node.get<int64_t>("block_size", 0);
  if (block_size < 0) reject("block_size is {}, but must not be negative", block_size);
  const Shape& x = node.shape(0);
  if (is_per_tensor) return {x};
  if (block_size > 0) return blocked_scale_layout(node, block_size);
  // Before opset 13 there is no axis, and a vector has only one.
  const int64_t axis = x.size() == 1 ? 0 : node.axis(1);
  if (node.shape(1) != Shape{x[axis]}) {
    reject("the scale is {}, but must be one number, or {} for axis {} of {}", node.type(1).text(), x[axis],
           axis, node.type(0).text());
  }
  Shape scales(x.size() - axis, 1);
  scales.front() = x[axis];
  return {x, scales};
}

// Applies `op` to x, the scale and the zero point, in shapes that broadcast.
Symbol with_broadcast_scales(const NodeContext& node, Symbols inputs, FunctionRef<Symbol(const Symbols&)> op,
                             GraphBuilder& b) {
  const ScaleLayout layout = scale_layout_of(node);
  for (size_t i = 1; i < inputs.size(); ++i) {
    if (node.has(i) && node.shape(i) != layout.scales) inputs[i] = inputs[i].reshaped(layout.scales);
  }
  Shape shape = node.shape(0);
  if (layout.x == shape) return op(inputs);
  if (layout.padding > 0)
    inputs[0] = b.add("Pad", {inputs[0], b.list({0, layout.padding}), {}, b.list({layout.axis})});
  inputs[0] = inputs[0].reshaped(layout.x);
  shape[layout.axis] += layout.padding;
  const Symbol result = op(inputs).reshaped(shape);
  return layout.padding > 0 ? result.sliced(layout.axis, 0, node.shape(0)[layout.axis]) : result;
}

// Elements of 4 bits are worked on in 8.
DType at_least_a_byte(DType dtype) {
  return dtype == DType::i4 ? DType::i8 : dtype == DType::u4 ? DType::u8 : dtype;
}

Symbol input_in_bytes(const NodeContext& node, size_t input, GraphBuilder& b) {
  return node.has(input) ? b.input_as(input, at_least_a_byte(node.dtype(input))) : Symbol();
}

Symbols decompose_dequantize(const NodeContext& node, const Shape& /*output*/, GraphBuilder& b) {
  const DType to = dtype_attribute_or(node, "output_dtype", node.dtype(1));
  if (to == unsupported_dtype) throw CannotInfer("it gives a dtype that temper lacks");
  if (!is_float(to)) reject("it would give {}, but must give floats", name_of(to));
  if (node.has(2) && node.dtype(2) != node.dtype(0))
    reject("x is {} but its zero point is {}; their dtypes must match", name_of(node.dtype(0)),
           name_of(node.dtype(2)));
  const DType scaled = to == node.dtype(1) ? to : DType::f32;
  const Symbol y = with_broadcast_scales(
      node, {input_in_bytes(node, 0, b), b.input_as(1, scaled), input_in_bytes(node, 2, b)},
      [&](const Symbols& inputs) { return b.add("temper.dequantize_linear", inputs); }, b);
  return {scaled == to ? y : b.cast(y, to)};
}

// Opset 23 was the first to say in which dtype x is divided. Runtimes use f32 for the earlier ones.
DType division_dtype(const NodeContext& node) {
  const bool follows_scale = node.opset >= 23 && node.onnx->op == "QuantizeLinear";
  const DType dtype = dtype_attribute_or(node, "precision", follows_scale ? node.dtype(1) : DType::f32);
  if (dtype == unsupported_dtype) throw CannotInfer("it divides in a dtype that temper lacks");
  return is_float(dtype) ? dtype : DType::f32;
}

Symbols decompose_quantize(const NodeContext& node, const Shape& /*output*/, GraphBuilder& b) {
  const DType to = dtype_attribute_or(node, "output_dtype", node.has(2) ? node.dtype(2) : DType::u8);
  if (!is_integer(to) || bits_of(to) > 8)
    throw CannotInfer("temper quantises only to integers of 4 or 8 bits");
  if (node.has(2) && node.dtype(2) != to)
    reject("output_dtype is {} but the zero point is {}; they must match", name_of(to),
           name_of(node.dtype(2)));
  const DType bytes = at_least_a_byte(to);
  const DType division = division_dtype(node);
  const auto operand = [&](size_t input) {
    return division == DType::f32 && is_float(node.dtype(input)) ? b.input(input)
                                                                 : b.input_as(input, division);
  };
  const auto quantized = [&](const Symbols& inputs) {
    if (division == DType::f32) return b.add("temper.quantize_linear", inputs);
    // Fused ops hand on f32, unless a cast rounds it.
    const Symbol quotient = b.cast(b.cast(inputs[0], DType::f32) / b.cast(inputs[1], DType::f32), division);
    return b.add("temper.quantize_linear", {quotient, b.real(1), inputs[2]});
  };
  const Symbol y = with_broadcast_scales(
      node, {operand(0), operand(1), node.has(2) ? input_in_bytes(node, 2, b) : b.number(0, bytes)},
      quantized, b);
  if (to == bytes) return {y};
  const auto bound = [&](double side) { return b.number(round_to(to, side), bytes); };
  return {b.cast(b.add("Clip", {y, bound(-HUGE_VAL), bound(HUGE_VAL)}), to)};
}

// ONNX Runtime's ops, which have one scale for each tensor.

Symbol only_scale(const NodeContext& node, size_t input, GraphBuilder& b) {
  if (node.type(input).elements() != 1)
    reject("input {} is {}, but a scale must be one number", input + 1, node.type(input).text());
  return b.input(input);
}

// The input is followed by its scale and its zero point.
Symbol dequantized_input(const NodeContext& node, size_t input, GraphBuilder& b) {
  return b.add("DequantizeLinear",
               {b.input(input), only_scale(node, input + 1, b), b.optional_input(input + 2)});
}

// The zero point follows the input `scale`. Without one, the result has the first input's dtype.
Symbol quantized_result(const NodeContext& node, const Symbol& y, size_t scale, GraphBuilder& b) {
  const DType dtype = node.dtype(node.has(scale + 1) ? scale + 1 : 0);
  return b.add("QuantizeLinear", {y, only_scale(node, scale, b), b.optional_input(scale + 1)},
               {{"output_dtype", code_of_dtype(dtype)}});
}

std::string float_op_of(const NodeContext& node) {
  return node.onnx->op.substr(std::string_view("com.microsoft.QLinear").size());
}

Symbols decompose_qlinear_binary(const NodeContext& node, const Shape& /*output*/, GraphBuilder& b) {
  const Symbol y = b.add(float_op_of(node), {dequantized_input(node, 0, b), dequantized_input(node, 3, b)});
  return {quantized_result(node, y, 6, b)};
}

Symbols decompose_qlinear_unary(const NodeContext& node, const Shape& /*output*/, GraphBuilder& b) {
  Attributes attributes = node.onnx->attributes;
  attributes.erase("channels_last");
  const Symbol y = b.in_nchw(dequantized_input(node, 0, b),
                             [&](const Symbol& x) { return b.add_with(float_op_of(node), {x}, attributes); });
  return {quantized_result(node, y, 3, b)};
}

Symbols decompose_nhwc_max_pool(const NodeContext& node, const Shape& /*output*/, GraphBuilder& b) {
  return {b.in_nchw(b.input(0),
                    [&](const Symbol& x) { return b.add_with("MaxPool", {x}, node.onnx->attributes); })};
}

// Before opset 13, all the axes from `axis` on are one.
Symbols decompose_qlinear_softmax(const NodeContext& node, const Shape& output, GraphBuilder& b) {
  const int64_t axis = node.axis(-1);
  Shape shape = output;
  if (node.get<int64_t>("opset") < 13) {
    shape.resize(axis + 1);
    shape.back() = product(std::span(output).subspan(axis));
  }
  const Symbol y = dequantized_input(node, 0, b).reshaped(shape).then("Softmax", {{"axis", axis}});
  return {quantized_result(node, y.reshaped(output), 3, b)};
}

Symbols decompose_qlinear_where(const NodeContext& node, const Shape& /*output*/, GraphBuilder& b) {
  node.tensor(8);
  const Symbol y = b.where(b.input(0), dequantized_input(node, 1, b), dequantized_input(node, 4, b));
  return {quantized_result(node, y, 7, b)};
}

Symbols decompose_qlinear_concat(const NodeContext& node, const Shape& /*output*/, GraphBuilder& b) {
  Symbols parts;
  for (size_t part = 2; part < node.inputs.size(); part += 3)
    parts.push_back(dequantized_input(node, part, b));
  return {quantized_result(node, b.concat(parts, node.get<int64_t>("axis")), 0, b)};
}

}  // namespace

Decompositions quantization_decompositions() {
  return {{"DequantizeLinear", {decompose_dequantize}},
          {"QuantizeLinear", {decompose_quantize}},
          {"com.microsoft.DequantizeLinear", {decompose_dequantize}},
          {"com.microsoft.NhwcMaxPool", {decompose_nhwc_max_pool}},
          {"com.microsoft.QLinearAdd", {decompose_qlinear_binary}},
          {"com.microsoft.QLinearAveragePool", {decompose_qlinear_unary}},
          {"com.microsoft.QLinearConcat", {decompose_qlinear_concat}},
          {"com.microsoft.QLinearGlobalAveragePool", {decompose_qlinear_unary}},
          {"com.microsoft.QLinearLeakyRelu", {decompose_qlinear_unary}},
          {"com.microsoft.QLinearMul", {decompose_qlinear_binary}},
          {"com.microsoft.QLinearReduceMean", {decompose_qlinear_unary}},
          {"com.microsoft.QLinearSigmoid", {decompose_qlinear_unary}},
          {"com.microsoft.QLinearSoftmax", {decompose_qlinear_softmax}},
          {"com.microsoft.QLinearWhere", {decompose_qlinear_where}},
          {"com.microsoft.QuantizeLinear", {decompose_quantize}}};
}

}  // namespace temper::graph

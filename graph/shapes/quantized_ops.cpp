// The shapes of the ops of 8-bit models: ONNX's, and those that ONNX Runtime adds in com.microsoft.
#include "graph/shapes/quantized_ops.h"

#include <algorithm>

#include "core/error.h"
#include "graph/onnx/dimensions.h"
#include "graph/shapes/shape_functions.h"

namespace temper::graph {
namespace {

LoweredNode quantized_type(const NodeContext& node) {
  return with_output(node.shape(0),
                     dtype_attribute_or(node, "output_dtype", node.has(2) ? node.dtype(2) : DType::u8));
}

LoweredNode dequantized_type(const NodeContext& node) {
  return with_output(node.shape(0), dtype_attribute_or(node, "output_dtype", node.dtype(1)));
}

DType quantized_product_dtype(const NodeContext& node) {
  const QuantizedInputs at = quantized_inputs_of(node);
  // Only a QGemm may leave out its result's scale and zero point.
  if (node.onnx->op.find("QLinear") != std::string::npos || node.has(at.y_scale) || node.has(at.y_zero_point))
    return node.dtype(at.y_zero_point);
  return at.w_scale == no_input ? DType::i32 : node.dtype(at.w_scale);
}

LoweredNode quantized_matmul_type(const NodeContext& node) {
  return with_output(checked_product(node.shape(0), node.shape(quantized_inputs_of(node).w)),
                     quantized_product_dtype(node));
}

LoweredNode quantized_gemm_type(const NodeContext& node) {
  const auto side = [&](size_t input, const char* flag) {
    Shape shape = node.shape(input);
    if (shape.size() != 2) reject("input {} is {}, but must be a matrix", input + 1, node.type(input).text());
    if (node.get<int64_t>(flag, 0) != 0) std::ranges::reverse(shape);
    return shape;
  };
  return with_output(checked_product(side(0, "transA"), side(3, "transB")), quantized_product_dtype(node));
}

// `rule` takes and gives NCHW.
LoweredNode in_own_layout(const NodeContext& node, DType dtype, FunctionRef<Shape(const TensorType&)> rule) {
  TensorType image{node.shape(0, 3), node.dtype(0)};
  if (has_channels_last(node)) std::rotate(image.shape.begin() + 1, image.shape.end() - 1, image.shape.end());
  Shape shape = rule(image);
  if (has_channels_last(node)) std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
  return with_output(shape, dtype);
}

LoweredNode quantized_conv_type(const NodeContext& node) {
  return in_own_layout(node, quantized_product_dtype(node), [&](const TensorType& image) {
    return convolved_shape(node, image, quantized_inputs_of(node).w);
  });
}

LoweredNode quantized_pool_type(const NodeContext& node) {
  return in_own_layout(node, node.dtype(0), [&](const TensorType& image) {
    return windowed_shape(node, image, image.shape[1], node.get<Integers>("kernel_shape"));
  });
}

LoweredNode quantized_global_pool_type(const NodeContext& node) {
  return in_own_layout(node, node.dtype(0), [](const TensorType& image) {
    Shape shape = image.shape;
    std::fill(shape.begin() + 2, shape.end(), 1);
    return shape;
  });
}

LoweredNode quantized_mean_type(const NodeContext& node) {
  const Integers axes = axes_or_all(node.get<Integers>("axes", Integers{}), node.type(0));
  Shape shape = node.shape(0);
  for (const int64_t axis : axes) shape[axis] = node.get<int64_t>("keepdims", 1) != 0 ? 1 : -1;
  std::erase(shape, -1);
  return with_output(shape, node.dtype(0));
}

LoweredNode quantized_arithmetic_type(const NodeContext& node) {
  return with_output(checked_broadcast(node.shape(0), node.shape(3)), node.dtype(0));
}

LoweredNode quantized_where_type(const NodeContext& node) {
  return with_output(checked_broadcast(node.shape(0), checked_broadcast(node.shape(1), node.shape(4))),
                     node.dtype(1));
}

// After the result's scale and zero point, each part comes with its own.
LoweredNode quantized_concat_type(const NodeContext& node) {
  const int64_t axis = normalised_axis("axis", node.get<int64_t>("axis"), node.type(2));
  Shape shape = node.shape(2);
  for (size_t part = 5; part < node.inputs.size(); part += 3)
    shape[axis] = size_sum(shape[axis], node.shape(part, shape.size())[axis]);
  return with_output(shape, node.dtype(1));
}

}  // namespace

QuantizedInputs quantized_inputs_of(const NodeContext& node) {
  const std::string& op = node.onnx->op;
  if (op.ends_with("Integer")) return {.x_zero_point = 2, .w_zero_point = 3};
  if (op.ends_with("DynamicQuantizeMatMul")) return {.w_scale = 2, .w_zero_point = 3, .bias = 4};
  if (op.ends_with("MatMulIntegerToFloat"))
    return {.x_scale = 2, .x_zero_point = 4, .w_scale = 3, .w_zero_point = 5, .bias = 6};
  const bool is_gemm = op.ends_with("QGemm");
  return {.w = 3,
          .x_scale = 1,
          .x_zero_point = 2,
          .w_scale = 4,
          .w_zero_point = 5,
          .y_scale = is_gemm ? 7 : 6,
          .y_zero_point = is_gemm ? 8 : 7,
          .bias = is_gemm ? 6 : 8};
}

bool has_channels_last(const NodeContext& node) {
  return node.onnx->op.ends_with("NhwcMaxPool") || node.get<int64_t>("channels_last", 0) != 0;
}

ShapeFunctions quantized_ops() {
  return {{"ConvInteger", quantized_conv_type},
          {"DequantizeLinear", dequantized_type},
          {"MatMulInteger", quantized_matmul_type},
          {"QLinearConv", quantized_conv_type},
          {"QLinearMatMul", quantized_matmul_type},
          {"QuantizeLinear", quantized_type},
          {"com.microsoft.DequantizeLinear", dequantized_type},
          {"com.microsoft.DynamicQuantizeMatMul", quantized_matmul_type},
          {"com.microsoft.MatMulIntegerToFloat", quantized_matmul_type},
          {"com.microsoft.NhwcMaxPool", quantized_pool_type},
          {"com.microsoft.QGemm", quantized_gemm_type},
          {"com.microsoft.QLinearAdd", quantized_arithmetic_type},
          {"com.microsoft.QLinearAveragePool", quantized_pool_type},
          {"com.microsoft.QLinearConcat", quantized_concat_type},
          {"com.microsoft.QLinearConv", quantized_conv_type},
          {"com.microsoft.QLinearGlobalAveragePool", quantized_global_pool_type},
          {"com.microsoft.QLinearLeakyRelu", same_type},
          {"com.microsoft.QLinearMul", quantized_arithmetic_type},
          {"com.microsoft.QLinearReduceMean", quantized_mean_type},
          {"com.microsoft.QLinearSigmoid", same_type},
          {"com.microsoft.QLinearSoftmax", same_type},
          {"com.microsoft.QLinearWhere", quantized_where_type},
          {"com.microsoft.QuantizeLinear", quantized_type}};
}

}  // namespace temper::graph

// The shapes of the fused and quantised ops that ONNX Runtime's optimisers write, in the domain
// com.microsoft.
#include <algorithm>

#include "core/error.h"
#include "graph/onnx/dimensions.h"
#include "graph/shapes/shape_functions.h"

namespace temper::graph {
namespace {

Shape with_last(Shape shape, int64_t size) {
  shape.back() = size;
  return shape;
}

// The output, a mask's lengths, and the sum before it is normalised.
LoweredNode embed_and_normalize(const NodeContext& node) {
  const Shape& ids = node.shape(0, 2);
  const bool is_quantized = node.onnx->op.ends_with("QEmbedLayerNormalization");
  const TensorType output{{ids[0], ids[1], node.shape(2, 2)[1]}, node.dtype(is_quantized ? 8 : 2)};
  return {.outputs = {output, {{ids[0]}, DType::i32}, output}};
}

// The output, two statistics, and the sum before it is normalised.
LoweredNode skip_and_normalize(const NodeContext& node) {
  const TensorType statistic{with_last(node.shape(0, 1), 1), DType::f32};
  return {.outputs = {node.type(0), statistic, statistic, node.type(0)}};
}

// It takes the weights of Q, K and V side by side, and a past of [2, batch, heads, tokens, size].
LoweredNode projected_attention(const NodeContext& node) {
  const Shape& x = node.shape(0, 3);
  const auto sizes = node.get<Integers>("qkv_hidden_sizes", Integers{node.shape(1, 2)[1] / 3});
  if (sizes.empty()) NodeContext::reject_attribute("qkv_hidden_sizes");
  const int64_t heads = std::max<int64_t>(1, node.get<int64_t>("num_heads"));
  const bool is_quantized = node.onnx->op.ends_with("QAttention");
  const size_t past = is_quantized ? 8 : 4;
  const DType dtype = node.dtype(is_quantized ? 4 : 0);
  Shape present = node.has(past) ? node.shape(past, 5) : Shape{2, x[0], heads, 0, sizes.back() / heads};
  if (node.get<int64_t>("past_present_share_buffer", 0) == 0) present[3] += x[1];
  return {.outputs = {{with_last(x, sizes.back()), dtype}, {present, dtype}}};
}

// Q may be packed with K and V, as [batch, tokens, heads, 3, size]. V may be [batch, heads, tokens, size].
LoweredNode multi_head_attention(const NodeContext& node) {
  const Shape& query = node.shape(0, 3);
  int64_t width = query.size() == 5 ? query[2] * query[4] : query[2];
  if (node.has(2)) {
    const Shape& value = node.shape(2, 3);
    width = value.size() == 4 ? value[1] * value[3] : value[2];
  }
  return with_output({query[0], query[1], width}, node.dtype(0));
}

// Without a K, the first input holds Q, K and V side by side.
LoweredNode group_query_attention(const NodeContext& node) {
  Shape shape = node.shape(0, 3);
  if (!node.has(1)) {
    const auto heads = node.get<int64_t>("num_heads");
    const int64_t all_heads = size_sum(heads, size_product(2, node.get<int64_t>("kv_num_heads")));
    shape.back() = size_product(shape.back() / std::max<int64_t>(1, all_heads), heads);
  }
  return with_output(shape, node.dtype(0));
}

LoweredNode fused_product(const NodeContext& node) {
  if (node.get<int64_t>("transBatchA", 0) != 0 || node.get<int64_t>("transBatchB", 0) != 0)
    throw CannotInfer("it transposes batches");
  const auto side = [&](size_t input, const char* flag) {
    Shape shape = node.shape(input);
    if (shape.size() > 1 && node.get<int64_t>(flag, 0) != 0) std::swap(shape.end()[-1], shape.end()[-2]);
    return shape;
  };
  return with_output(checked_product(side(0, "transA"), side(1, "transB")), node.dtype(0));
}

LoweredNode few_bit_product(const NodeContext& node) {
  return with_output(with_last(node.shape(0, 1), node.get<int64_t>("N")), node.dtype(0));
}

// A table of u8 may have several integers in each, along its last axis.
LoweredNode gather_from_blocks(const NodeContext& node) {
  Shape shape = node.shape(0, 1);
  const int64_t axis = normalised_axis("gather_axis", node.get<int64_t>("gather_axis", 0), node.type(0));
  const int64_t bits =
      node.dtype(0) == DType::u8 ? std::clamp<int64_t>(node.get<int64_t>("bits", 4), 1, 8) : 8;
  if (bits < 8 && axis + 1 == std::ssize(shape))
    reject("gather_axis is {}, but the bytes are packed along that axis", axis);
  shape.back() = size_product(shape.back(), 8 / bits);
  shape.insert(shape.erase(shape.begin() + axis), node.shape(1).begin(), node.shape(1).end());
  return with_output(shape, node.dtype(2));
}

}  // namespace

ShapeFunctions contrib_ops() {
  const ShapeFunctions plain{{"Attention", projected_attention},
                             {"BiasAdd", same_type},
                             {"BiasGelu", same_type},
                             {"BiasSoftmax", same_type},
                             {"EmbedLayerNormalization", embed_and_normalize},
                             {"FastGelu", same_type},
                             {"FusedConv", convolution},
                             {"FusedGemm", fused_product},
                             {"FusedMatMul", fused_product},
                             {"GatherBlockQuantized", gather_from_blocks},
                             {"GroupNorm", same_type},
                             {"GroupQueryAttention", group_query_attention},
                             {"MatMulNBits", few_bit_product},
                             {"MultiHeadAttention", multi_head_attention},
                             {"QAttention", projected_attention},
                             {"QEmbedLayerNormalization", embed_and_normalize},
                             {"QuickGelu", same_type},
                             {"RotaryEmbedding", same_type},
                             {"SkipLayerNormalization", skip_and_normalize},
                             {"SkipSimplifiedLayerNormalization", skip_and_normalize}};
  ShapeFunctions functions;
  for (const auto& [op, function] : plain) functions["com.microsoft." + op] = function;
  return functions;
}

}  // namespace temper::graph

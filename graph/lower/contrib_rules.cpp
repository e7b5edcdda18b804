// The shapes of the fused and quantised ops that ONNX Runtime's optimisers write, in the domain
// com.microsoft.
#include <algorithm>

#include "core/error.h"
#include "graph/lower/rules.h"
#include "graph/onnx/dimensions.h"

namespace temper::graph {
namespace {

Shape with_last(Shape shape, int64_t size) {
  shape.back() = size;
  return shape;
}

// The output, a mask's lengths, and the sum before it is normalised.
Outcome embed_and_normalize(const Site& site) {
  const Shape& ids = site.shape(0, 2);
  const TensorType output{{ids[0], ids[1], site.shape(2, 2)[1]}, site.dtype(2)};
  return {.outputs = {output, {{ids[0]}, DType::i32}, output}};
}

// The output, two statistics, and the sum before it is normalised.
Outcome skip_and_normalize(const Site& site) {
  const TensorType statistic{with_last(site.shape(0, 1), 1), DType::f32};
  return {.outputs = {site.type(0), statistic, statistic, site.type(0)}};
}

// It takes the weights of Q, K and V side by side, and a past of [2, batch, heads, tokens, size].
Outcome projected_attention(const Site& site) {
  const Shape& x = site.shape(0, 3);
  const auto sizes = site.get<Integers>("qkv_hidden_sizes", Integers{site.shape(1, 2)[1] / 3});
  if (sizes.empty()) Site::reject_attribute("qkv_hidden_sizes");
  const int64_t heads = std::max<int64_t>(1, site.get<int64_t>("num_heads"));
  Shape present = site.has(4) ? site.shape(4, 5) : Shape{2, x[0], heads, 0, sizes.back() / heads};
  if (site.get<int64_t>("past_present_share_buffer", 0) == 0) present[3] += x[1];
  return {.outputs = {{with_last(x, sizes.back()), site.dtype(0)}, {present, site.dtype(0)}}};
}

// Q may be packed with K and V, as [batch, tokens, heads, 3, size]. V may be [batch, heads, tokens, size].
Outcome multi_head_attention(const Site& site) {
  const Shape& query = site.shape(0, 3);
  int64_t width = query.size() == 5 ? query[2] * query[4] : query[2];
  if (site.has(2)) {
    const Shape& value = site.shape(2, 3);
    width = value.size() == 4 ? value[1] * value[3] : value[2];
  }
  return giving({query[0], query[1], width}, site.dtype(0));
}

// Without a K, the first input holds Q, K and V side by side.
Outcome group_query_attention(const Site& site) {
  Shape shape = site.shape(0, 3);
  if (!site.has(1)) {
    const auto heads = site.get<int64_t>("num_heads");
    const int64_t all_heads = size_sum(heads, size_product(2, site.get<int64_t>("kv_num_heads")));
    shape.back() = size_product(shape.back() / std::max<int64_t>(1, all_heads), heads);
  }
  return giving(shape, site.dtype(0));
}

Outcome product_to_floats(const Site& site) {
  return giving(product_shape(site.shape(0), site.shape(1)), site.dtype(2));
}

Outcome fused_product(const Site& site) {
  if (site.get<int64_t>("transBatchA", 0) != 0 || site.get<int64_t>("transBatchB", 0) != 0)
    throw Unknown("it transposes batches");
  const auto side = [&](size_t input, const char* flag) {
    Shape shape = site.shape(input);
    if (shape.size() > 1 && site.get<int64_t>(flag, 0) != 0) std::swap(shape.end()[-1], shape.end()[-2]);
    return shape;
  };
  return giving(product_shape(side(0, "transA"), side(1, "transB")), site.dtype(0));
}

Outcome few_bit_product(const Site& site) {
  return giving(with_last(site.shape(0, 1), site.get<int64_t>("N")), site.dtype(0));
}

}  // namespace

Rules contrib_rules() {
  const Rules plain{{"Attention", projected_attention},
                    {"BiasAdd", same_type},
                    {"BiasGelu", same_type},
                    {"BiasSoftmax", same_type},
                    {"DynamicQuantizeMatMul", product_to_floats},
                    {"EmbedLayerNormalization", embed_and_normalize},
                    {"FastGelu", same_type},
                    {"FusedConv", convolution},
                    {"FusedGemm", fused_product},
                    {"FusedMatMul", fused_product},
                    {"GroupNorm", same_type},
                    {"GroupQueryAttention", group_query_attention},
                    {"MatMulIntegerToFloat", product_to_floats},
                    {"MatMulNBits", few_bit_product},
                    {"MultiHeadAttention", multi_head_attention},
                    {"QuickGelu", same_type},
                    {"RotaryEmbedding", same_type},
                    {"SkipLayerNormalization", skip_and_normalize},
                    {"SkipSimplifiedLayerNormalization", skip_and_normalize}};
  Rules rules;
  for (const auto& [op, rule] : plain) rules["com.microsoft." + op] = rule;
  return rules;
}

}  // namespace temper::graph

// The shapes of ONNX's other common ops.
#include <algorithm>

#include "core/error.h"
#include "core/tensor/element.h"
#include "graph/lower/equation.h"
#include "graph/lower/rules.h"
#include "graph/onnx/dimensions.h"

namespace temper::graph {
namespace {

Outcome broadcasting(const Site& site) {
  return giving(broadcast_shape(site.shape(0), site.shape(1)), site.dtype(0));
}

DType dtype_attribute_or(const Site& site, const char* name, DType fallback) {
  const auto code = site.get<int64_t>(name, 0);
  return code == 0 ? fallback : dtype_of_code(code).value_or(lacking_dtype);
}

Outcome random_like(const Site& site) {
  Outcome outcome = giving(site.has(0) ? site.shape(0) : site.get<Integers>("shape"),
                           dtype_attribute_or(site, "dtype", site.has(0) ? site.dtype(0) : DType::f32));
  outcome.is_random = true;
  return outcome;
}

Outcome quantize(const Site& site) {
  return giving(site.shape(0),
                dtype_attribute_or(site, "output_dtype", site.has(2) ? site.dtype(2) : DType::u8));
}

Outcome dequantize(const Site& site) {
  return giving(site.shape(0), dtype_attribute_or(site, "output_dtype", site.dtype(1)));
}

Outcome quantize_dynamically(const Site& site) {
  return {.outputs = {{site.shape(0), DType::u8}, {{}, DType::f32}, {{}, DType::u8}}};
}

Outcome pad(const Site& site) {
  const Integers pads = pads_of(site);
  const Integers axes = axes_or_all(site.list("axes", 3), site.type(0));
  if (pads.size() != 2 * axes.size())
    reject("pads is {}, but must have two values for each of {} axes", value_text(pads), axes.size());
  Shape shape = site.shape(0);
  for (size_t i = 0; i < pads.size(); ++i) {
    int64_t& size = shape[axes[i % axes.size()]];
    size = size_sum(size, pads[i]);
  }
  return std::ranges::count(pads, 0) == std::ssize(pads) ? view_as(site, shape)
                                                         : giving(shape, site.dtype(0));
}

int64_t count_input(const Site& site, size_t input) {
  return static_cast<int64_t>(round_to(DType::i64, site.scalar(input)));
}

Outcome one_hot(const Site& site) {
  Shape shape = site.shape(0);
  const int64_t axis = normalised_axis("axis", site.get<int64_t>("axis", -1), {Shape(shape.size() + 1, 1)});
  shape.insert(shape.begin() + axis, count_input(site, 1));
  return giving(shape, site.dtype(2));
}

Outcome top_k(const Site& site) {
  Shape shape = site.shape(0);
  shape[site.axis(-1)] = site.has(1) ? count_input(site, 1) : site.get<int64_t>("k");
  return {.outputs = {{shape, site.dtype(0)}, {shape, DType::i64}}};
}

Outcome einsum(const Site& site) {
  const Equation equation = equation_of(site);
  Shape shape;
  for (const char label : equation.output) shape.push_back(equation.sizes.at(label));
  return giving(shape, site.dtype(0));
}

Outcome recurrent(const Site& site) {
  const Shape& x = site.shape(0, 3);
  const int64_t directions = site.shape(2, 3)[0];
  const int64_t hidden = site.shape(2)[2];
  const bool is_batch_first = site.get<int64_t>("layout", 0) != 0;
  const TensorType all{
      is_batch_first ? Shape{x[0], x[1], directions, hidden} : Shape{x[0], directions, x[1], hidden},
      site.dtype(0)};
  const TensorType last{is_batch_first ? Shape{x[0], directions, hidden} : Shape{directions, x[1], hidden},
                        site.dtype(0)};
  return {.outputs = {all, last, last}};
}

Outcome loss(const Site& site) {
  const bool is_reduced = site.get<std::string>("reduction", "mean") != "none";
  return {.outputs = {{is_reduced ? Shape{} : site.shape(1), site.dtype(0)}, site.type(0)}};
}

// Its inputs are [batch, heads, tokens, size], or else [batch, tokens, heads * size].
Outcome attention(const Site& site) {
  Shape shape = site.shape(0, 3);
  const auto heads = [&](const char* name) {
    return shape.size() == 3 ? std::max<int64_t>(1, site.get<int64_t>(name)) : 1;
  };
  shape.back() = size_product(site.shape(2, 3).back() / heads("kv_num_heads"), heads("q_num_heads"));
  Outcome outcome = giving(shape, site.dtype(0));
  for (size_t past = 4; past < 6 && site.has(past); ++past) {
    Shape present = site.shape(past, 4);
    present[2] += site.shape(1, 3).end()[-2];
    outcome.outputs.push_back({present, site.dtype(past)});
  }
  return outcome;
}

}  // namespace

Rules tensor_rules() {
  Rules rules{
      {"Attention", attention},
      {"DequantizeLinear", dequantize},
      {"DynamicQuantizeLinear", quantize_dynamically},
      {"Einsum", einsum},
      {"IsInf", [](const Site& site) { return giving(site.shape(0), DType::boolean); }},
      {"MatMulInteger",
       [](const Site& site) { return giving(product_shape(site.shape(0), site.shape(1)), DType::i32); }},
      {"OneHot", one_hot},
      {"Pad", pad},
      {"QLinearMatMul",
       [](const Site& site) { return giving(product_shape(site.shape(0), site.shape(3)), site.dtype(7)); }},
      {"QuantizeLinear", quantize},
      {"TopK", top_k}};
  const auto add = [&](Rule rule, std::string_view ops) {
    for (const std::string& op : words(ops)) rules[op] = rule;
  };
  add(same_type,
      "BatchNormalization BitwiseNot Celu Clip CumProd CumSum Expm1 GeGLU GroupNormalization Hardmax "
      "InstanceNormalization Log1p LogCumSumExp LpNormalization MeanVarianceNormalization ReverseSequence "
      "RotaryEmbedding Scatter ScatterElements ScatterND Shrink SwiGLU TensorScatter ThresholdedRelu Trilu");
  add(broadcasting, "BitShift BitwiseAnd BitwiseOr BitwiseXor");
  add(random_like, "Bernoulli RandomNormal RandomNormalLike RandomUniform RandomUniformLike");
  add(recurrent, "GRU LSTM RNN");
  add(loss, "NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss");
  return rules;
}

}  // namespace temper::graph

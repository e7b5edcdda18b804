// What ONNX Runtime's optimiser fuses around a transformer's attention: the embeddings, the residual
// normalisations and the gelus. Taken apart, their sums fuse into the products before them.
#include "core/error.h"
#include "graph/decompose/decompositions.h"

namespace temper::graph {
namespace {

// ONNX Runtime's default for these normalisations.
constexpr double fused_epsilon = 1e-12;

Symbol one_for_each_column(const NodeContext& node, size_t input, int64_t columns, const GraphBuilder& b) {
  if (node.shape(input) != Shape{columns})
    reject("input {} is {}, but must have a value for each of {} columns", input + 1, node.type(input).text(),
           columns);
  return b.input(input);
}

// The first input, plus that one if it is given.
Symbol with_bias(const NodeContext& node, size_t input, const GraphBuilder& b) {
  if (!node.has(input)) return b.input(0);
  return b.input(0) + one_for_each_column(node, input, node.shape(0, 1).back(), b);
}

Symbols decompose_bias_gelu(const NodeContext& node, const Shape& /*output*/, GraphBuilder& b) {
  check_form(node, 2, "");
  const bool is_fast = node.onnx->op.ends_with("FastGelu");
  return {with_bias(node, 1, b).then("Gelu", {{"approximate", is_fast ? "tanh" : "none"}})};
}

Symbols decompose_quick_gelu(const NodeContext& node, const Shape& /*output*/, GraphBuilder& b) {
  check_form(node, 1, "alpha");
  return {b.input(0).then("Swish", {{"alpha", node.get<double>("alpha", 1.702)}})};
}

// The output, the mean, the reciprocal of the deviation, and the sum. The simplified form has no beta, and
// takes the mean to be 0.
Symbols decompose_skip_normalization(const NodeContext& node, const Shape& output, GraphBuilder& b) {
  const bool is_rms = node.onnx->op.ends_with("SimplifiedLayerNormalization");
  check_form(node, is_rms ? 4 : 5, "epsilon");
  if (broadcast(node.shape(1), output) != output)
    reject("skip is {}, but must broadcast to {}", node.type(1).text(), node.type(0).text());
  const Symbol sum = with_bias(node, is_rms ? 3 : 4, b) + b.input(1);
  const auto epsilon = node.get<double>("epsilon", fused_epsilon);
  Symbols inputs{sum, one_for_each_column(node, 2, output.back(), b)};
  if (!is_rms && node.has(3)) inputs.push_back(one_for_each_column(node, 3, output.back(), b));
  const Symbol y = b.add(is_rms ? "RMSNormalization" : "LayerNormalization", inputs, {{"epsilon", epsilon}});
  if (!names_output(node, 1) && !names_output(node, 2)) return {y, {}, {}, sum};
  const Symbol wide = b.cast(sum, DType::f32);
  Shape lines = output;
  lines.back() = 1;
  const Symbol mean = is_rms ? b.real(0).expanded(lines) : wide.reduced("ReduceMean", {-1});
  const Symbol centred = wide - mean;
  const Symbol variance = (centred * centred).reduced("ReduceMean", {-1});
  return {y, mean, (variance + b.real(epsilon)).then("Sqrt").then("Reciprocal"), sum};
}

// The output, how many 1s each row of the mask has, and the sum. In the quantised form, inputs 3 to 7 are
// integers, whose scales come 6 inputs later, and their zero points 11.
Symbols decompose_embed_normalization(const NodeContext& node, const Shape& output, GraphBuilder& b) {
  const bool is_quantized = node.onnx->op.ends_with("QEmbedLayerNormalization");
  check_form(node, is_quantized ? 18 : 9, "epsilon mask_index_type");
  const Shape tokens{output[0], output[1]};
  const auto for_each_token = [&](size_t input) {
    if (node.shape(input) != tokens && (input != 8 || node.shape(input) != Shape{1, tokens[1]}))
      reject("input {} is {}, but must be {}", input + 1, node.type(input).text(), shape_text(tokens));
    return b.input(input);
  };
  const auto real = [&](size_t input, const Symbol& x) {
    return is_quantized ? b.add("DequantizeLinear", {x, b.input(input + 6), b.input(input + 11)}) : x;
  };
  const auto rows = [&](size_t table, const Symbol& ids) {
    if (node.shape(table).size() != 2 || node.shape(table)[1] != output[2])
      reject("input {} is {}, but must be a table of {} columns", table + 1, node.type(table).text(),
             output[2]);
    return real(table, b.add("Gather", {b.input(table), ids}));
  };
  const bool has_positions = !is_quantized && node.has(8);
  if (!has_positions && tokens[1] > node.shape(3, 1)[0])
    reject("there are {} tokens, but only {} positions have an embedding", tokens[1], node.shape(3)[0]);
  Symbol sum = rows(2, for_each_token(0));
  sum = sum + rows(3, has_positions ? for_each_token(8) : b.range(0, tokens[1]));
  if (node.has(1) || node.has(4)) sum = sum + rows(4, for_each_token(1));
  const Symbol y = b.add("LayerNormalization",
                         {sum, real(5, one_for_each_column(node, 5, output[2], b)),
                          real(6, one_for_each_column(node, 6, output[2], b))},
                         {{"epsilon", node.get<double>("epsilon", fused_epsilon)}});
  if (!names_output(node, 1)) return {y, {}, sum};
  if (!node.has(7)) return {y, b.number(0, DType::i32).expanded({tokens[0]}), sum};
  const Symbol ones = b.cast(b.add("Equal", {for_each_token(7), b.number(1, node.dtype(7))}), DType::i32);
  return {y, ones.reduced("ReduceSum", {1}).reshaped({tokens[0]}), sum};
}

}  // namespace

Decompositions fused_layer_decompositions() {
  return {{"com.microsoft.BiasGelu", {decompose_bias_gelu}},
          {"com.microsoft.EmbedLayerNormalization", {decompose_embed_normalization}},
          {"com.microsoft.FastGelu", {decompose_bias_gelu}},
          {"com.microsoft.QEmbedLayerNormalization", {decompose_embed_normalization}},
          {"com.microsoft.QuickGelu", {decompose_quick_gelu}},
          {"com.microsoft.SkipLayerNormalization", {decompose_skip_normalization}},
          {"com.microsoft.SkipSimplifiedLayerNormalization", {decompose_skip_normalization}}};
}

}  // namespace temper::graph

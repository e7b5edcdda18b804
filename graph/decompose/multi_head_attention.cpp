// ONNX Runtime's MultiHeadAttention, and its Attention and QAttention, which have the projections inside.
#include <limits>

#include "core/error.h"
#include "graph/decompose/decompositions.h"
#include "graph/decompose/dot_product.h"
#include "graph/onnx/dimensions.h"

namespace temper::graph {
namespace {

// Which keys take part. The input is a 0 or a 1 for each key, perhaps for each query too. Or it says where
// the keys of each batch entry end, and then perhaps where they start.
Symbol unpadded_keys(const NodeContext& node, size_t input, const Shape& scores, GraphBuilder& b) {
  const Shape& shape = node.shape(input);
  const int64_t batch = scores[0];
  const int64_t keys = scores[3];
  if (!is_integer(node.dtype(input))) reject("the mask is {}, but must be integers", node.type(input).text());
  if (shape == Shape{batch, keys} || shape == Shape{batch, scores[2], keys}) {
    return b.add("Greater", {b.input(input).reshaped({batch, 1, shape.size() == 3 ? scores[2] : 1, keys}),
                             b.number(0, node.dtype(input))});
  }
  if (shape.size() == 4 || shape == Shape{3 * batch + 2})
    throw CannotInfer(fmt::format("its mask of {} is of a kind that temper lacks", shape_text(shape)));
  if (shape != Shape{batch} && shape != Shape{2 * batch})
    reject("the mask is {}, which does not fit scores of {}", node.type(input).text(), shape_text(scores));
  const Symbol positions = b.range(0, keys);
  const Symbol bounds = b.input_as(input, DType::i64).reshaped({shape[0], 1, 1, 1});
  if (shape[0] == batch) return b.add("Less", {positions, bounds});
  return b.add("And", {b.add("Less", {positions, bounds.sliced(0, 0, batch)}),
                       b.add("GreaterOrEqual", {positions, bounds.sliced(0, batch, 2 * batch)})});
}

// A padded key gets a finite value added to its score, so a row of padding gives no NaN. A mask of one column
// is the same for all the keys, and stands for none.
DotProductAttention multi_head_product(const NodeContext& node, Heads q, Heads k, Heads v, size_t mask,
                                       GraphBuilder& b) {
  DotProductAttention attention{
      .q = std::move(q), .k = std::move(k), .v = std::move(v), .scale = scale_unless_zero(node)};
  if (attention.k.count() != attention.q.count())
    reject("k has {} heads, but q has {}", attention.k.count(), attention.q.count());
  if (node.get<int64_t>("unidirectional", 0) != 0) {
    attention.keys_after = 0;
    attention.first_position.reset();
  }
  if (node.has(mask) && (node.shape(mask).size() != 2 || node.shape(mask)[1] != 1)) {
    attention.mask = b.where(unpadded_keys(node, mask, attention.scores_shape(), b), b.real(0),
                             b.real(node.get<double>("mask_filter_value", -10000)));
  }
  return attention;
}

void add_attention_bias(const NodeContext& node, size_t input, DotProductAttention& attention,
                        GraphBuilder& b) {
  if (!node.has(input)) return;
  const Shape scores = attention.scores_shape();
  if (!is_float(node.dtype(input)) || node.shape(input, 1).back() != scores.back())
    reject("attention_bias is {}, but the scores are floats of {}", node.type(input).text(),
           shape_text(scores));
  attention.add_to_mask(padded_mask(node, input, scores, b), node.dtype(input));
}

struct ProjectedInputs {
  size_t mask, past, attention_bias;
};

// `qkv` has the three projections side by side. The past and the present are [2, batch, heads, length, size].
Symbols attend_to_projections(const NodeContext& node, const Symbol& qkv, DType dtype,
                              const ProjectedInputs& at, GraphBuilder& b) {
  if (node.get<int64_t>("do_rotary", 0) != 0) throw CannotInfer("temper lacks its do_rotary");
  if (node.get<int64_t>("past_present_share_buffer", 0) != 0)
    throw CannotInfer("temper lacks its past_present_share_buffer");
  const Shape& x = node.shape(0);
  const int64_t width = node.shape(1)[1];
  const auto sizes = node.get<Integers>("qkv_hidden_sizes", Integers(3, width / 3));
  if (x.size() != 3 || node.shape(1).size() != 2 || sizes.size() != 3 || sizes[0] < 1 ||
      sizes[0] != sizes[1] || size_sum(size_sum(sizes[0], sizes[1]), sizes[2]) != width) {
    reject("x is {} and the weights are {}, which don't give projections of {}", node.type(0).text(),
           node.type(1).text(), value_text(sizes));
  }
  const auto projection = [&](int64_t number) {
    return split_columns(qkv, {{x[0], x[1], width}, dtype}, number * sizes[0], sizes[number],
                         node.get<int64_t>("num_heads"));
  };
  const Heads q = projection(0);
  Heads k = projection(1);
  Heads v = projection(2);
  Symbol present;
  if (node.has(at.past) || names_output(node, 1)) {
    if (k.type != v.type) reject("it has a cache, but its keys and its values differ in size");
    const auto stacked = [&](const Heads& heads) { return b.add("Unsqueeze", {heads.symbol, b.list({0})}); };
    present = b.concat({stacked(k), stacked(v)}, 0);
  }
  if (node.has(at.past)) {
    const Shape& past = node.shape(at.past);
    if (past.size() != 5 || past[0] != 2)
      reject("past is {}, but must be [2, batch, heads, length, size]", node.type(at.past).text());
    check_past({.type = {{past.begin() + 1, past.end()}, node.dtype(at.past)}}, k);
    present = b.concat({b.input(at.past), present}, 3);
    k.type.shape[2] = v.type.shape[2] = size_sum(past[3], x[1]);
    k.symbol = present.sliced(0, 0, 1).reshaped(k.type.shape);
    v.symbol = present.sliced(0, 1, 2).reshaped(v.type.shape);
  }
  DotProductAttention attention = multi_head_product(node, q, k, v, at.mask, b);
  add_attention_bias(node, at.attention_bias, attention, b);
  return {attention.result().joined(), present};
}

constexpr std::string_view projected_attributes =
    "do_rotary mask_filter_value num_heads past_present_share_buffer qkv_hidden_sizes rotary_embedding_dim "
    "scale unidirectional";

Symbol bias_of_width(const NodeContext& node, size_t input, int64_t width, const GraphBuilder& b) {
  if (node.shape(input) != Shape{width})
    reject("the bias is {}, but the projections have {} columns", node.type(input).text(), width);
  return b.input(input);
}

Symbols decompose_projected_attention(const NodeContext& node, const Shape& /*output*/, GraphBuilder& b) {
  check_form(node, 6, projected_attributes);
  Symbol qkv = b.add("MatMul", {b.input(0), b.input(1)});
  if (node.has(2)) qkv = qkv + bias_of_width(node, 2, node.shape(1)[1], b);
  return attend_to_projections(node, qkv, node.dtype(0), {.mask = 3, .past = 4, .attention_bias = 5}, b);
}

Symbols decompose_quantized_attention(const NodeContext& node, const Shape& /*output*/, GraphBuilder& b) {
  check_form(node, 9, projected_attributes);
  const Symbol qkv = b.add("com.microsoft.MatMulIntegerToFloat",
                           {b.input(0), b.input(1), b.input(3), b.input(4), b.optional_input(6),
                            b.optional_input(7), bias_of_width(node, 2, node.shape(1)[1], b)});
  return attend_to_projections(node, qkv, node.dtype(4), {.mask = 5, .past = 8, .attention_bias = 9}, b);
}

// Of a MultiHeadAttention: its queries (0), keys (1) or values (2). An input of [batch, length, heads, 2 or
// 3, size] packs those from its own number on. Keys and values that come as heads already have their bias.
Heads multi_head_operand(const NodeContext& node, size_t number, int64_t output_width, GraphBuilder& b) {
  const auto count = node.get<int64_t>("num_heads");
  const size_t input = node.shape(0).size() == 5 ? 0 : number == 2 && node.shape(1).size() == 5 ? 1 : number;
  if (input != number && node.has(number)) reject("input {} is given, but is packed in another", number + 1);
  if (number > 0 && node.shape(input).size() == 4) return heads_of_input(node, input, b);
  Symbol x = b.input(input);
  TensorType type = node.type(input);
  if (const Shape& packed = node.shape(input); packed.size() == 5) {
    const auto part = static_cast<int64_t>(number - input);
    if (packed[2] != count || packed[3] != static_cast<int64_t>(3 - input))
      reject("input {} is {}, but must be [batch, length, {}, {}, size]", input + 1, type.text(), count,
             3 - input);
    type.shape = {packed[0], packed[1], count * packed[4]};
    x = x.sliced(3, part, part + 1).reshaped(type.shape);
  }
  if (node.has(3)) {
    const Shape& query = node.shape(0);
    const int64_t width = query.size() == 5 ? output_width : query[2];
    const int64_t start = static_cast<int64_t>(number) * width;
    x = x + bias_of_width(node, 3, 2 * width + output_width, b)
                .sliced(0, start, start + (number == 2 ? output_width : width));
  }
  return split_heads(x, type, count);
}

Symbols decompose_multi_head_attention(const NodeContext& node, const Shape& output, GraphBuilder& b) {
  if (node.has(8) || node.has(9))
    throw CannotInfer("temper lacks its past_sequence_length and cache_indirection");
  check_form(node, 8, "mask_filter_value num_heads scale unidirectional");
  const Heads q = multi_head_operand(node, 0, output[2], b);
  Heads k = multi_head_operand(node, 1, output[2], b);
  Heads v = multi_head_operand(node, 2, output[2], b);
  const bool is_causal = node.get<int64_t>("unidirectional", 0) != 0;
  if (is_causal && q.length() > 1 && k.length() != q.length())
    throw CannotInfer("it is unidirectional, but has more or fewer new keys than queries");
  if (node.has(6) || node.has(7)) {
    k = after_past(heads_of_input(node, 6, b), k);
    v = after_past(heads_of_input(node, 7, b), v);
  }
  DotProductAttention attention = multi_head_product(node, q, k, v, 4, b);
  add_attention_bias(node, 5, attention, b);
  Symbols outputs{attention.result().joined(), k.symbol, v.symbol};
  if (!names_output(node, 3)) return outputs;
  // The score of a later key is finite there.
  const Symbol scores = attention.scores(ScoreStep::masked);
  const double lowest = std::numeric_limits<float>::lowest();
  outputs.push_back(is_causal ? b.add("Max", {scores, b.number(lowest, q.type.dtype)}) : scores);
  return outputs;
}

}  // namespace

Decompositions multi_head_attention_decompositions() {
  return {{"com.microsoft.Attention", {decompose_projected_attention}},
          {"com.microsoft.MultiHeadAttention", {decompose_multi_head_attention}},
          {"com.microsoft.QAttention", {decompose_quantized_attention}}};
}

}  // namespace temper::graph

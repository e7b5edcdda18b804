// ONNX's Attention, and the two ops that go with it: RotaryEmbedding, which ONNX Runtime has in a form of its
// own too, and TensorScatter.
#include <algorithm>

#include "core/error.h"
#include "graph/decompose/decompositions.h"
#include "graph/decompose/dot_product.h"

namespace temper::graph {
namespace {

// Softmax is computed in f32, unless the node asks for less than its inputs have.
DType softmax_dtype_of(const NodeContext& node) {
  constexpr int64_t double_code = 11;
  const auto code = node.get<int64_t>("softmax_precision", double_code);
  if (code == double_code) return DType::f32;
  const DType asked = dtype_of_code(code).value_or(unsupported_dtype);
  if (asked == unsupported_dtype || !is_float(asked))
    reject("softmax_precision is {}, which is not the code of a float", code);
  return asked == node.dtype(0) ? DType::f32 : asked;
}

int64_t window_size_of(const NodeContext& node, const char* name) {
  const auto size = node.get<int64_t>(name, -1);
  if (size < -1) reject("{} is {}, but must be -1 or more", name, size);
  return size;
}

void mask_onnx_attention(const NodeContext& node, DotProductAttention& attention, GraphBuilder& b) {
  attention.keys_before = window_size_of(node, "left_window_size");
  attention.keys_after = window_size_of(node, "right_window_size");
  if (node.get<int64_t>("is_causal", 0) != 0) attention.keys_after = 0;
  if (node.has(6)) {
    if (node.has(4)) reject("it has both a past and nonpad_kv_seqlen");
    attention.lengths = one_for_each_entry(node, 6, attention.q.batch(), b);
    attention.first_position.reset();
  }
  attention.zeroes_masked_rows = node.has(3) || node.has(6) || attention.keys_before >= 0;
  if (!node.has(3)) return;
  attention.mask_dtype = is_integer(node.dtype(3)) ? DType::f32 : node.dtype(3);
  // Before opset 24 no mask is padded, so a single column broadcasts.
  const Shape& shape = node.shape(3);
  if (shape.empty() || (node.opset < 24 && shape.back() == 1 && attention.k.length() != 1)) {
    attention.mask = b.input_as(3, attention.mask_dtype).expanded({attention.k.length()});
  } else {
    attention.mask = padded_mask(node, 3, attention.scores_shape(), b);
  }
}

Symbols decompose_onnx_attention(const NodeContext& node, const Shape& /*output*/, GraphBuilder& b) {
  check_form(node, 7,
             "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode right_window_size "
             "scale softcap softmax_precision");
  const bool is_joined = node.shape(0).size() == 3;
  const auto heads = [&](size_t input, const char* count) {
    if (is_joined) return split_heads(b.input(input), node.type(input), node.get<int64_t>(count));
    Heads given = heads_of_input(node, input, b);
    if (const auto said = node.get<int64_t>(count, given.count()); said != given.count())
      reject("{} is {}, but input {} is {}", count, said, input + 1, given.type.text());
    return given;
  };
  DotProductAttention attention{.q = heads(0, "q_num_heads"),
                                .k = heads(1, "kv_num_heads"),
                                .v = heads(2, "kv_num_heads"),
                                .softcap = node.get<double>("softcap", 0),
                                .softmax_dtype = softmax_dtype_of(node)};
  if (node.has("scale")) attention.scale = node.get<double>("scale");
  if (node.has(4) || node.has(5)) {
    const Heads past = heads_of_input(node, 4, b);
    attention.first_position = past.length();
    if (attention.k.length() == attention.q.length()) attention.first_position.reset();
    attention.k = after_past(past, attention.k);
    attention.v = after_past(heads_of_input(node, 5, b), attention.v);
  }
  mask_onnx_attention(node, attention, b);
  const Heads y = attention.result();
  Symbols outputs{is_joined ? y.joined() : y.symbol, attention.k.symbol, attention.v.symbol};
  const auto mode = node.get<int64_t>("qk_matmul_output_mode", 0);
  if (mode < 0 || mode > 3) reject("qk_matmul_output_mode is {}, but must be from 0 to 3", mode);
  if (names_output(node, 3)) outputs.push_back(attention.scores(static_cast<ScoreStep>(mode)));
  return outputs;
}

// Of a RotaryEmbedding, whose input is [batch, heads, length, size] or [batch, length, heads * size].
int64_t rotary_length(const NodeContext& node) {
  const Shape& x = node.shape(0, 3);
  if (x.size() > 4) reject("x is {}, but must have 3 or 4 axes", node.type(0).text());
  return x.end()[-2];
}

RotaryAngles angles_at_input(const NodeContext& node, size_t cos, size_t positions, GraphBuilder& b) {
  const Shape whole{node.shape(0)[0], rotary_length(node)};
  const Shape& shape = node.shape(positions);
  if (shape != whole && shape != Shape{1, whole[1]})
    reject("position_ids is {}, but must be {}", node.type(positions).text(), shape_text(whole));
  return angles_at(node, cos, b.input(positions), shape, b);
}

// `heads` is for an input of 3 axes.
Symbol rotated_input(const NodeContext& node, int64_t heads, const RotaryAngles& angles, GraphBuilder& b) {
  TensorType type = node.type(0);
  const bool is_joined = type.shape.size() == 3;
  if (is_joined) {
    if (heads < 1 || type.shape[2] % heads != 0) reject("{} can't be cut into {} heads", type.text(), heads);
    type.shape = {type.shape[0], type.shape[1], heads, type.shape[2] / heads};
  }
  const auto said = node.get<int64_t>("rotary_embedding_dim", 0);
  if (const int64_t turned = said == 0 ? type.shape[3] : said; turned != 2 * angles.shape[2])
    reject("it turns {} elements of each head, so it needs {} cosines, but it has {} cosines", turned,
           turned / 2, angles.shape[2]);
  const bool is_interleaved = node.get<int64_t>("interleaved", 0) != 0;
  if (!is_joined) return rotated(b.input(0), type, 1, angles, is_interleaved);
  return rotated(b.input(0).reshaped(type.shape), type, 2, angles, is_interleaved).reshaped(node.shape(0));
}

// Without positions, the caches have a row for each token.
Symbols decompose_onnx_rotary(const NodeContext& node, const Shape& output, GraphBuilder& b) {
  check_form(node, 4, "interleaved num_heads rotary_embedding_dim");
  const int64_t heads = output.size() == 3 ? node.get<int64_t>("num_heads") : 0;
  if (node.has(3)) return {rotated_input(node, heads, angles_at_input(node, 1, 3, b), b)};
  const Shape& shape = node.shape(1);
  if (shape.size() != 3 || shape != node.shape(2) || shape[1] != rotary_length(node) ||
      (shape[0] != 1 && shape[0] != output[0])) {
    reject(
        "cos_cache is {} and sin_cache is {}, but without position_ids they must have a row for each token",
        node.type(1).text(), node.type(2).text());
  }
  return {rotated_input(node, heads, {b.input(1), b.input(2), shape}, b)};
}

// A single position is that of the first token. By default, a head is as large as the caches turn.
Symbols decompose_contrib_rotary(const NodeContext& node, const Shape& output, GraphBuilder& b) {
  check_form(node, 4, "interleaved is_packed_batching num_heads rotary_embedding_dim scale");
  if (node.get<int64_t>("is_packed_batching", 0) != 0) throw CannotInfer("its batches are packed");
  if (node.get<double>("scale", 1) != 1) throw CannotInfer("its scale is not 1");
  const Shape row{1, rotary_length(node)};
  const RotaryAngles angles =
      node.shape(1).size() < 2 && node.type(1).elements() == 1
          ? angles_at(node, 2, b.range(0, row[1]).reshaped(row) + b.input_as(1, DType::i64), row, b)
          : angles_at_input(node, 2, 1, b);
  const auto heads = node.get<int64_t>("num_heads", 0);
  return {rotated_input(node, heads != 0 ? heads : output.back() / std::max<int64_t>(1, 2 * angles.shape[2]),
                        angles, b)};
}

// temper's append is along the last axis but one. Any other axis is that one, once its neighbours are joined.
Symbols decompose_tensor_scatter(const NodeContext& node, const Shape& output, GraphBuilder& b) {
  check_form(node, 3, "axis mode");
  const int64_t axis = node.axis(-2);
  if (axis == 0) reject("axis is 0, but that is the batch");
  Shape update = node.shape(1, output.size());
  const int64_t length = std::exchange(update[axis], output[axis]);
  if (update != output || length > output[axis]) {
    reject("past_cache is {} and update is {}, which must be the same but no longer along axis {}",
           node.type(0).text(), node.type(1).text(), axis);
  }
  const Symbol positions = node.has(2) ? one_for_each_entry(node, 2, output[0], b) : b.list({0});
  const Values attributes{{"mode", node.get<std::string>("mode", "linear")}};
  if (axis + 2 == std::ssize(output))
    return {b.add("temper.append", {b.input(0), b.input(1), positions}, attributes)};
  const auto rows = [&](size_t input) {
    const std::span sizes(node.shape(input));
    return b.input(input).reshaped(
        {sizes[0], product(sizes.subspan(1, axis - 1)), sizes[axis], product(sizes.subspan(axis + 1))});
  };
  return {b.add("temper.append", {rows(0), rows(1), positions}, attributes).reshaped(output)};
}

}  // namespace

Decompositions attention_decompositions() {
  return {{"Attention", {decompose_onnx_attention}},
          {"RotaryEmbedding", {decompose_onnx_rotary}},
          {"TensorScatter", {decompose_tensor_scatter}},
          {"com.microsoft.RotaryEmbedding", {decompose_contrib_rotary}}};
}

}  // namespace temper::graph

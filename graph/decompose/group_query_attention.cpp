// ONNX Runtime's GroupQueryAttention, which onnxruntime-genai builds decoders with.
//
// Its cache is padded on the right. seqlens_k says where each batch entry's last token goes, so the new keys
// need not go at the end: the cache first grows to total_sequence_length, if it is shorter, and `append` then
// writes them in their places. Zeros follow them up to that length, as in ONNX Runtime.
#include <algorithm>

#include "core/error.h"
#include "graph/decompose/decompositions.h"
#include "graph/decompose/dot_product.h"
#include "graph/onnx/dimensions.h"

namespace temper::graph {
namespace {

// Empty if the model does not declare it.
std::string declared_cache_length(const std::vector<Declaration>& ports, const std::string& name) {
  const auto port = std::ranges::find(ports, name, &Declaration::name);
  if (port == ports.end()) return "";
  const Names sizes = port->sizes.value_or(Names{});
  return sizes.size() == 4 ? sizes[2] : "";
}

class GroupQueryAttention {
 public:
  GroupQueryAttention(const NodeContext& node, GraphBuilder& b) : node_(node), b_(b) {
    refuse_other_forms();
    split_inputs();
    past_ = node.has(past_key) ? node.shape(past_key, 4)[2] : 0;
    total_ = total_length();
    place_tokens();
  }

  Symbols outputs() && {
    if (node_.get<int64_t>("do_rotary", 0) != 0) rotate();
    attention_.k = cached(past_key, attention_.k);
    attention_.v = cached(past_value, attention_.v);
    attention_.scale = scale_unless_zero(node_);
    attention_.softcap = node_.get<double>("softcap", 0);
    mask();
    if (node_.has(head_sink)) {
      attention_.sinks = b_.input_as(head_sink, DType::f32).reshaped({attention_.q.count(), 1, 1});
    } else if (node_.get<int64_t>("smooth_softmax", 0) == 1) {
      attention_.sinks = b_.real(0);
    }
    return {attention_.result().joined(), attention_.k.symbol, attention_.v.symbol};
  }

 private:
  // The inputs, in their order.
  enum : uint8_t {
    query,
    key,
    value,
    past_key,
    past_value,
    seqlens_k,
    total_sequence_length,
    cos_cache,
    sin_cache,
    position_ids,
    attention_bias,
    head_sink,
    k_scale,
    v_scale,
    q_norm_weight,
    k_norm_weight,
    query_seqlens
  };

  void refuse_other_forms() const {
    if (node_.has(k_scale) || node_.has(v_scale) ||
        node_.get<std::string>("k_quant_type", "NONE") != "NONE" ||
        node_.get<std::string>("v_quant_type", "NONE") != "NONE")
      throw CannotInfer("its cache is quantised");
    if (node_.has(q_norm_weight) || node_.has(k_norm_weight))
      throw CannotInfer("temper lacks its q_norm_weight and k_norm_weight");
    if (node_.has(query_seqlens)) throw CannotInfer("temper lacks its query_seqlens");
    for (const std::string name : {"qk_output", "sliding_window_cache"}) {
      if (node_.get<int64_t>(name, 0) != 0) throw CannotInfer("temper lacks its " + name);
    }
    // The bit width and the epsilons are for the inputs above.
    check_form(
        node_, k_scale,
        "causal do_rotary k_norm_epsilon k_quant_type kv_cache_bit_width kv_num_heads local_window_size "
        "num_heads q_norm_epsilon qk_norm_epsilon qk_output rotary_interleaved scale "
        "sliding_window_cache smooth_softmax softcap v_quant_type");
    if (node_.has(past_key) != node_.has(past_value)) reject("it has only one of past_key and past_value");
  }

  // Without a key, the first input has the queries, the keys and the values side by side.
  void split_inputs() {
    const auto heads = node_.get<int64_t>("num_heads");
    const auto kv_heads = node_.get<int64_t>("kv_num_heads");
    if (node_.has(key) || node_.has(value)) {
      attention_.q = split_heads(b_.input(query), node_.type(query), heads);
      attention_.k = split_heads(b_.input(key), node_.type(key), kv_heads);
      attention_.v = split_heads(b_.input(value), node_.type(value), kv_heads);
      if (attention_.k.length() != attention_.q.length())
        throw CannotInfer("it has more or fewer new keys than queries");
      return;
    }
    const TensorType& type = node_.type(query);
    const int64_t all = size_sum(heads, size_product(2, kv_heads));
    if (heads < 1 || kv_heads < 1 || type.shape.back() % all != 0)
      reject("query is {}, but must pack {} heads and twice {}", type.text(), heads, kv_heads);
    const int64_t size = type.shape.back() / all;
    const auto part = [&](int64_t first, int64_t count) {
      return split_columns(b_.input(query), type, first * size, count * size, count);
    };
    attention_.q = part(0, heads);
    attention_.k = part(heads, kv_heads);
    attention_.v = part(heads + kv_heads, kv_heads);
  }

  // It sets the shape of the present. So if it comes only at run time, that shape is the one that the model
  // declares: a number, or the past's own name. Otherwise the cache grows by the new tokens.
  int64_t total_length() const {
    const int64_t tokens = attention_.q.length();
    if (node_.type(total_sequence_length).elements() != 1)
      reject("total_sequence_length is {}, but must be one number", node_.type(total_sequence_length).text());
    int64_t total = size_sum(past_, tokens);
    if (node_.tensor(total_sequence_length).is_constant) {
      total = node_.integers(total_sequence_length).front();
    } else if (names_output(node_, 1)) {
      const Graph& graph = node_.model->graph;
      const std::string present = declared_cache_length(graph.outputs, node_.onnx->outputs[1]);
      const bool is_shared = node_.has(past_key) && !present.empty() &&
                             present == declared_cache_length(graph.inputs, node_.onnx->inputs[past_key]);
      total = is_shared ? past_ : to_integer(present).value_or(total);
    }
    if (total < tokens) reject("total_sequence_length is {}, but there are {} new tokens", total, tokens);
    return total;
  }

  // A prompt starts at 0, even where it is padded, and so has fewer tokens than the step.
  void place_tokens() {
    const int64_t batch = attention_.q.batch();
    const Symbol last = one_for_each_entry(node_, seqlens_k, batch, b_);
    attention_.lengths = b_.cast(last, DType::i64) + b_.integer(1);
    if (past_ == 0) {
      starts_ = b_.list({0});
      return;
    }
    const Symbol tokens = b_.integer(attention_.q.length());
    const Symbol ends = b_.add("Max", {attention_.lengths, tokens});
    starts_ = ends - tokens;
    if (!is_causal()) return;
    attention_.lengths = ends;
    attention_.first_position.reset();
  }

  bool is_causal() const { return node_.get<int64_t>("causal", 1) != 0; }

  // Of the position_ids of a first prompt, only the first counts.
  RotaryAngles angles() const {
    const int64_t tokens = attention_.q.length();
    Shape shape{past_ == 0 ? 1 : attention_.q.batch(), tokens};
    Symbol starts = starts_;
    if (node_.has(position_ids)) {
      if (total_ != tokens) {
        shape[0] = attention_.q.batch();
        return angles_at(node_, cos_cache, b_.input(position_ids).reshaped(shape), shape, b_);
      }
      shape[0] = 1;
      starts = b_.input_as(position_ids, DType::i64).reshaped({-1}).sliced(0, 0, 1);
    }
    return angles_at(node_, cos_cache, starts.reshaped({shape[0], 1}) + b_.range(0, tokens), shape, b_);
  }

  void rotate() {
    const RotaryAngles turns = angles();
    const bool is_interleaved = node_.get<int64_t>("rotary_interleaved", 0) != 0;
    for (Heads* heads : {&attention_.q, &attention_.k})
      heads->symbol = rotated(heads->symbol, heads->type, 1, turns, is_interleaved);
  }

  Heads cached(size_t past, const Heads& added) const {
    if (past_ == 0 && total_ == added.length())
      return node_.has(past) ? after_past(heads_of_input(node_, past, b_), added) : added;
    Heads cache = added;
    if (node_.has(past)) {
      cache = heads_of_input(node_, past, b_);
      check_past(cache, added);
    }
    if (total_ > past_) {
      Heads room = added;
      room.type.shape[2] = total_ - past_;
      room.symbol = b_.number(0, room.type.dtype).expanded(room.type.shape);
      cache = node_.has(past) ? after_past(cache, room) : room;
    }
    const Symbol end = b_.input_as(total_sequence_length, DType::i64).reshaped({1});
    return {b_.add("temper.append", {cache.symbol, added.symbol, starts_, end}), cache.type};
  }

  // The window counts the query's own position.
  void mask() {
    const auto window = node_.get<int64_t>("local_window_size", -1);
    if (window == 0 || (window > 0 && !is_causal()))
      reject("local_window_size is {}, but must be -1, or over 0 where it is causal", window);
    if (is_causal()) attention_.keys_after = 0;
    if (window > 0) attention_.keys_before = window - 1;
    attention_.zeroes_masked_rows = window > 0;  // Padding may lie a whole window past the last key.
    if (!node_.has(attention_bias)) return;
    if (!is_float(node_.dtype(attention_bias)))
      reject("attention_bias is {}, but must be floats", node_.type(attention_bias).text());
    attention_.add_to_mask(padded_mask(node_, attention_bias, attention_.scores_shape(), b_),
                           node_.dtype(attention_bias));
  }

  const NodeContext& node_;
  GraphBuilder& b_;
  DotProductAttention attention_;
  int64_t past_ = 0;   // The length of the past.
  int64_t total_ = 0;  // The present has this or the past's, whichever is more.
  Symbol starts_;      // [batch] or [1]: the position of the first new token.
};

Symbols decompose_group_query_attention(const NodeContext& node, const Shape& /*output*/, GraphBuilder& b) {
  return GroupQueryAttention(node, b).outputs();
}

}  // namespace

Decompositions group_query_attention_decompositions() {
  return {{"com.microsoft.GroupQueryAttention", {decompose_group_query_attention}}};
}

}  // namespace temper::graph

#include "graph/decompose/dot_product.h"

#include <cmath>

#include "core/error.h"

namespace temper::graph {
namespace {

void check_heads_agree(const DotProductAttention& attention) {
  const Heads& q = attention.q;
  const Heads& k = attention.k;
  const Heads& v = attention.v;
  if (!is_float(q.type.dtype) || !is_float(k.type.dtype) || !is_float(v.type.dtype))
    throw CannotInfer("temper runs it only on floats");
  if (q.batch() == k.batch() && q.size() == k.size() && k.count() > 0 && q.count() % k.count() == 0 &&
      k.batch() == v.batch() && k.count() == v.count() && k.length() == v.length())
    return;
  reject("as [batch, heads, length, size], q is {}, k is {} and v is {}, which don't go together",
         q.type.text(), k.type.text(), v.type.text());
}

Symbol to_f32(const Symbol& x, DType dtype) {
  return dtype == DType::f32 ? x : x.builder->cast(x, DType::f32);
}

Symbol from_f32(const Symbol& x, DType dtype) { return dtype == DType::f32 ? x : x.builder->cast(x, dtype); }

// Of two conditions, either of which may be left out.
Symbol both_of(const Symbol& first, const Symbol& second) {
  if (!first.is_given() || !second.is_given()) return first.is_given() ? first : second;
  return first.builder->add("And", {first, second});
}

Symbol valid_key_counts(const DotProductAttention& attention, GraphBuilder& b) {
  if (!attention.lengths.is_given()) return b.integer(attention.k.length());
  return b.cast(attention.lengths, DType::i64).reshaped({attention.q.batch(), 1, 1, 1});
}

// Whether each key lies in each query's window. Left out if there is no window.
Symbol keys_in_window(const DotProductAttention& attention, GraphBuilder& b) {
  if (attention.keys_before < 0 && attention.keys_after < 0) return {};
  const int64_t queries = attention.q.length();
  const Symbol first = attention.first_position ? b.integer(*attention.first_position)
                                                : valid_key_counts(attention, b) - b.integer(queries);
  const Symbol positions = b.range(0, queries).reshaped({queries, 1}) + first;
  const Symbol ahead = b.range(0, attention.k.length()) - positions;
  Symbol is_seen;
  if (attention.keys_before >= 0)
    is_seen = b.add("GreaterOrEqual", {ahead, b.integer(-attention.keys_before)});
  if (attention.keys_after < 0) return is_seen;
  return both_of(is_seen, b.add("LessOrEqual", {ahead, b.integer(attention.keys_after)}));
}

// Heads of that shape, times a matrix for each group of them. The heads of a group are rows of one product.
Symbol times_groups(const Symbol& rows, const Shape& shape, const Symbol& matrices, int64_t groups,
                    int64_t columns) {
  const Symbol grouped = rows.reshaped({shape[0], groups, shape[1] / groups * shape[2], shape[3]});
  return rows.builder->add("MatMul", {grouped, matrices}).reshaped({shape[0], shape[1], shape[2], columns});
}

Symbol masked_scores(const DotProductAttention& attention, Symbol scores, GraphBuilder& b) {
  Symbol is_seen = keys_in_window(attention, b);
  if (attention.lengths.is_given()) {
    const Symbol keys = b.range(0, attention.k.length());
    is_seen = both_of(is_seen, b.add("Less", {keys, valid_key_counts(attention, b)}));
  }
  if (attention.mask_dtype == DType::boolean) {
    is_seen = both_of(is_seen, attention.mask);
  } else if (attention.mask.is_given()) {
    scores = scores + to_f32(attention.mask, attention.mask_dtype);
  }
  return is_seen.is_given() ? b.where(is_seen, scores, b.real(-HUGE_VAL)) : scores;
}

Symbol normalized_scores(const DotProductAttention& attention, Symbol scores, GraphBuilder& b) {
  if (attention.sinks.is_given()) {
    Shape column = attention.scores_shape();
    column.back() = 1;
    scores = b.concat({scores, attention.sinks.expanded(column)}, 3);
  }
  const DType dtype = attention.softmax_dtype;
  if (dtype != DType::f32) scores = b.cast(scores, dtype);
  Symbol weights = to_f32(scores.then("Softmax"), dtype);
  if (attention.sinks.is_given()) weights = weights.sliced(3, 0, attention.k.length());
  return attention.zeroes_masked_rows ? b.where(weights.then("IsNaN"), b.real(0), weights) : weights;
}

// In f32.
Symbol spelt_scores(const DotProductAttention& attention, ScoreStep step, GraphBuilder& b) {
  const Heads& q = attention.q;
  const Heads& k = attention.k;
  const double scale = attention.scale.value_or(1 / std::sqrt(static_cast<double>(q.size())));
  const Symbol keys = k.as(DType::f32).transposed({0, 1, 3, 2});
  Symbol scores = times_groups(q.as(DType::f32), q.type.shape, keys, k.count(), k.length()) * b.real(scale);
  if (step >= ScoreStep::capped && attention.softcap > 0) {
    const Symbol cap = b.real(attention.softcap);
    scores = (scores / cap).then("Tanh") * cap;
  }
  if (step >= ScoreStep::masked) scores = masked_scores(attention, scores, b);
  return step == ScoreStep::normalized ? normalized_scores(attention, scores, b) : scores;
}

Symbol fused_attention(const DotProductAttention& attention, GraphBuilder& b) {
  Values attributes;
  if (attention.scale) attributes.set("scale", *attention.scale);
  if (attention.softcap > 0) attributes.set("softcap", attention.softcap);
  Symbol mask = attention.mask;
  if (attention.keys_after == 0 && attention.first_position.value_or(0) == 0) {
    attributes.set("is_causal", int64_t{1});
    attributes.set("align", attention.first_position ? "top_left" : "bottom_right");
    attributes.set("left_window", attention.keys_before);
  } else if (const Symbol is_seen = keys_in_window(attention, b); is_seen.is_given()) {
    const bool is_added = mask.is_given() && attention.mask_dtype != DType::boolean;
    mask =
        is_added ? b.where(is_seen, mask, b.number(-HUGE_VAL, attention.mask_dtype)) : both_of(is_seen, mask);
  }
  // A query gets 0 anyway if the op's own window and lengths leave it no key.
  if (attention.zeroes_masked_rows && mask.is_given()) attributes.set("nan_to_zero", int64_t{1});
  const DType dtype = attention.k.type.dtype == attention.v.type.dtype ? attention.k.type.dtype : DType::f32;
  return b.add("temper.attention",
               {attention.q.symbol, attention.k.as(dtype), attention.v.as(dtype), mask, attention.lengths},
               attributes);
}

}  // namespace

void DotProductAttention::add_to_mask(const Symbol& bias, DType dtype) {
  const bool is_first = !mask.is_given();
  mask = is_first ? bias : to_f32(mask, mask_dtype) + to_f32(bias, dtype);
  mask_dtype = is_first ? dtype : DType::f32;
}

Heads DotProductAttention::result() const {
  check_heads_agree(*this);
  GraphBuilder& b = *q.symbol.builder;
  const TensorType type{{q.batch(), q.count(), q.length(), v.size()}, q.type.dtype};
  if (!sinks.is_given() && softmax_dtype == DType::f32) return {fused_attention(*this, b), type};
  const Symbol weights = spelt_scores(*this, ScoreStep::normalized, b);
  return {from_f32(times_groups(weights, scores_shape(), v.as(DType::f32), v.count(), v.size()), type.dtype),
          type};
}

Symbol DotProductAttention::scores(ScoreStep step) const {
  check_heads_agree(*this);
  return from_f32(spelt_scores(*this, step, *q.symbol.builder), q.type.dtype);
}

Symbol padded_mask(const NodeContext& node, size_t input, const Shape& scores, GraphBuilder& b) {
  Shape shape = node.shape(input, 1);
  const int64_t missing = scores.back() - std::exchange(shape.back(), scores.back());
  if (missing < 0 || broadcast(shape, scores) != scores) {
    reject("input {} is {}, but must broadcast to the scores, {}", input + 1, node.type(input).text(),
           shape_text(scores));
  }
  Symbol mask = is_integer(node.dtype(input)) ? b.cast(b.input(input), DType::f32) : b.input(input);
  if (missing == 0) return mask;
  const DType dtype = is_integer(node.dtype(input)) ? DType::f32 : node.dtype(input);
  const Symbol masked = b.number(dtype == DType::boolean ? 0 : -HUGE_VAL, dtype);
  return b.add("Pad", {mask, b.list({0, missing}), masked, b.list({-1})});
}

std::optional<double> scale_unless_zero(const NodeContext& node) {
  const auto scale = node.get<double>("scale", 0);
  return scale == 0 ? std::nullopt : std::optional(scale);
}

}  // namespace temper::graph

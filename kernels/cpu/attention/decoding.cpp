#include "kernels/cpu/attention/decoding.h"

#include <algorithm>
#include <numeric>

namespace temper::cpu {
namespace {

constexpr int64_t most_decoded_rows = 16;
constexpr int64_t most_key_parts = 64;
constexpr int64_t least_part_keys = 32;  // Fewer would not pay for their merging.

}  // namespace

DecodingAttention::DecodingAttention(const AttentionShape& shape, const DecodingAttentionKnobs& knobs,
                                     const Microkernels& microkernels)
    : shape_(shape),
      knobs_(knobs),
      own_(&microkernels.of<AttentionMicrokernels>()),
      q_pitch_(round_up(shape.sizes.head_size, microkernels.lanes)),
      sum_pitch_(round_up(shape.sizes.value_size, microkernels.lanes)) {
  const auto& [batch, heads, kv_heads, queries, keys, head_size, value_size] = shape.sizes;
  if (batch == 0 || heads == 0 || queries == 0 || value_size == 0) return;
  rows_ = shape.sizes.group() * queries;
  blocks_ = ceil_div(rows_, most_decoded_rows);
  block_rows_ = ceil_div(rows_, blocks_);

  // As many parts as give each thread an equal share, unless the shares are nearly equal already.
  const int64_t threads = knobs.sharing.threads;
  const int64_t all_blocks = batch * kv_heads * blocks_;
  if (all_blocks < 8 * threads) {
    parts_ = std::clamp<int64_t>(keys / least_part_keys, 1,
                                 std::min(most_key_parts, threads / std::gcd(threads, all_blocks)));
  }
  q_ = workspace_.add(block_rows_ * q_pitch_, threads);
  scores_ = workspace_.add(block_rows_ * round_up(std::min(keys, knobs.keys), microkernels.lanes), threads);
  states_ = workspace_.add(block_rows_ * (sum_pitch_ + 2), parts_ > 1 ? all_blocks * parts_ : threads);
}

void DecodingAttention::operator()(const Tensors& tensors) const {
  const int64_t all_blocks = shape_.sizes.batch * shape_.sizes.kv_heads * blocks_;
  parallel_for(knobs_.sharing, all_blocks * parts_, [&](Range range) {
    for (int64_t item = range.begin; item < range.end; ++item) {
      const auto [number, part] = divide(item, parts_);
      const auto [head_number, block] = divide(number, blocks_);
      const KeyHead head(shape_, tensors, head_number);
      const QueryRows rows = rows_of(tensors, head, block);
      float* const state = states_.in(tensors, parts_ > 1 ? item : range.slot);
      run_part(tensors, head, rows, part, range.slot, state);
      if (parts_ == 1) merge_parts(rows, state);
    }
  });
  for (int64_t number = 0; parts_ > 1 && number < all_blocks; ++number) {
    const auto [head, block] = divide(number, blocks_);
    merge_parts(rows_of(tensors, KeyHead(shape_, tensors, head), block),
                states_.in(tensors, number * parts_));
  }
}

QueryRows DecodingAttention::rows_of(const Tensors& tensors, const KeyHead& head, int64_t block) const {
  const int64_t first = part_start(rows_, blocks_, block);
  const int64_t count = part_start(rows_, blocks_, block + 1) - first;
  return {shape_, tensors, head, first, count, count};
}

// The queries go together through the keys that they all see, and one by one through the others.
void DecodingAttention::run_part(const Tensors& tensors, const KeyHead& head, const QueryRows& rows,
                                 int64_t part, int64_t slot, float* state) const {
  const AttentionSizes& sizes = shape_.sizes;
  float* const q = q_.in(tensors, slot);
  float* const tops = state + block_rows_ * sum_pitch_;
  float* const totals = tops + block_rows_;
  std::fill(state, totals + block_rows_, 0.0F);
  for (int64_t row = 0; row < rows.count; ++row) {
    tops[row] = -HUGE_VALF;
    own_->widen_rows({rows.q[row], 0, shape_.q.dtype}, 1, sizes.head_size,
                     static_cast<float>(shape_.scoring.scale), q + row * q_pitch_);
  }
  const auto step_for = [&](int64_t first, int64_t count) {
    return DecodingStep{
        .queries = count,
        .head_size = sizes.head_size,
        .value_size = sizes.value_size,
        .softcap = static_cast<float>(shape_.scoring.softcap),
        .q = q + first * q_pitch_,
        .scores = scores_.in(tensors, slot),
        .sums = state + first * sum_pitch_,
        .tops = tops + first,
        .totals = totals + first,
        .mask = shape_.mask ? ListedRows{rows.mask.data() + first, shape_.mask->dtype} : ListedRows{},
        .k = sizes.head_size > 0 ? head.k : StoredRows{nullptr, 0, head.k.dtype},
        .v = head.v,
        .prefetch = ceil_div(knobs_.prefetch, sum_pitch_)};
  };
  const auto [begin, end] = rows.seen_by_all();
  if (begin < end) {
    add_keys(step_for(0, rows.count), {begin + part_start(end - begin, parts_, part),
                                       begin + part_start(end - begin, parts_, part + 1)});
  }
  for (int64_t row = 0; shape_.visibility.is_causal && part == 0 && row < rows.count; ++row) {
    add_keys(step_for(row, 1), {rows.begins[row], std::min<int64_t>(begin, rows.ends[row])});
    add_keys(step_for(row, 1), {std::max(begin, end), rows.ends[row]});
  }
}

void DecodingAttention::add_keys(DecodingStep step, KeyRange keys) const {
  for (step.begin = keys.begin; step.begin < keys.end; step.begin = step.end) {
    step.end = std::min(step.begin + knobs_.keys, keys.end);
    own_->decode(step);
  }
}

void DecodingAttention::merge_parts(const QueryRows& rows, const float* states) const {
  const int64_t stride = states_.slot_floats;
  for (int64_t row = 0; row < rows.count; ++row) {
    const float* const tops = states + block_rows_ * sum_pitch_ + row;
    const float* const totals = tops + block_rows_;
    float top = tops[0];
    for (int64_t part = 1; part < parts_; ++part) top = std::max(top, tops[part * stride]);
    std::array<float, most_key_parts> factors;
    float total = 0;
    for (int64_t part = 0; part < parts_; ++part) {
      factors[part] = tops[part * stride] == top ? 1 : std::exp(tops[part * stride] - top);
      total += factors[part] * totals[part * stride];
    }
    const float last_factor = rows.final_factor(row, total, shape_.scoring);
    for (int64_t part = 0; part < parts_; ++part) factors[part] *= last_factor;
    own_->combine_rows(states + row * sum_pitch_, stride, factors.data(), parts_, shape_.sizes.value_size,
                       rows.y[row], shape_.y.dtype);
  }
}

}  // namespace temper::cpu

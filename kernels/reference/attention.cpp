#include "kernels/reference/attention.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <memory>

namespace temper::reference {
namespace {

// With independent partial sums, which the compiler can put in vector registers.
double inner_product(const double* a, const double* b, int64_t length) {
  constexpr int ways = 8;
  std::array<double, ways> sums{};
  int64_t at = 0;
  for (; at + ways <= length; at += ways) {
#pragma GCC unroll 1
    for (int way = 0; way < ways; ++way) sums[way] += a[at + way] * b[at + way];
  }
  double total = 0;
  for (; at < length; ++at) total += a[at] * b[at];
  for (const double sum : sums) total += sum;
  return total;
}

// One query's softmax over the keys that it sees.
struct KeyWeights {
  int64_t first_key = 0;
  std::vector<double> values;
  std::vector<double> scales;  // As Expected::scale.
  bool is_promised = true;     // False if the scores are so large that rounding them could change anything.
};

// A row of Y.
struct QueryPlace {
  int64_t entry;
  int64_t head;
  int64_t query;
};

class AttentionReference {
 public:
  AttentionReference(const AttentionShape& shape, std::span<const Input> inputs)
      : shape_(shape),
        sizes_(shape.sizes),
        q_(inputs[0]),
        mask_(shape.mask ? inputs[3] : Input()),
        lengths_(shape.visibility.lengths ? inputs[shape.lengths_input()] : Input()) {
    if (sizes_.queries == 0 || sizes_.value_size == 0) return;
    const int64_t heads = sizes_.batch * sizes_.kv_heads;
    k_.resize(heads * sizes_.keys * sizes_.head_size);
    k_norms_.resize(heads * sizes_.keys);
    v_columns_.resize(heads * sizes_.value_size * sizes_.keys);
    for (int64_t row = 0; row < heads * sizes_.keys; ++row) {
      const int64_t head = row / sizes_.keys;
      const int64_t key = row % sizes_.keys;
      double* const k = k_.data() + row * sizes_.head_size;
      const int64_t k_start = shape.k.row_start(head / sizes_.kv_heads, head % sizes_.kv_heads, key);
      for (int64_t i = 0; i < sizes_.head_size; ++i) k[i] = inputs[1][k_start + i];
      k_norms_[row] = std::sqrt(inner_product(k, k, sizes_.head_size));
      const int64_t v_start = shape.v.row_start(head / sizes_.kv_heads, head % sizes_.kv_heads, key);
      for (int64_t i = 0; i < sizes_.value_size; ++i)
        v_columns_[(head * sizes_.value_size + i) * sizes_.keys + key] = inputs[2][v_start + i];
    }
  }

  Expected at(int64_t index) const {
    const int64_t row = index / sizes_.value_size;
    const KeyWeights& weights = weights_of(row);
    const double* const v =
        v_columns_.data() + weights.first_key +
        (kv_head_of(place_of(row)) * sizes_.value_size + index % sizes_.value_size) * sizes_.keys;
    Expected sum;
    double largest = 0;
    for (size_t key = 0; key < weights.values.size(); ++key) {
      sum.value += weights.values[key] * v[key];
      sum.scale += weights.scales[key] * std::abs(v[key]);
      largest += std::abs(v[key]);
    }
    // A kernel may divide by the weights' total last, so its sum may be as large as that of the values.
    const bool may_overflow = std::isfinite(largest) && largest > 0x1p126;
    if (!weights.is_promised || may_overflow || std::isinf(sum.value)) return {0, HUGE_VAL};
    return with_rounding_growth(sum, static_cast<double>(weights.values.size()));
  }

 private:
  QueryPlace place_of(int64_t row) const {
    const int64_t entry = row / (sizes_.heads * sizes_.queries);
    if (shape_.y.head < shape_.y.row) return {entry, row % sizes_.heads, row / sizes_.heads % sizes_.queries};
    return {entry, row / sizes_.queries % sizes_.heads, row % sizes_.queries};
  }

  // It counts through the whole batch.
  int64_t kv_head_of(const QueryPlace& place) const {
    return place.entry * sizes_.kv_heads + place.head / sizes_.group();
  }

  double added_to_score(const QueryPlace& place, int64_t key) const {
    if (!shape_.mask) return 0;
    const double given = mask_[shape_.mask->row_start(place.entry, place.head, place.query) + key];
    if (shape_.mask->dtype != DType::boolean) return given;
    return given != 0 ? 0 : -HUGE_VAL;
  }

  // The elements of a row are mostly asked for one after another, so each thread keeps its last weights.
  const KeyWeights& weights_of(int64_t row) const {
    thread_local std::pair<int64_t, int64_t> last{-1, -1};
    thread_local KeyWeights weights;
    if (last != std::pair(id_, row)) weights = softmax_of(scores_of(place_of(row)));
    last = {id_, row};
    return weights;
  }

  // The product of the two norms is at least the sum of the terms' magnitudes, and is cheaper.
  KeyWeights scores_of(const QueryPlace& place) const {
    const AttentionScoring& scoring = shape_.scoring;
    std::vector<double> q(sizes_.head_size);
    const int64_t q_start = shape_.q.row_start(place.entry, place.head, place.query);
    for (int64_t i = 0; i < sizes_.head_size; ++i) q[i] = q_[q_start + i];
    const double q_norm = std::sqrt(inner_product(q.data(), q.data(), sizes_.head_size));
    const auto [begin, end] = shape_.keys_seen(
        place.query, shape_.visibility.lengths ? static_cast<int64_t>(lengths_[place.entry]) : sizes_.keys);

    KeyWeights scores{begin, std::vector<double>(end - begin), std::vector<double>(end - begin)};
    for (int64_t key = begin; key < end; ++key) {
      const int64_t k_row = kv_head_of(place) * sizes_.keys + key;
      double score =
          scoring.scale * inner_product(q.data(), k_.data() + k_row * sizes_.head_size, sizes_.head_size);
      double scale = std::abs(scoring.scale) * q_norm * k_norms_[k_row];
      if (scoring.softcap != 0) {
        score = scoring.softcap * std::tanh(score / scoring.softcap);
        scale += std::abs(score);
      }
      // In f32 a huge negative number swallows the score, so a row that has only such keys is uniform.
      const double added = added_to_score(place, key);
      const bool is_swallowed = added < -0x1p26 * std::max(1.0, scale) && !std::isnan(score);
      scores.values[key - begin] = is_swallowed ? added : score + added;
      scores.scales[key - begin] = is_swallowed ? 0 : scale + std::abs(added);
      const double largest = std::max(1.0, std::abs(scoring.scale)) * q_norm * std::max(1.0, k_norms_[k_row]);
      if (std::isfinite(largest) && largest > 0x1p126) scores.is_promised = false;
    }
    return scores;
  }

  // An error in a score is a relative error in its own weight, and through the total in all the others.
  KeyWeights softmax_of(KeyWeights row) const {
    constexpr double score_error = 0x1p-20;  // Of a score's scale.
    constexpr double vanishing = 100;        // A weight whose score is this far below the top is 0 in f32.
    if (row.values.empty()) return row;
    const double top = *std::ranges::max_element(row.values);
    double total = 0;
    double shared_scale = 0;
    for (size_t key = 0; key < row.values.size(); ++key) {
      const double error = score_error * row.scales[key];
      if (std::isfinite(error) && error > 0.125 && top - row.values[key] < vanishing + 2 * error)
        row.is_promised = false;
      const double offset = row.values[key] - top;
      row.values[key] = std::exp(offset);
      // As for softmax: 4 times the usual error, and more far below the top.
      row.scales[key] = row.values[key] == 0 ? 0 : row.values[key] * (row.scales[key] + 4 - offset / 4);
      total += row.values[key];
      shared_scale += row.scales[key];
    }
    const bool is_zeroed = shape_.scoring.nan_to_zero && std::isnan(total);
    for (size_t key = 0; key < row.values.size(); ++key) {
      row.values[key] = is_zeroed ? 0 : row.values[key] / total;
      // The least weights may be flushed to 0.
      row.scales[key] = is_zeroed ? 0 : (row.scales[key] + row.values[key] * shared_scale) / total + 0x1p-100;
    }
    return row;
  }

  static inline std::atomic<int64_t> next_id{0};
  int64_t id_ = next_id++;
  AttentionShape shape_;
  AttentionSizes sizes_;
  Input q_;
  Input mask_;
  Input lengths_;
  std::vector<double> k_;
  std::vector<double> k_norms_;
  std::vector<double> v_columns_;
};

}  // namespace

Reference attention(const AttentionShape& shape, std::span<const Input> inputs) {
  return [whole = std::make_shared<const AttentionReference>(shape, inputs)](int64_t index) {
    return whole->at(index);
  };
}

}  // namespace temper::reference

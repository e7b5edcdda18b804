// Scaled dot-product attention: for each head, Y = softmax(cap(scale * Q K^T) + mask) V, where each query
// takes only the keys that it sees.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "core/tensor/dtype.h"

namespace temper::inline kernels {

struct AttentionSizes {
  int64_t batch = 0;
  int64_t heads = 0;       // Of Q, of the mask and of Y.
  int64_t kv_heads = 0;    // Of K and V. Each serves a group of heads that are next to each other.
  int64_t queries = 0;     // Rows of Q, of the mask and of Y.
  int64_t keys = 0;        // Rows of K and V, and columns of the mask.
  int64_t head_size = 0;   // Columns of Q and K.
  int64_t value_size = 0;  // Columns of V and Y.

  int64_t group() const { return kv_heads == 0 ? 0 : heads / kv_heads; }
};

// Where a tensor's rows are, in elements. Each row is contiguous, and a stride is 0 where a mask is
// broadcast.
struct HeadStrides {
  int64_t batch = 0;
  int64_t head = 0;
  int64_t row = 0;
  DType dtype = DType::f32;

  int64_t row_start(int64_t entry, int64_t head_number, int64_t row_number) const {
    return entry * batch + head_number * head + row_number * row;
  }
};

struct KeyRange {
  int64_t begin = 0;
  int64_t end = 0;
};

// Which keys a query sees. The others may hold anything, where a key that is only masked still passes on a
// NaN. A query that sees none gives zeros.
struct KeyVisibility {
  std::optional<DType> lengths;  // Of the last input, if that counts the valid keys of each batch entry.
  bool is_causal = false;
  bool bottom_right = false;  // The last query is at the last valid key, not the first at the first.
  int64_t left_window = -1;   // How many keys before its own a query sees. -1 for all.
};

struct AttentionScoring {
  double scale = 1;
  double softcap = 0;        // Unless it is 0, a score s becomes softcap * tanh(s / softcap).
  bool nan_to_zero = false;  // A row of the softmax that is NaN, as when all its keys are masked, becomes 0.
};

// The inputs are Q, K, V, perhaps the mask, and perhaps the lengths.
struct AttentionShape {
  AttentionSizes sizes;
  HeadStrides q;
  HeadStrides k;
  HeadStrides v;
  HeadStrides y;
  std::optional<HeadStrides> mask;  // Floats are added. A boolean adds 0 if it is true, and otherwise -inf.
  KeyVisibility visibility;
  AttentionScoring scoring;

  size_t lengths_input() const { return mask ? 4 : 3; }

  // `valid` is the length of the query's batch entry. Neither end falls from one query to the next.
  KeyRange keys_seen(int64_t query, int64_t valid) const {
    valid = std::clamp<int64_t>(valid, 0, sizes.keys);
    if (!visibility.is_causal) return {0, valid};
    const int64_t own = query + (visibility.bottom_right ? valid - sizes.queries : 0);
    const int64_t end = std::clamp<int64_t>(own + 1, 0, valid);
    return {visibility.left_window < 0 ? 0 : std::clamp<int64_t>(own - visibility.left_window, 0, end), end};
  }
};

}  // namespace temper::inline kernels

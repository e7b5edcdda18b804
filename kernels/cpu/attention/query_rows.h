// The queries that share a head of K and V, as both kernels of attention take them.
//
// They are numbered by position first, and then by head within the group. So neighbours see nearly the same
// keys, and one pass over K and V serves all the heads of the group.
#pragma once

#include <array>
#include <cmath>

#include "kernels/cpu/attention/microkernels.h"
#include "kernels/cpu/tensors.h"
#include "kernels/shapes/attention.h"

namespace temper::cpu {

// Of an element of Q, K, V, Y or the mask.
constexpr int64_t attention_bytes(DType dtype) {
  return dtype == DType::f32 ? 4 : dtype == DType::boolean ? 1 : 2;
}

// A head of K and V, in one call.
struct KeyHead {
  KeyHead(const AttentionShape& shape, const Tensors& tensors, int64_t number_in_batch);

  int64_t number;  // It counts through the whole batch.
  int64_t entry;
  int64_t first_head;  // Of its group.
  int64_t valid;       // Keys.
  StoredRows k;
  StoredRows v;
};

// Some of its queries. The last is repeated, until the lists are `padded` long.
struct QueryRows {
  QueryRows(const AttentionShape& shape, const Tensors& tensors, const KeyHead& head, int64_t first,
            int64_t row_count, int64_t padded);

  KeyRange seen_by_any() const { return {begins[0], ends[count - 1]}; }
  KeyRange seen_by_all() const { return {begins[count - 1], ends[0]}; }  // Its end may be before its begin.

  // What turns a query's weighted sums into its result. A softmax that is NaN and becomes 0 still multiplies
  // V, so a NaN or an infinity there is not hidden.
  float final_factor(int64_t row, float total, const AttentionScoring& scoring) const {
    return total > 0 ? 1 / total : scoring.nan_to_zero || begins[row] == ends[row] ? 0 : NAN;
  }

  int64_t count;
  std::array<const void*, max_panel_queries> q;
  std::array<const void*, max_panel_queries> mask;  // Only if there is one.
  std::array<void*, max_panel_queries> y;
  std::array<int32_t, max_panel_queries> begins;  // The keys that each sees.
  std::array<int32_t, max_panel_queries> ends;
};

}  // namespace temper::cpu

// What the drivers of attention hand to their microkernels.
//
// Both drivers keep an online softmax. For each query it has a top, the greatest score so far, which starts
// at -inf; a total of the exponentials, relative to that top; and sums of the values, weighted by them. The
// total is 0 while every key is masked, and NaN once a score is NaN or +inf. Then the weights count as 0, so
// that the sums are NaN only where the values are not finite.
#pragma once

#include "core/tensor/dtype.h"
#include "kernels/cpu/microkernels.h"

namespace temper::cpu {

constexpr int max_key_vectors = 4;
constexpr int64_t max_panel_queries = 64;

// Rows of any float dtype, one stride apart.
struct StoredRows {
  const void* data;
  int64_t stride;
  DType dtype;
};

// Rows that may be anywhere. Those of a mask may hold booleans.
struct ListedRows {
  const void* const* rows;
  DType dtype;
};

// What a mask adds to the scores of some queries for `strip_keys` keys. A NaN counts as +inf.
struct MaskStrip {
  float least;
  float greatest;
};

constexpr int64_t strip_keys = 16;

// Queries side by side, one in each lane. Its arrays are `vectors` wide, and its lists as long.
struct QueryPanel {
  int64_t vectors;
  int64_t head_size;
  int64_t value_size;
  float softcap;
  float* q;       // [head_size]
  float* scores;  // [keys of a step]
  float* sums;    // [value_size]
  float* tops;
  float* totals;
  ListedRows mask;
  const MaskStrip* strips;  // From key 0 on. Null without a mask.
  const int32_t* begins;    // The keys that each query sees.
  const int32_t* ends;
};

// The next keys for a panel.
struct PanelStep {
  const float* k;  // At key 0.
  int64_t k_stride;
  const float* v;
  int64_t v_stride;
  int64_t begin;
  int64_t end;
  bool is_first;  // The sums hold nothing yet.
  bool is_edge;   // Some query does not see all of these keys.
  bool prefetches;
};

struct PanelMicrokernels {
  // Starts the softmax too.
  void (*load_queries)(const QueryPanel&, ListedRows q, float scale);
  void (*add_keys)(const QueryPanel&, const PanelStep&);
  // Writes the first `count` queries' sums, times their factors. False if a sum is not finite.
  bool (*store_results)(const QueryPanel&, const float* factors, void* const* y, DType dtype, int64_t count);
  void (*summarize_mask)(ListedRows mask, int64_t rows, int64_t keys, MaskStrip* strips);
};

// The next keys for a few queries, which all see them. The rows of `q`, `scores` and `sums` are padded to
// whole vectors, those of `q` with zeros.
struct DecodingStep {
  int64_t queries;
  int64_t head_size;
  int64_t value_size;
  float softcap;
  const float* q;
  float* scores;
  float* sums;
  float* tops;
  float* totals;
  ListedRows mask;  // Its rows are null without one.
  StoredRows k;     // At key 0.
  StoredRows v;
  int64_t begin;
  int64_t end;
  int64_t prefetch;  // How many keys ahead.
};

struct AttentionMicrokernels {
  PanelMicrokernels panel;
  void (*decode)(const DecodingStep&);
  // Copies rows as f32, times a factor. Each is padded with zeros to whole vectors.
  void (*widen_rows)(StoredRows from, int64_t rows, int64_t columns, float factor, float* to);
  // Writes the sum of rows of f32, each times its factor.
  void (*combine_rows)(const float* from, int64_t stride, const float* factors, int64_t rows, int64_t columns,
                       void* to, DType dtype);
  // The greatest magnitude, or NaN if there is one.
  float (*largest)(const float* from, int64_t stride, int64_t rows, int64_t columns);
};

}  // namespace temper::cpu

// Attention for a few queries, as when a decoder makes a token. Its time is that of reading K and V, so it
// reads them once for all the heads of a group, as they are stored.
//
// If there are too few heads to share among the threads, each head's keys are split into parts. Every part
// has a softmax of its own, and these are merged at the end.
#pragma once

#include "kernels/cpu/attention/query_rows.h"

namespace temper::cpu {

struct DecodingAttentionKnobs {
  int64_t keys;      // In a block, at most.
  int64_t prefetch;  // How many floats ahead.
  Sharing sharing;
};

class DecodingAttention {
 public:
  DecodingAttention(const AttentionShape& shape, const DecodingAttentionKnobs& knobs,
                    const Microkernels& microkernels);

  int64_t workspace_bytes() const { return workspace_.bytes(); }
  void operator()(const Tensors& tensors) const;

 private:
  QueryRows rows_of(const Tensors& tensors, const KeyHead& head, int64_t block) const;
  void run_part(const Tensors& tensors, const KeyHead& head, const QueryRows& rows, int64_t part,
                int64_t slot, float* state) const;
  void add_keys(DecodingStep step, KeyRange keys) const;
  void merge_parts(const QueryRows& rows, const float* states) const;

  AttentionShape shape_;
  DecodingAttentionKnobs knobs_;
  const AttentionMicrokernels* own_;
  int64_t rows_ = 0;    // The queries of a group.
  int64_t blocks_ = 0;  // Of those. 0 if Y is empty.
  int64_t block_rows_ = 0;
  int64_t parts_ = 1;
  int64_t q_pitch_;
  int64_t sum_pitch_;
  Workspace workspace_;
  Workspace::Part q_;
  Workspace::Part scores_;
  // A block's sums, tops and totals: for each thread, or if the keys are split, for each part of each block.
  Workspace::Part states_;
};

}  // namespace temper::cpu

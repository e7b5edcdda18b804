// Attention in one kernel, so that the scores never leave the cache.
//
// A panel has a query in each lane of a few vectors, and meets the keys a block at a time. So K and V are
// broadcast from where they lie, and the softmax needs no work across lanes. It is online: when a query meets
// a greater score than before, what it has added so far is scaled down to match, and it is divided by its
// total at the end.
//
// Keys that no query of a panel sees are never read. Keys that a mask puts far down wait until the others are
// done, and are skipped if that provably changes nothing. So a row that is masked throughout, and a NaN
// behind the mask, give what they would without the skipping.
#pragma once

#include "kernels/cpu/attention/query_rows.h"

namespace temper::cpu {

struct FusedAttentionKnobs {
  int64_t vectors;  // Of a panel, at most.
  int64_t keys;     // In a block, at most.
  bool packs;       // A thread copies a head's K and V together first. It always does unless they are f32.
  bool prefetches;  // The keys and values that a thread has not read yet.
  Sharing sharing;
};

class FusedAttention {
 public:
  FusedAttention(const AttentionShape& shape, const FusedAttentionKnobs& knobs,
                 const Microkernels& microkernels);

  int64_t workspace_bytes() const { return workspace_.bytes(); }
  void operator()(const Tensors& tensors) const;

 private:
  class Worker;

  AttentionShape shape_;
  FusedAttentionKnobs knobs_;
  const AttentionMicrokernels* own_;
  int64_t lanes_;
  int64_t rows_ = 0;    // The queries of a group.
  int64_t panels_ = 0;  // Of a group. 0 if Y is empty.
  int64_t summaries_ = 0;
  int64_t summary_floats_ = 0;
  Workspace workspace_;
  Workspace::Part memo_;
  Workspace::Part q_;
  Workspace::Part scores_;
  Workspace::Part sums_;
  Workspace::Part packed_k_;
  Workspace::Part packed_v_;
  Workspace::Part mask_summaries_;
};

}  // namespace temper::cpu

// Finds attention where a model spells it out, and makes it one call of the op `attention`:
//
//   batch_matmul(Q, K) > [mul or div by a constant] > [add a mask] > softmax > [nan_to_zero] >
//   batch_matmul(V)
//
// Fusion calls it once the transposes around the heads have become the products' strides, which the new call
// takes over. The op is f32, even on tensors of 16 bits: widening.h then makes those f32.
#pragma once

#include <set>

#include "graph/ir/lowered_graph.h"
#include "schedules/ops/op_table.h"

namespace temper::graph {

class AttentionMatcher {
 public:
  AttentionMatcher(LoweredGraph& lowered, const OpTable& ops) : lowered_(lowered), ops_(ops) {}

  // Takes the calls in the order in which they run, and they must stay where they are. One that ends an
  // attention becomes the whole of it.
  void visit(OpCall& call, const TensorInfo* output);

  // Whether an attention has taken over the call that gives this tensor.
  bool is_absorbed(const TensorInfo* output) const { return absorbed_.contains(output); }

 private:
  // What has matched so far, from the second product back.
  struct Parts {
    const OpCall* values;
    const OpCall* zeroing = nullptr;
    const OpCall* masking = nullptr;
    const OpCall* scaling = nullptr;
    const OpCall* scores = nullptr;
    size_t mask_place = 0;
    size_t factor_place = 0;
    std::vector<const TensorInfo*> results;  // Of all but the last call.
  };

  const OpCall* step_back(const OpCall& reader, size_t input, std::string_view op, Parts& parts) const;
  std::optional<Parts> match_scores(const OpCall& reader, size_t input, Parts parts) const;
  std::optional<Parts> match(const OpCall& values) const;
  std::optional<OpCall> call_of(const Parts& parts) const;

  LoweredGraph& lowered_;
  const OpTable& ops_;
  std::map<const TensorInfo*, const OpCall*> producers_;
  std::set<const TensorInfo*> absorbed_;
};

}  // namespace temper::graph

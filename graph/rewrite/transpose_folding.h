// Folds the transposes and scalar factors before a matrix product into its strides, flags and alpha, so that
// it reads its operands where they lie and no copy is made. Fusion calls it.
#pragma once

#include <set>

#include "graph/ir/lowered_graph.h"

namespace temper::graph {

// Whether it is a transpose of each matrix in a batch.
bool swaps_last_axes(const Stage& stage);

class TransposeFolder {
 public:
  explicit TransposeFolder(LoweredGraph& lowered) : lowered_(lowered) {}

  // Every call must be noted before a product that reads its output is rewritten.
  void note(const OpCall& call, const TensorInfo* output) { producers_[output] = &call; }

  // If the call is a product, it takes over the transposes before it, and the scalar factors among them.
  void absorb_into(OpCall& call);

  // Whether a product has taken over the call that gives this tensor.
  bool is_absorbed(const TensorInfo* output) const { return absorbed_.contains(output); }

 private:
  // A transpose, or a multiplication by a constant.
  struct Link {
    const OpCall* call;
    const TensorInfo* input;
    const TensorInfo* output;
  };

  std::optional<Link> link_to(const TensorInfo* tensor) const;
  void absorb_swap(OpCall& product, size_t operand);
  bool absorb_links(OpCall& product, size_t operand, std::span<const Link> links);

  LoweredGraph& lowered_;
  std::map<const TensorInfo*, const OpCall*> producers_;
  std::set<const TensorInfo*> absorbed_;
};

}  // namespace temper::graph

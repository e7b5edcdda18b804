// Lets a matrix product read its operands where they lie, in place of the copies that transposes would make.
#pragma once

#include <set>

#include "graph/ir/lowered_graph.h"

namespace temper::graph {

class TransposeFolder {
 public:
  explicit TransposeFolder(LoweredGraph& lowered) : lowered_(lowered) {}

  // Every launch must be noted before a product that reads its output is rewritten.
  void note(const OpCall& call, const TensorInfo* output) { producers_[output] = &call; }

  // If the launch is a product, it takes over the transposes before it, and the scalar factors among them.
  void absorb_into(OpCall& call);

  // Whether a product has taken over the launch that gives this tensor.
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

// Lets a matrix product read its operands where they lie, in place of the copies that transposes would make.
#pragma once

#include <set>

#include "graph/lower/trace.h"

namespace temper::graph {

class ProductOperands {
 public:
  explicit ProductOperands(Trace& trace) : trace_(trace) {}

  // Every launch must be noted before a product that reads its output is rewritten.
  void note(const Launch& launch, const Tensor* output) { makers_[output] = &launch; }

  // If the launch is a product, it takes over the transposes before it, and the scalar factors among them.
  void absorb_into(Launch& launch);

  // Whether a product has taken over the launch that gives this tensor.
  bool is_absorbed(const Tensor* output) const { return absorbed_.contains(output); }

 private:
  // A transpose, or a multiplication by a constant.
  struct Link {
    const Launch* launch;
    const Tensor* input;
    const Tensor* output;
  };

  bool has_one_reader(const Tensor* tensor) const { return trace_.reads.at(tensor->storage()) == 1; }
  std::optional<Link> link_to(const Tensor* tensor) const;
  void absorb_swap(Launch& product, size_t operand);
  bool absorb_links(Launch& product, size_t operand, std::span<const Link> links);

  Trace& trace_;
  std::map<const Tensor*, const Launch*> makers_;
  std::set<const Tensor*> absorbed_;
};

}  // namespace temper::graph

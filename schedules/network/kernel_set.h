// A kernel for every node of every variant. Nodes that do the same to the same weights share one, and kernels
// that pack alike share the packed weights.
#pragma once

#include <deque>

#include "schedules/dispatch/select.h"
#include "schedules/network/weights.h"

namespace temper::inline schedules {

// Of one weight, over all the variants.
constexpr size_t max_packed_copies = 2;

using Choose = FunctionRef<Selection(const Workload&)>;

// Narrows the filter to what can serve that many sizes. A CPU's libraries pack for one size at a time.
Filter filter_for(int64_t sizes, const Target& target, Filter filter);

struct NodeKernel {
  NetworkNode node;  // The first that it serves.
  Candidate candidate;
  std::string_view source;  // As Selection's, or "packed" where another size's knobs spare a third copy.
  Plan plan;
  size_t variant = 0;
  std::vector<size_t> packed_inputs;  // Those of the node's that it is offered, the weights first.
};

class KernelSet {
 public:
  // For export, weights=const may be an input. The kernel is then prepared on zeros, and keeps its source.
  KernelSet(const Registry& registry, Target target, const Network& network, const Weights& weights,
            const Choose& choose, bool is_for_export);

  const NodeKernel& at(size_t variant, size_t node) const { return *by_node_[variant][node]; }
  const std::deque<NodeKernel>& all() const { return kernels_; }
  int64_t packed_bytes() const;

  // `changed` has a flag for each constant.
  void pack_again(const std::vector<bool>& changed, const Weights& weights);

 private:
  // The kernels that read one constant in one way.
  struct Users {
    Constants forms{{}, max_packed_copies};
    std::vector<NodeKernel*> kernels;
  };

  void prepare_plan(NodeKernel& kernel, const Constants& forms, const Weights& weights) const;
  void prepare_first(NodeKernel& kernel, const Network& network, const Weights& weights);

  const Registry& registry_;
  Target target_;
  bool is_for_export_;
  std::deque<NodeKernel> kernels_;
  std::vector<std::vector<const NodeKernel*>> by_node_;
  std::map<std::pair<size_t, std::string>, Users> users_;
};

}  // namespace temper::inline schedules

// A sized network at the sizes of one call, ready to run.
#pragma once

#include "schedules/dispatch/sequence/arena.h"
#include "schedules/network/sized/pass_kernels.h"

namespace temper::inline schedules {

// A variant of a sized network, and the kernels that have been prepared for it so far.
struct VariantKernels {
  VariantKernels(std::shared_ptr<const SizedVariant> own, const LazyWeights& weights);

  std::shared_ptr<const SizedVariant> variant;
  std::vector<PassKernels> passes;
  std::vector<size_t> plan_numbers;  // By node.
  std::vector<ResultLife> results;
};

class Instance {
 public:
  Instance(VariantKernels& kernels, Sizes sizes, KernelContext& context);

  const PortTypes& ports() const { return ports_; }
  const std::vector<SizedNode>& nodes() const { return variant_->nodes; }
  const BoundPass& pass_of(const SizedNode& node) const { return *passes_[node.pass]; }
  int64_t workspace_bytes() const { return workspace_bytes_; }

  // As a Plan's call. It fails before it would write to one of the first `kept_rows` of a cache.
  void run(const Call& call, int64_t kept_rows) const;

 private:
  void check_positions(const SizedNode& node, const Call& inner, int64_t kept_rows) const;

  std::shared_ptr<const SizedVariant> variant_;
  Integers sizes_;
  bool is_on_host_;
  PortTypes ports_;
  std::vector<std::shared_ptr<const BoundPass>> passes_;
  std::vector<const Plan*> plans_;  // By node.
  std::shared_ptr<std::byte> size_memory_;
  std::vector<const void*> size_tensors_;
  std::vector<const void*> constants_;  // Those that its kernels read as they are.
  Arena arena_;
  int64_t workspace_bytes_ = 0;
};

}  // namespace temper::inline schedules

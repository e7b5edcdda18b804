// The kernels of one pass of a sized network, at whatever sizes calls bring.
//
// Knobs are selected once for each bucket of sizes, at its top, unless the table has an entry for the size
// itself. The plans for that top serve the whole bucket if they take extents. Otherwise a size gets plans of
// its own, with the bucket's knobs.
#pragma once

#include "schedules/network/sized/lazy_weights.h"
#include "schedules/network/sized/sized_network.h"

namespace temper::inline schedules {

// What all the passes of a model share.
struct KernelContext {
  const Registry& registry;
  Target target;
  Filter filter;
  std::shared_ptr<const Table> table;
  Conditions conditions;
  LazyWeights weights;
  std::function<void(const Workload&)> on_miss;  // Is told of each workload that is selected with no entry.
};

struct PreparedPass {
  Workload work;
  Candidate candidate;
  std::string_view source;  // As NodeKernel's.
  std::vector<Plan> plans;  // One for each set of packed weights among the pass's nodes.
  int64_t workspace_bytes = 0;
};

// A pass at one size.
struct BoundPass {
  std::shared_ptr<const Workload> work;
  std::shared_ptr<const PreparedPass> prepared;
  Integers extents;
  Integers output_bytes;
};

class PassKernels {
 public:
  // It must outlive this.
  explicit PassKernels(const SizedPass& pass) : pass_(&pass) {}

  // Gives the number of the plan that a node with these inputs is to call. They must outlive this.
  size_t add_node(std::span<const Slot> inputs, const LazyWeights& weights);

  // `tops` are those of the sizes' buckets.
  std::shared_ptr<const BoundPass> bind(Sizes sizes, Sizes tops, KernelContext& context);

 private:
  struct Bucket {
    Candidate candidate;
    std::string_view source;
    const Implementation* implementation = nullptr;  // Only if it may take extents.
    std::optional<Workload> top;
    std::shared_ptr<const PreparedPass> prepared;  // For `top`, once a size has needed it.
  };

  BoundPass bind_anew(Sizes sizes, Sizes tops, KernelContext& context);
  Bucket select_at(Sizes sizes, KernelContext& context) const;
  Bucket& bucket_of(Sizes sizes, Sizes tops, KernelContext& context);
  std::shared_ptr<const PreparedPass> prepare_all(Workload work, const Bucket& bucket,
                                                  KernelContext& context) const;
  const Sized<Workload>& tuned_as() const { return pass_->tuned_as ? *pass_->tuned_as : pass_->work; }

  const SizedPass* pass_;
  std::map<std::vector<size_t>, size_t> plan_numbers_;            // By the packed constants.
  std::vector<std::span<const Slot>> inputs_;                     // Of the first node of each plan.
  std::map<Integers, Bucket> buckets_;                            // By the values of `tuned_as`'s formulas.
  std::pair<Integers, std::shared_ptr<const BoundPass>> latest_;  // With the values of its own.
};

// 1 to 16 are their own. Then come 24, 32, 48, 64, 96 and so on.
int64_t bucket_top(int64_t size);

}  // namespace temper::inline schedules

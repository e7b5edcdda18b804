// Cuts the sizes of a dynamic plan into ranges, each of which needs only one selection and one plan a node.
//
// A range's knobs are selected, and its plans prepared, for its largest size, and a call gives the extents of
// its own (schedules/dispatch/extents.h). So that those knobs suit all of it, a range spans a doubling only
// if the same are selected at both ends. Otherwise it spans half of one, or up to 16 a single size. A size
// that has its own entry in the table ends a range, so it gets just what was tuned. Where a kernel can't take
// the extent, each size is a range of one.
#pragma once

#include <unordered_map>

#include "schedules/dispatch/extents.h"
#include "schedules/dispatch/select.h"
#include "schedules/network/network.h"
#include "schedules/ops/expansion.h"

namespace temper::inline schedules {

class RangePlanner {
 public:
  // The registry and the table must outlive it.
  RangePlanner(const Registry& registry, Target target, Filter filter, const Table& table);

  // As `network_of`, for all the combinations of `sizes`. It asks `workload_at` only for the ends of ranges.
  Network network_over(const Expansion& sizes, FunctionRef<Workload(int64_t index)> workload_at,
                       std::vector<NetworkConstant> constants);

  // For a network that already has a variant for each size, as a model's does. A node takes the plan of its
  // counterpart at a somewhat larger size, if the same knobs are selected for both.
  void share_plans(Network& network);

  // What the table selects for a node. It is worked out once.
  const Selection& selection_for(const NetworkNode& node);

  // The same, as an Executable's `Choose`.
  Selection choose(const Workload& workload) const;

 private:
  struct Selected {
    std::shared_ptr<const Workload> workload;  // Held, so that no other takes its address.
    Selection selection;
  };

  void add_run(const Expansion::Run& run, FunctionRef<NetworkVariant(int64_t index)> variant_at,
               std::vector<NetworkVariant>& variants);
  int64_t untuned_span(const NetworkVariant& largest, const NetworkVariant& least, int64_t span) const;
  void extend_down(NetworkVariant& largest, const NetworkVariant& least, int64_t span);
  std::optional<SharedExtents> extents_of(const NetworkNode& larger, const NetworkNode& smaller);

  const Registry& registry_;
  Target target_;
  Filter filter_;
  const Table& table_;
  Conditions conditions_;
  std::unordered_map<const Workload*, Selected> selected_;
};

}  // namespace temper::inline schedules

// What the C ABI's handles point at, and the steps that making a plan for a workload and for a model share.
#pragma once

#include <mutex>
#include <set>

#include "api/values.h"
#include "schedules/network/executable.h"
#include "schedules/network/size_ranges.h"
#include "schedules/ops/suite.h"

struct TemperTable {
  temper::Table table;
};

struct TemperPlan {
  temper::Executable executable;
  std::vector<const char*> inputs;
  std::vector<const char*> outputs;
  std::string description;
  // What `temper_plan_infer` points at. By variant and output, the shapes at each size below its largest.
  std::vector<std::vector<temper::Integers>> smaller_shapes;

  // The workspaces that it lends, while no call has them.
  mutable std::mutex mutex;
  mutable std::vector<std::shared_ptr<std::byte>> idle;
};

namespace temper::api {

// With the built-in ops and nothing else.
const Registry& registry();

// The options that plans and models share.
class PlanOptions {
 public:
  // Rejects a name that is neither shared nor among `own`.
  PlanOptions(const TemperValue* options, const Names& own);

  const TemperValue* find(const std::string& name) const;  // Null if it is not given.
  std::string text(const std::string& name) const;         // Empty if it is not given.
  const Target& target() const { return target_; }
  const Filter& filter() const { return filter_; }

 private:
  ValueMap given_;
  Target target_;
  Filter filter_;
};

// Makes one plan, of that many sizes. The table may be null.
class PlanMaker {
 public:
  PlanMaker(const TemperTable* table, const PlanOptions& options, int64_t sizes);

  RangePlanner& ranges() { return ranges_; }

  // A log of misses names every size, so each must be noted, though no kernel is prepared for it.
  bool logs_misses() const { return !miss_log_.empty(); }
  void note_misses(const NetworkVariant& variant);

  TemperPlan* make(Network network, const ExecutableOptions& options) const;

 private:
  const Target& target_;
  std::string miss_log_;
  RangePlanner ranges_;
  std::set<std::shared_ptr<const Workload>> noted_;
  Suite misses_;
};

std::string description_of(const Executable& executable);

}  // namespace temper::api

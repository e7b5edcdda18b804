// What the C ABI's handles point at, and the steps that making a plan for a workload and for a model share.
#pragma once

#include <set>

#include "api/plan.h"
#include "api/values.h"
#include "schedules/network/size_ranges.h"
#include "schedules/ops/suite.h"

// A model with open sizes shares it.
struct TemperTable {
  std::shared_ptr<const temper::Table> table;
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
  bool flag(const std::string& name) const;
  const Target& target() const { return target_; }
  const Filter& filter() const { return filter_; }

 private:
  Value value_of(const Option& option) const;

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

// For a null one, a table with no entries.
std::shared_ptr<const Table> table_of(const TemperTable* table);

}  // namespace temper::api

// What the C ABI's handles point at, and how a plan is made from a network.
#pragma once

#include <mutex>

#include "api/values.h"
#include "schedules/network/executable.h"

struct TemperTable {
  temper::Table table;
};

struct TemperPlan {
  temper::Executable executable;
  std::vector<const char*> inputs;
  std::vector<const char*> outputs;
  std::string description;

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

  TemperPlan* make_plan(const TemperTable* table, Network network, const ExecutableOptions& options) const;

 private:
  ValueMap given_;
  Target target_;
  Filter filter_;
};

std::string description_of(const Executable& executable);

}  // namespace temper::api

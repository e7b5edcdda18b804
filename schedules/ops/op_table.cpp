#include "schedules/ops/op_table.h"

#include <algorithm>
#include <mutex>

#include "core/error.h"

namespace temper::inline schedules {

void OpTable::add(OpSchema schema) {
  if (const int64_t optional = std::ranges::count(schema.outputs, Arity::optional, &Operand::arity)) {
    const int64_t most = std::ssize(schema.outputs);
    schema.attributes.push_back({.name = "outputs",
                                 .fallback = most - optional,
                                 .help = "how many of the outputs to write",
                                 .least = most - optional,
                                 .most = most});
  }
  const std::unique_lock lock(mutex_);
  for (const auto& known : schemas_) {
    if (same_name(known->name, schema.name) && known->since_version == schema.since_version) {
      reject("op {} version {} is already registered", schema.name, schema.since_version);
    }
  }
  schemas_.push_back(std::make_shared<const OpSchema>(std::move(schema)));
}

std::shared_ptr<const OpSchema> OpTable::find(std::string_view name, std::optional<int> version) const {
  std::shared_ptr<const OpSchema> newest;
  bool named = false;
  {
    const std::shared_lock lock(mutex_);
    for (const auto& schema : schemas_) {
      if (!same_name(schema->name, name)) continue;
      named = true;
      if (version && schema->since_version > *version) continue;
      if (!newest || schema->since_version > newest->since_version) newest = schema;
    }
  }
  if (!named) reject("{}", unknown_name("op", name, names()));
  if (!newest) reject("op {} has no version as old as {}", name, version.value_or(0));
  return newest;
}

Names OpTable::names() const {
  const std::shared_lock lock(mutex_);
  Names names;
  for (const auto& schema : schemas_) {
    if (std::ranges::count(names, schema->name) == 0) names.push_back(schema->name);
  }
  return names;
}

}  // namespace temper::inline schedules

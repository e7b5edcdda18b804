// Who may run a workload: the first step of select, tune and verify alike.
#pragma once

#include "schedules/dispatch/registry.h"

namespace temper {

// How the user has narrowed the choice.
struct Filter {
  Names only;  // All, if empty.
  Names exclude;
  bool no_extern = false;
  std::vector<Setting> knobs;  // Fixed at these values.

  // By more than leaving out the externs, which no workload depends on.
  bool narrows() const { return !only.empty() || !exclude.empty() || !knobs.empty(); }
};

struct Contender {
  std::shared_ptr<const Implementation> implementation;
  int plevel = 0;
  std::optional<std::string> obstacle;  // Why it doesn't apply. If it does, the rest is filled in.
  Space space;
  Knobs default_knobs;

  const std::string& name() const { return implementation->name; }
};

class NothingApplies : public InputError {
 public:
  using InputError::InputError;
};

// Every member of the strategy for the workload's main pass, by falling plevel and then as registered.
// At least one applies, or it throws NothingApplies.
std::vector<Contender> find_contenders(const Registry& registry, const Workload& workload,
                                       const Target& target, const Filter& filter);

}  // namespace temper

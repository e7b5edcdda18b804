#include "schedules/dispatch/table/staleness.h"

#include <algorithm>

namespace temper::inline schedules {
namespace {

// Enough of a target to find its strategies.
std::optional<Target> outline_target(const std::string& kind) {
  static const std::vector<TargetKind> kinds = target_kinds();
  const auto found = std::ranges::find(kinds, kind, &TargetKind::name);
  if (found == kinds.end()) return std::nullopt;
  return Target{.kind = kind, .device = found->device, .keys = found->keys};
}

void compare_versions(const Ranking& ranking, const BoundStrategy& bound_strategy, Names& reasons) {
  for (const Timed* timed : {&ranking.winner, &ranking.baseline, ranking.own ? &*ranking.own : nullptr}) {
    const Implementation* now =
        timed != nullptr ? bound_strategy.implementation(timed->candidate.impl) : nullptr;
    if (now == nullptr || now->version == timed->version) continue;
    std::string reason =
        fmt::format("{} changed from version {} to {}", now->name, timed->version, now->version);
    if (std::ranges::count(reasons, reason) == 0) reasons.push_back(std::move(reason));
  }
}

void compare_winner(const TableEntry& entry, const BoundStrategy& bound_strategy, Staleness& staleness) {
  const Alternative alternative = *bound_strategy.alternative(entry.ranking.winner.candidate.impl);
  if (alternative.obstacle) {
    staleness.reasons.push_back(
        fmt::format("{} no longer applies: {}", alternative.name(), *alternative.obstacle));
    return;
  }
  Knobs knobs = bound_strategy.default_knobs(*alternative.implementation);
  knobs.set_all(entry.ranking.winner.candidate.knobs);
  if (const auto violation = alternative.space.violation(knobs))
    staleness.reasons.push_back("its knobs are no longer valid: " + *violation);
  const auto& library = alternative.implementation->library;
  staleness.library_changed = library && !entry.library.empty() && library() != entry.library;
  if (staleness.library_changed)
    staleness.reasons.push_back(
        fmt::format("the library changed from {} to {}", quote(entry.library), quote(library())));
}

// Flags may have left out the plevel choice, or fixed its knobs. An entry that says how the plevel choice did
// was timed against it with none fixed.
void compare_default(const TableEntry& entry, const BoundStrategy& bound_strategy, Names& reasons) {
  if (entry.plevel_choice == PlevelChoice::failed) return;
  const Candidate& baseline = entry.ranking.baseline.candidate;
  const Implementation* leader = bound_strategy.leader();
  if (const Implementation* rival = bound_strategy.ahead_of(baseline.impl, false)) {
    reasons.push_back(fmt::format("it was never timed against the plevel choice, {}", rival->name));
  } else if (entry.plevel_choice == PlevelChoice::unknown && leader != nullptr &&
             leader->name == baseline.impl) {
    const Knobs defaults = bound_strategy.default_knobs(*leader);
    Knobs timed = defaults;
    timed.set_all(baseline.knobs);
    if (timed != defaults) reasons.emplace_back("it was never timed against the default knobs");
  }
}

}  // namespace

Staleness staleness_of(const TableEntry& entry, const Registry& registry,
                       const std::optional<Present>& present) {
  const std::optional<Target> target =
      present ? present->target : outline_target(entry.conditions.device.kind);
  if (!entry.parsed || !target) return {.is_foreign = true};
  const Filter no_filter;
  const BoundStrategy bound_strategy(registry, *entry.parsed, *target, no_filter);
  const std::string& winner = entry.ranking.winner.candidate.impl;
  if (bound_strategy.implementation(winner) == nullptr) return {.is_foreign = true};

  Staleness staleness;
  compare_versions(entry.ranking, bound_strategy, staleness.reasons);
  if (!present) return staleness;
  if (entry.toolchain != present->toolchain) {
    staleness.reasons.push_back(fmt::format("the {} changed from {} to {}",
                                            target->gpu ? "compiler or driver" : "compiler",
                                            quote(entry.toolchain), quote(present->toolchain)));
  }
  compare_winner(entry, bound_strategy, staleness);
  compare_default(entry, bound_strategy, staleness.reasons);
  return staleness;
}

std::string library_of(const Registry& registry, const Workload& workload, const Target& target,
                       const std::string& impl) {
  const Filter no_filter;
  const BoundStrategy bound_strategy(registry, workload, target, no_filter);
  const Implementation* implementation = bound_strategy.implementation(impl);
  return implementation != nullptr && implementation->library ? implementation->library() : "";
}

}  // namespace temper::inline schedules

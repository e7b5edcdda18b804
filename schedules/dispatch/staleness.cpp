#include "schedules/dispatch/staleness.h"

#include <algorithm>

namespace temper {
namespace {

// Enough of a target to find its strategies.
std::optional<Target> outline_target(const std::string& kind) {
  static const std::vector<TargetKind> kinds = target_kinds();
  const auto found = std::ranges::find(kinds, kind, &TargetKind::name);
  if (found == kinds.end()) return std::nullopt;
  return Target{.kind = kind, .device = found->device, .keys = found->keys};
}

void compare_versions(const Ranking& ranking, const Roster& roster, Names& reasons) {
  for (const Timed* timed : {&ranking.winner, &ranking.baseline, ranking.own ? &*ranking.own : nullptr}) {
    const Implementation* now = timed != nullptr ? roster.implementation(timed->candidate.impl) : nullptr;
    if (now == nullptr || now->version == timed->version) continue;
    std::string reason =
        fmt::format("{} changed from version {} to {}", now->name, timed->version, now->version);
    if (std::ranges::count(reasons, reason) == 0) reasons.push_back(std::move(reason));
  }
}

void compare_winner(const TableEntry& entry, const Roster& roster, Staleness& staleness) {
  const Contender contender = *roster.contender(entry.ranking.winner.candidate.impl);
  if (contender.obstacle) {
    staleness.reasons.push_back(
        fmt::format("{} no longer applies: {}", contender.name(), *contender.obstacle));
    return;
  }
  Knobs knobs = roster.default_knobs(*contender.implementation);
  knobs.set_all(entry.ranking.winner.candidate.knobs);
  if (const auto violation = contender.space.violation(knobs))
    staleness.reasons.push_back("its knobs are no longer valid: " + *violation);
  const auto& library = contender.implementation->library;
  staleness.library_changed = library && !entry.library.empty() && library() != entry.library;
  if (staleness.library_changed)
    staleness.reasons.push_back(
        fmt::format("the library changed from {} to {}", quote(entry.library), quote(library())));
}

// Flags may have left out the plevel choice, or fixed its knobs. An entry that says how the plevel choice did
// was timed against it with none fixed.
void compare_default(const TableEntry& entry, const Roster& roster, Names& reasons) {
  if (entry.plevel_choice == PlevelChoice::failed) return;
  const Candidate& baseline = entry.ranking.baseline.candidate;
  const Implementation* leader = roster.leader();
  if (const Implementation* rival = roster.ahead_of(baseline.impl, false)) {
    reasons.push_back(fmt::format("it was never timed against the plevel choice, {}", rival->name));
  } else if (entry.plevel_choice == PlevelChoice::unknown && leader != nullptr &&
             leader->name == baseline.impl) {
    const Knobs defaults = roster.default_knobs(*leader);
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
  const Roster roster(registry, *entry.parsed, *target, no_filter);
  const std::string& winner = entry.ranking.winner.candidate.impl;
  if (roster.implementation(winner) == nullptr) return {.is_foreign = true};

  Staleness staleness;
  compare_versions(entry.ranking, roster, staleness.reasons);
  if (!present) return staleness;
  if (entry.toolchain != present->toolchain) {
    staleness.reasons.push_back(fmt::format("the {} changed from {} to {}",
                                            target->gpu ? "compiler or driver" : "compiler",
                                            quote(entry.toolchain), quote(present->toolchain)));
  }
  compare_winner(entry, roster, staleness);
  compare_default(entry, roster, staleness.reasons);
  return staleness;
}

std::string library_of(const Registry& registry, const Workload& workload, const Target& target,
                       const std::string& impl) {
  const Filter no_filter;
  const Roster roster(registry, workload, target, no_filter);
  const Implementation* implementation = roster.implementation(impl);
  return implementation != nullptr && implementation->library ? implementation->library() : "";
}

}  // namespace temper

#include "schedules/dispatch/select.h"

#include <algorithm>

namespace temper::inline schedules {
namespace {

// Fits knobs that were tuned with another number of threads to the number that there is now.
std::optional<std::string> fit_threads(Knobs& knobs, const Alternative& alternative, int tuned_with,
                                       int threads) {
  const Knob* knob = alternative.space.find(threads_knob);
  if (knob == nullptr) {
    if (tuned_with >= threads) return std::nullopt;
    return fmt::format("it has no thread knob, and was not measured against {} threads", threads);
  }
  const auto* used = std::get_if<int64_t>(&knobs.at(threads_knob));
  if (used == nullptr || *used < 1) return std::nullopt;  // Not valid, which the caller reports.
  if (tuned_with < threads && *used == tuned_with) {
    // It took every thread that it was offered, so it says nothing against using more.
    for (const Knob& other : alternative.space.knobs) {
      if (other.shares_work) knobs.set(other.name, alternative.default_knobs.at(other.name));
    }
  } else {
    knobs.set(threads_knob, value_at_most(*knob, *used));
  }
  return std::nullopt;
}

// A default is worked out for its own shape, and the tuned knobs say only where that rule went wrong. So a
// shape takes the departures from a neighbour's defaults, and keeps its own defaults for the rest.
Knobs departures(const Knobs& tuned, const Knobs& defaults) {
  Knobs changed;
  for (const auto& [name, value] : tuned) {
    if (!defaults.has(name) || defaults.at(name) != value) changed.set(name, value);
  }
  return changed;
}

class Selector {
 public:
  Selector(const Registry& registry, const Workload& workload, const Target& target, const Filter& filter,
           const Conditions& conditions)
      : registry_(registry),
        target_(target),
        filter_(filter),
        conditions_(conditions),
        bound_strategy_(registry, workload, target, filter) {}

  Selection choose(const Table& table, const std::string& key) && {
    if (!filter_.knobs.empty() || !(take_entry(table, key) || borrow_entry(table, key))) take_default();
    return std::move(selection_);
  }

 private:
  bool take_entry(const Table& table, const std::string& key) {
    for (const TableEntry* entry : table.matches(conditions_, key)) {
      if (take(*entry, nullptr)) return true;
    }
    Conditions other = conditions_;
    other.cache = name_of(conditions_.cache == name_of(Cache::warm) ? Cache::cold : Cache::warm);
    if (!table.matches(other, key).empty())
      selection_.passed_over.push_back(fmt::format("entry for --cache {}", other.cache));
    return false;
  }

  bool borrow_entry(const Table& table, const std::string& key) {
    return table.offer_neighbours(conditions_, key, [&](const TableEntry& entry) {
      if (!entry.parsed) return false;
      const BoundStrategy there(registry_, *entry.parsed, target_, filter_);
      if (there.leader() == bound_strategy_.leader()) return take(entry, &there);
      selection_.not_borrowed.push_back(
          fmt::format("entry for {}: it is in another specialization", entry.workload));
      return false;
    });
  }

  // `there` is given for the entry of another shape.
  bool take(const TableEntry& entry, const BoundStrategy* there) {
    for (const Ranking* ranking : {&entry.ranking, entry.narrowed ? &*entry.narrowed : nullptr}) {
      if (ranking == nullptr) continue;
      for (const Timed* option : {&ranking->winner, ranking->own ? &*ranking->own : nullptr}) {
        if (option != nullptr && take_candidate(entry, *ranking, option->candidate, there)) return true;
      }
    }
    return false;
  }

  bool take_candidate(const TableEntry& entry, const Ranking& ranking, const Candidate& tuned,
                      const BoundStrategy* there) {
    // An entry that does not say how the plevel choice did has no record of what its own kernel had to beat
    // either.
    const bool is_unjudged = there == nullptr && filter_.no_extern &&
                             entry.plevel_choice == PlevelChoice::unknown && ranking.own &&
                             &tuned == &ranking.own->candidate;
    std::optional<std::string> problem = is_unjudged ? std::nullopt : why_unproven(entry, ranking, there);
    if (!problem) problem = adapt(entry, ranking.baseline.candidate, tuned, there);
    if (!problem) {
      selection_.entry = &entry;
      selection_.ranking = &ranking;
      selection_.is_borrowed = there != nullptr;
      selection_.is_from_another_model = entry.conditions.device.model != conditions_.device.model;
    } else if (there != nullptr) {
      selection_.not_borrowed.push_back(
          fmt::format("{} (for {}): {}", quote(tuned.impl), entry.workload, *problem));
    } else {
      selection_.passed_over.push_back(fmt::format("{} ({}): {}", quote(tuned.impl),
                                                   describe_match(entry.conditions, conditions_), *problem));
    }
    return !problem;
  }

  // A winner is known to beat only its ranking's default. If flags had left out what would run here with no
  // table, it may be far slower than that.
  std::optional<std::string> why_unproven(const TableEntry& entry, const Ranking& ranking,
                                          const BoundStrategy* there) const {
    if (entry.plevel_choice == PlevelChoice::failed && &ranking == &entry.ranking) return std::nullopt;
    const Candidate& baseline = ranking.baseline.candidate;
    // A plugin that was not loaded when a shape was tuned leaves that shape's own entry standing.
    if (const Implementation* rival = bound_strategy_.ahead_of(baseline.impl, there != nullptr))
      return "it was never timed against the plevel choice, " + rival->name;
    if (there != nullptr && entry.plevel_choice == PlevelChoice::unknown && had_knobs_fixed(entry, baseline))
      return "it was never timed against the default knobs";
    return std::nullopt;
  }

  // Another model's defaults can't be worked out here, since they follow from its caches or its size.
  bool had_knobs_fixed(const TableEntry& entry, const Candidate& baseline) const {
    if (entry.conditions.device.model != conditions_.device.model || entry.conditions.threads > max_threads)
      return false;
    Target tuned_for = target_;
    if (!target_.gpu) tuned_for.threads = entry.conditions.threads;
    const BoundStrategy bound_strategy(registry_, *entry.parsed, tuned_for, filter_);
    const std::optional<Alternative> alternative = bound_strategy.alternative(baseline.impl);
    return alternative && !alternative->obstacle &&
           !departures(baseline.knobs, bound_strategy.default_knobs(*alternative->implementation)).empty();
  }

  // Chooses the candidate, completed for this workload and target, or says why it can't run here.
  std::optional<std::string> adapt(const TableEntry& entry, const Candidate& baseline, const Candidate& tuned,
                                   const BoundStrategy* there) {
    std::optional<Alternative> alternative = bound_strategy_.alternative(tuned.impl);
    if (!alternative) {
      selection_.unknown.push_back(tuned.impl);
      return "this build has no such implementation";
    }
    if (alternative->obstacle) return alternative->obstacle;

    const Implementation& implementation = *alternative->implementation;
    // Defaults that come from a cost model take too long to find here.
    Knobs knobs = there == nullptr || alternative->space.cost ? tuned.knobs
                  : baseline.impl == tuned.impl
                      ? departures(tuned.knobs, baseline.knobs)
                      : departures(tuned.knobs, there->default_knobs(implementation));
    // A knob that was added since the entry was written takes its default too.
    if (entry.conditions.threads < conditions_.threads ||
        !std::ranges::all_of(
            alternative->space.knobs, [&](const Knob& knob) { return knobs.has(knob.name); })) {
      alternative->default_knobs = bound_strategy_.default_knobs(implementation);
      for (const auto& [name, value] : alternative->default_knobs) {
        if (!knobs.has(name)) knobs.set(name, value);
      }
    }
    if (auto problem = fit_threads(knobs, *alternative, entry.conditions.threads, conditions_.threads))
      return problem;
    if (auto problem = alternative->space.violation(knobs)) return problem;
    selection_.chosen = {tuned.impl, std::move(knobs)};
    return std::nullopt;
  }

  void take_default() {
    if (const Implementation* leader = bound_strategy_.leader(); leader != nullptr && filter_.knobs.empty()) {
      selection_.chosen = {leader->name, bound_strategy_.default_knobs(*leader)};
      return;
    }
    const std::vector<Alternative> alternatives = bound_strategy_.all();
    const auto first = std::ranges::find_if(alternatives, [](const Alternative& c) { return !c.obstacle; });
    selection_.chosen = {first->name(), first->default_knobs};
  }

  const Registry& registry_;
  const Target& target_;
  const Filter& filter_;
  const Conditions& conditions_;
  BoundStrategy bound_strategy_;
  Selection selection_;
};

}  // namespace

const Timed& Selection::timed() const {
  return ranking->own && ranking->winner.candidate.impl != chosen.impl ? *ranking->own : ranking->winner;
}

std::string describe_match(const Conditions& tuned, const Conditions& here) {
  const std::string threads =
      tuned.threads == here.threads ? "same threads" : "tuned with " + counted(tuned.threads, "thread");
  if (tuned.device.model == here.device.model) return "same model, " + threads;
  return fmt::format("same instruction set, tuned on {}, {}", tuned.device.model, threads);
}

Selection select(const Registry& registry, const Workload& workload, const Target& target,
                 const Filter& filter, const Table& table, const Conditions& conditions) {
  return Selector(registry, workload, target, filter, conditions).choose(table, workload.key());
}

Candidate untuned_choice(const Registry& registry, const Workload& workload, const Target& target) {
  return select(registry, workload, target, {.no_extern = true}, {}, {}).chosen;
}

}  // namespace temper::inline schedules

#include "schedules/dispatch/select.h"

#include <algorithm>

namespace temper {
namespace {

// Fits knobs that were tuned with another number of threads to the number that there is now.
std::optional<std::string> fit_threads(Knobs& knobs, const Contender& contender, int tuned_with,
                                       int threads) {
  const Knob* knob = contender.space.find(threads_knob);
  if (knob == nullptr) {
    if (tuned_with >= threads) return std::nullopt;
    return fmt::format("it has no thread knob, and was not measured against {} threads", threads);
  }
  const auto* used = std::get_if<int64_t>(&knobs.at(threads_knob));
  if (used == nullptr || *used < 1) return std::nullopt;  // Not valid, which the caller reports.
  if (tuned_with < threads && *used == tuned_with) {
    // It took every thread that it was offered, so it says nothing against using more.
    for (const Knob& other : contender.space.knobs) {
      if (other.shares_work) knobs.set(other.name, contender.default_knobs.at(other.name));
    }
  } else {
    knobs.set(threads_knob, value_at_most(*knob, *used));
  }
  return std::nullopt;
}

// Completes `candidate` for this target, or says why it can't run here.
std::optional<std::string> adapt(Candidate& candidate, const std::vector<Contender>& contenders,
                                 int tuned_with, int threads) {
  const auto contender = std::ranges::find(contenders, candidate.impl, &Contender::name);
  if (contender == contenders.end()) return "this build has no such implementation";
  if (contender->obstacle) return contender->obstacle;

  // A knob that was added since the entry was written takes its default.
  Knobs knobs = contender->default_knobs;
  knobs.set_all(candidate.knobs);
  auto problem = fit_threads(knobs, *contender, tuned_with, threads);
  candidate.knobs = knobs;
  return problem ? problem : contender->space.violation(knobs);
}

std::string describe_match(const Conditions& tuned, const Conditions& here) {
  const std::string threads =
      tuned.threads == here.threads ? "same threads" : "tuned with " + counted(tuned.threads, "thread");
  if (tuned.device.model == here.device.model) return "same model, " + threads;
  return fmt::format("same instruction set, tuned on {}, {}", tuned.device.model, threads);
}

}  // namespace

Selection select(const Registry& registry, const Workload& workload, const Target& target,
                 const Filter& filter, const Table& table, const Conditions& conditions) {
  Selection selection{.contenders = find_contenders(registry, workload, target, filter)};

  for (const TableEntry* entry : table.matches(conditions, workload.key())) {
    if (!filter.knobs.empty()) break;
    const std::string match = describe_match(entry->conditions, conditions);
    std::vector<Timed> options{entry->ranking.winner};
    if (entry->ranking.own) options.push_back(*entry->ranking.own);
    for (auto& [option, version, seconds] : options) {
      if (const auto problem =
              adapt(option, selection.contenders, entry->conditions.threads, conditions.threads)) {
        selection.passed_over.push_back(fmt::format("{} ({}): {}", quote(option.impl), match, *problem));
        continue;
      }
      selection.chosen = option;
      selection.entry = entry;
      selection.match = match;
      if (std::ranges::find(selection.contenders, option.impl, &Contender::name)->implementation->version !=
          version) {
        selection.match += fmt::format(", tuned on version {} of it", version);
      }
      return selection;
    }
  }

  Conditions other = conditions;
  other.cache = name_of(conditions.cache == name_of(Cache::warm) ? Cache::cold : Cache::warm);
  if (filter.knobs.empty() && !table.matches(other, workload.key()).empty())
    selection.passed_over.push_back(fmt::format("entry for --cache {}", other.cache));

  const auto first =
      std::ranges::find_if(selection.contenders, [](const Contender& c) { return !c.obstacle; });
  selection.chosen = {first->name(), first->default_knobs};
  return selection;
}

}  // namespace temper

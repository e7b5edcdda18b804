// Best time against trials, and which knobs mattered.
#include <algorithm>

#include "bench/report/sections.h"

namespace temper::bench {
namespace {

// A longer search has only some of its trials drawn, besides each that was the best so far.
constexpr size_t most_drawn_trials = 150;

// [number from 1, seconds], for each trial that beat all those before it.
using Improvements = std::vector<std::pair<size_t, double>>;

Improvements improvements_of(const SearchSummary& search) {
  Improvements found;
  for (size_t i = 0; i < search.seconds.size(); ++i) {
    const std::optional<double> seconds = search.seconds[i];
    if (seconds && (found.empty() || *seconds < found.back().second)) found.emplace_back(i + 1, *seconds);
  }
  return found;
}

Json search_row(const WorkloadEvidence& workload, const Improvements& improvements) {
  const SearchSummary& search = *workload.search;
  const size_t stride = (search.seconds.size() + most_drawn_trials - 1) / most_drawn_trials;
  Json drawn = Json::array();
  for (size_t i = 0; i < search.seconds.size(); i += stride) drawn.push_back(figure(search.seconds[i]));
  Json best = Json::array();
  for (const auto& [number, seconds] : improvements) best.push_back({number, figure(seconds)});
  Json effects = Json::array();
  for (const auto& [impl, own] : search.effects) {
    for (const KnobEffect& effect : own) {
      if (effect.share <= 0) continue;
      effects.push_back({{"impl", impl},
                         {"knob", effect.knob},
                         {"share", figure(effect.share)},
                         {"factor", figure(effect.factor)},
                         {"best", effect.best}});
    }
  }
  Json row = workload.heading();
  row.update({{"trials", search.seconds.size()},
              {"gain", figure(improvements.front().second / improvements.back().second)},
              {"candidate", search.best.text()},
              {"stride", stride},
              {"drawn", std::move(drawn)},
              {"best", std::move(best)},
              {"effects", std::move(effects)}});
  return row;
}

// The geometric mean of each search's best so far over its first time. One that has ended keeps its best.
Json overall_progress(const std::vector<Improvements>& searches) {
  std::map<size_t, double> changes{{1, 0}};
  for (const Improvements& search : searches) {
    for (size_t i = 1; i < search.size(); ++i)
      changes[search[i].first] += std::log(search[i].second / search[i - 1].second) / std::ssize(searches);
  }
  Json progress = Json::array();
  double sum = 0;
  for (const auto& [number, change] : changes) progress.push_back({number, figure(std::exp(sum += change))});
  return progress;
}

struct KnobTally {
  int64_t varied = 0;
  double shares = 0;
  GeometricMean factor;  // Where it mattered.
  std::map<std::string, int64_t> best_values;
};

Json knobs_over_workloads(const MachineEvidence& machine) {
  std::map<std::pair<std::string, std::string>, KnobTally> tallies;
  for (const auto& [id, workload] : machine.workloads) {
    if (!workload.search) continue;
    for (const auto& [impl, effects] : workload.search->effects) {
      for (const KnobEffect& effect : effects) {
        KnobTally& tally = tallies[{impl, effect.knob}];
        ++tally.varied;
        if (effect.share <= 0) continue;
        tally.shares += effect.share;
        tally.factor.add(effect.factor);
        ++tally.best_values[effect.best];
      }
    }
  }
  Json rows = Json::array();
  for (const auto& [name, tally] : tallies) {
    const auto usual =
        std::ranges::max_element(tally.best_values, {}, [](const auto& v) { return v.second; });
    rows.push_back({{"impl", name.first},
                    {"knob", name.second},
                    {"share", figure(tally.shares / tally.varied)},
                    {"varied", tally.varied},
                    {"mattered", tally.factor.count()},
                    {"factor", figure(tally.factor.value())},
                    {"best", usual == tally.best_values.end() ? Json() : Json(usual->first)}});
  }
  return rows;
}

}  // namespace

void add_searches(Json& json, const MachineEvidence& machine) {
  Json rows = Json::array();
  std::vector<Improvements> searches;
  size_t trials = 0;
  for (const auto& [id, workload] : machine.workloads) {
    if (!workload.search) continue;
    trials += workload.search->seconds.size();
    Improvements improvements = improvements_of(*workload.search);
    if (improvements.empty()) continue;
    rows.push_back(search_row(workload, improvements));
    searches.push_back(std::move(improvements));
  }
  json["trials"] = trials;
  json["searches"] = std::move(rows);
  json["progress"] = overall_progress(searches);
  json["knobs"] = knobs_over_workloads(machine);
}

}  // namespace temper::bench

// Tuned against default against peers, and where each workload stands under the machine's ceilings.
#include <algorithm>

#include "bench/peers/peers.h"
#include "bench/report/sections.h"
#include "measure/sampling/statistics.h"
#include "measure/timing/ceilings.h"

namespace temper::bench {
namespace {

// The time of what runs a workload now, from the best source that has one.
struct ChoiceTime {
  const char* basis;  // That source: race (bench --peers), tune or bench; or failed.
  std::string candidate;
  std::optional<double> seconds;
  std::optional<double> over_default;
  bool is_raced = false;  // Its ratios to the peers are from paired rounds.
};

// A race gives every ratio from the same rounds, so it counts for as long as its choice is still the choice.
std::optional<ChoiceTime> time_of_choice(const WorkloadEvidence& workload) {
  const tuner::BenchResult* benched =
      workload.latest.run != nullptr ? &workload.latest.results.front() : nullptr;
  const std::optional<Ranking>& ranking = workload.ranking;
  const std::string winner = ranking ? ranking->winner.candidate.text() : "";
  const bool is_tuned =
      ranking && (workload.is_in_table || benched == nullptr || benched->candidate == winner);
  if (!is_tuned && benched == nullptr) return std::nullopt;
  if (benched != nullptr && !benched->failure.empty() && (!is_tuned || benched->candidate == winner))
    return ChoiceTime{"failed", benched->candidate};

  const std::string& choice = is_tuned ? winner : benched->candidate;
  if (const auto& race = workload.latest_race.results; !race.empty() && race.front().candidate == choice)
    return ChoiceTime{"race", choice, median_seconds(race.front()), counter_of(race.front(), over_default),
                      true};
  if (!is_tuned) return ChoiceTime{"bench", choice, median_seconds(*benched)};
  const double seconds = ranking->winner.seconds.estimate;
  return ChoiceTime{"tune", choice, seconds, ranking->baseline.seconds.estimate / seconds};
}

// The row that a counter's ratios are to has a ratio of exactly 1.
const tuner::BenchResult* peer_of(const WorkloadEvidence& workload, const char* counter) {
  const std::vector<tuner::BenchResult>& race = workload.latest_race.results;
  const auto found = std::ranges::find_if(race, [&](const tuner::BenchResult& result) {
    return result.failure.empty() && counter_of(result, counter) == 1;
  });
  return found == race.end() ? nullptr : &*found;
}

std::optional<double> ratio_to_peer(const WorkloadEvidence& workload, const ChoiceTime& timed,
                                    const char* counter) {
  const tuner::BenchResult* peer = peer_of(workload, counter);
  if (peer == nullptr || !timed.seconds) return std::nullopt;
  if (timed.is_raced) return counter_of(workload.latest_race.results.front(), counter);
  return measure::median(peer->seconds) / *timed.seconds;
}

Json peers_of(const WorkloadEvidence& workload) {
  Json peers = Json::array();
  for (const tuner::BenchResult& result : workload.latest_race.results) {
    peers.push_back({{"impl", result.implementation()},
                     {"source", result.source},
                     {"seconds", figure(median_seconds(result))},
                     {"failure", result.failure}});
  }
  return peers;
}

// In FLOP/s: the best rate that any race measured for each arithmetic ceiling.
using Peaks = std::map<std::string, double>;

Peaks peaks_of(const MachineEvidence& machine) {
  Peaks peaks;
  for (const auto& [id, workload] : machine.workloads) {
    for (const tuner::BenchResult& result : workload.latest_race.results) {
      if (!result.failure.empty() || !measure::is_arithmetic_ceiling(result.implementation())) continue;
      double& peak = peaks[result.implementation()];
      peak = std::max(peak, result.cost.flops / measure::median(result.seconds));
    }
  }
  return peaks;
}

// Of the peak for its dtype, or 0 if that is not known.
double share_of_peak(const WorkloadEvidence& workload, double seconds, const Peaks& peaks) {
  std::string name = workload.is_f32 ? measure::fma_ceiling : "";
  for (const tuner::BenchResult& result : workload.latest_race.results) {
    if (measure::is_arithmetic_ceiling(result.implementation())) name = result.implementation();
  }
  const auto peak = peaks.find(name);
  return peak != peaks.end() && peak->second > 0 && workload.cost
             ? workload.cost->flops / seconds / peak->second
             : 0;
}

// The share of its own race's ceiling, which on a GPU is a copy.
std::optional<double> share_of_roofline(const WorkloadEvidence& workload, const ChoiceTime& timed) {
  const std::optional<double> share = ratio_to_peer(workload, timed, of_roofline);
  return share ? share : ratio_to_peer(workload, timed, over_copy);
}

// It is held against the ceilings of its own race, those that `bench` measured, and the peak of any race.
std::string remark_on(const WorkloadEvidence& workload, const ChoiceTime& timed, const Peaks& peaks) {
  if (!timed.seconds) return "";
  double share = std::max(share_of_peak(workload, *timed.seconds, peaks),
                          share_of_roofline(workload, timed).value_or(0));
  for (const StampedResults* group : {&workload.latest, &workload.latest_race}) {
    if (group->run == nullptr) continue;
    const tuner::BenchResult& chosen = group->results.front();
    if (const auto above = counter_of(chosen, above_ceiling); above && chosen.failure.empty())
      share = std::max(share, *above * measure::median(chosen.seconds) / *timed.seconds);
  }
  std::map<std::string, double> counters;
  mark_above_ceiling(counters, share);
  return ceiling_remark(counters);
}

// Memory's rate depends on the size of the tensors, so there is a range of them.
Json measured_ceilings(const MachineEvidence& machine, const Peaks& peaks) {
  std::vector<double> bytes;
  for (const auto& [id, workload] : machine.workloads) {
    for (const tuner::BenchResult& result : workload.latest_race.results) {
      if (!result.failure.empty() || result.cost.bytes <= 0) continue;
      const std::string impl = result.implementation();
      if (impl == memory_ceiling || impl == measure::copy_peer)
        bytes.push_back(result.cost.bytes / measure::median(result.seconds));
    }
  }
  Json ceilings = Json::object();
  if (peaks.contains(measure::fma_ceiling)) ceilings["flops"] = figure(peaks.at(measure::fma_ceiling));
  if (!bytes.empty()) ceilings["bytes"] = {figure(std::ranges::min(bytes)), figure(std::ranges::max(bytes))};
  return ceilings;
}

}  // namespace

void add_speeds(Json& json, const MachineEvidence& machine) {
  Json rows = Json::array();
  std::map<std::string, GeometricMean> means;
  const Peaks peaks = peaks_of(machine);
  for (const auto& [id, workload] : machine.workloads) {
    const std::optional<ChoiceTime> timed = time_of_choice(workload);
    if (!timed) continue;
    Json row = workload.heading();
    row.update({{"count", workload.count()},
                {"basis", timed->basis},
                {"candidate", timed->candidate},
                {"seconds", figure(timed->seconds)},
                {"peers", peers_of(workload)}});
    for (const auto& [name, ratio] : {std::pair(over_default, timed->over_default),
                                      std::pair(over_library, ratio_to_peer(workload, *timed, over_library)),
                                      std::pair(of_roofline, share_of_roofline(workload, *timed))}) {
      row[name] = figure(ratio);
      means[name].add(ratio, static_cast<double>(workload.count()));
    }
    if (const tuner::BenchResult* library = peer_of(workload, over_library))
      row["library"] = library->implementation();
    if (workload.cost && timed->seconds && workload.cost->bytes > 0) {
      const auto [flops, bytes] = *workload.cost;
      row.update({{"intensity", figure(flops / bytes)},
                  {"flops", figure(flops / *timed->seconds)},
                  {"bytes", figure(bytes / *timed->seconds)}});
    }
    if (const std::string remark = remark_on(workload, *timed, peaks); !remark.empty())
      row["remark"] = remark;
    if (workload.search && workload.search->remarks.contains(timed->candidate))
      row["trial_remark"] = workload.search->remarks.at(timed->candidate);
    rows.push_back(std::move(row));
  }
  json["speeds"] = std::move(rows);
  json["means"] = Json::object();
  for (const auto& [name, mean] : means)
    json["means"][name] = {{"value", figure(mean.value())}, {"of", mean.count()}};
  json["ceilings"] = measured_ceilings(machine, peaks);
}

}  // namespace temper::bench

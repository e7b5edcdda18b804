// Tuned against default against peers, and where each workload stands under the machine's ceilings.
#include <algorithm>

#include "bench/peers.h"
#include "bench/report/sections.h"
#include "tuner/measure/ceilings.h"
#include "tuner/measure/statistics.h"

namespace temper {
namespace {

struct Standing {
  const char* basis;
  std::string candidate;
  std::optional<double> seconds;
  std::optional<double> over_default;
  bool is_raced = false;  // Its ratios to the peers are from paired rounds.
};

// A race gives every ratio from the same rounds, so it counts for as long as its choice is still the choice.
std::optional<Standing> standing_of(const WorkloadEvidence& workload) {
  const BenchResult* benched = workload.latest.run != nullptr ? &workload.latest.results.front() : nullptr;
  const std::optional<Ranking>& ranking = workload.ranking;
  const std::string winner = ranking ? ranking->winner.candidate.text() : "";
  const bool is_tuned =
      ranking && (workload.is_in_table || benched == nullptr || benched->candidate == winner);
  if (!is_tuned && benched == nullptr) return std::nullopt;
  if (benched != nullptr && !benched->failure.empty() && (!is_tuned || benched->candidate == winner))
    return Standing{"failed", benched->candidate};

  const std::string& choice = is_tuned ? winner : benched->candidate;
  if (const auto& race = workload.latest_race.results; !race.empty() && race.front().candidate == choice)
    return Standing{"race", choice, median_seconds(race.front()), counter_of(race.front(), over_default),
                    true};
  if (!is_tuned) return Standing{"bench", choice, median_seconds(*benched)};
  const double seconds = ranking->winner.seconds.estimate;
  return Standing{"tune", choice, seconds, ranking->baseline.seconds.estimate / seconds};
}

// The row that a counter's ratios are to has a ratio of exactly 1.
const BenchResult* yardstick_of(const WorkloadEvidence& workload, const char* counter) {
  const std::vector<BenchResult>& race = workload.latest_race.results;
  const auto found = std::ranges::find_if(race, [&](const BenchResult& result) {
    return result.failure.empty() && counter_of(result, counter) == 1;
  });
  return found == race.end() ? nullptr : &*found;
}

std::optional<double> ratio_to_peer(const WorkloadEvidence& workload, const Standing& standing,
                                    const char* counter) {
  const BenchResult* peer = yardstick_of(workload, counter);
  if (peer == nullptr || !standing.seconds) return std::nullopt;
  if (standing.is_raced) return counter_of(workload.latest_race.results.front(), counter);
  return median(peer->seconds) / *standing.seconds;
}

std::string impl_of(const BenchResult& result) {
  return result.candidate.substr(0, result.candidate.find(' '));
}

Json peers_of(const WorkloadEvidence& workload) {
  Json peers = Json::array();
  for (const BenchResult& result : workload.latest_race.results) {
    peers.push_back({{"impl", impl_of(result)},
                     {"source", result.source},
                     {"seconds", figure(median_seconds(result))},
                     {"failure", result.failure}});
  }
  return peers;
}

// The best rate that any race measured for that ceiling, or 0.
double peak_flops(const MachineEvidence& machine, std::string_view name) {
  double peak = 0;
  for (const auto& [id, workload] : machine.workloads) {
    for (const BenchResult& result : workload.latest_race.results) {
      if (result.failure.empty() && impl_of(result) == name)
        peak = std::max(peak, result.cost.flops / median(result.seconds));
    }
  }
  return peak;
}

// By the ceilings of the run that timed it, its own race's, and the best arithmetic one of any race.
std::string remark_on(const WorkloadEvidence& workload, const Standing& standing, double peak) {
  if (!standing.seconds) return "";
  double share = peak > 0 && workload.cost ? workload.cost->flops / *standing.seconds / peak : 0;
  share = std::max(share, ratio_to_peer(workload, standing, of_roofline).value_or(0));
  for (const StampedField* field : {&workload.latest, &workload.latest_race}) {
    if (field->run == nullptr) continue;
    const BenchResult& chosen = field->results.front();
    if (const auto above = counter_of(chosen, above_ceiling); above && chosen.failure.empty())
      share = std::max(share, *above * median(chosen.seconds) / *standing.seconds);
  }
  std::map<std::string, double> counters;
  mark_above_ceiling(counters, share);
  return ceiling_remark(counters);
}

// Memory's rate depends on the size of the tensors, so there is a range of them.
Json measured_ceilings(const MachineEvidence& machine) {
  std::vector<double> bytes;
  for (const auto& [id, workload] : machine.workloads) {
    for (const BenchResult& result : workload.latest_race.results) {
      if (!result.failure.empty() || result.cost.bytes <= 0) continue;
      const std::string impl = impl_of(result);
      if (impl == memory_ceiling || impl == copy_peer)
        bytes.push_back(result.cost.bytes / median(result.seconds));
    }
  }
  Json ceilings = Json::object();
  if (const double flops = peak_flops(machine, fma_ceiling); flops > 0) ceilings["flops"] = figure(flops);
  if (!bytes.empty()) ceilings["bytes"] = {figure(std::ranges::min(bytes)), figure(std::ranges::max(bytes))};
  return ceilings;
}

}  // namespace

void add_speeds(Json& json, const MachineEvidence& machine) {
  Json rows = Json::array();
  std::map<std::string, GeometricMean> means;
  const double fma_peak = peak_flops(machine, fma_ceiling);
  const double bf16_peak = peak_flops(machine, bf16_ceiling);
  for (const auto& [id, workload] : machine.workloads) {
    const std::optional<Standing> standing = standing_of(workload);
    if (!standing) continue;
    Json row = workload.heading();
    row.update({{"count", workload.count()},
                {"basis", standing->basis},
                {"candidate", standing->candidate},
                {"seconds", figure(standing->seconds)},
                {"peers", peers_of(workload)}});
    const std::optional<double> of_ceiling = ratio_to_peer(workload, *standing, of_roofline);
    for (const auto& [name, ratio] :
         {std::pair(over_default, standing->over_default),
          std::pair(over_library, ratio_to_peer(workload, *standing, over_library)),
          std::pair(of_roofline, of_ceiling ? of_ceiling : ratio_to_peer(workload, *standing, over_copy))}) {
      row[name] = figure(ratio);
      means[name].add(ratio, static_cast<double>(workload.count()));
    }
    if (const BenchResult* library = yardstick_of(workload, over_library)) row["library"] = impl_of(*library);
    if (workload.cost && standing->seconds && workload.cost->bytes > 0) {
      const auto [flops, bytes] = *workload.cost;
      row.update({{"intensity", figure(flops / bytes)},
                  {"flops", figure(flops / *standing->seconds)},
                  {"bytes", figure(bytes / *standing->seconds)}});
    }
    const bool has_bf16_ceiling = std::ranges::count(workload.latest_race.results, bf16_ceiling, impl_of) > 0;
    if (std::string remark = remark_on(workload, *standing, has_bf16_ceiling ? bf16_peak : fma_peak);
        !remark.empty())
      row["remark"] = std::move(remark);
    rows.push_back(std::move(row));
  }
  json["speeds"] = std::move(rows);
  json["means"] = Json::object();
  for (const auto& [name, mean] : means)
    json["means"][name] = {{"value", figure(mean.value())}, {"of", mean.count()}};
  json["ceilings"] = measured_ceilings(machine);
}

}  // namespace temper

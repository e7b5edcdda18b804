#include "bench/peers.h"

#include <algorithm>

#include "tuner/measure/op_problem.h"
#include "tuner/measure/statistics.h"

namespace temper {
namespace {

constexpr double most_rounds = 1000;  // Of a repetition.

// Gives a guess at a round's seconds for the slowest that passed.
double check_field(Field& field, Runner& runner) {
  double round_seconds = 2 * slice_seconds;
  for (auto& [row, is_library_default] : field) {
    if (row.candidate.impl == copy_peer) continue;
    const Outcome outcome = runner.measure(*row.problem, row.candidate, {.patience = 3});
    if (!outcome.ok()) row.failure = outcome.text();
    round_seconds = std::max(round_seconds, 2 * outcome.seconds);
  }
  return round_seconds;
}

void add_ratios(std::span<Peer* const> peers, const std::vector<std::vector<double>>& seconds) {
  std::optional<size_t> library;
  for (size_t i = 0; i < peers.size(); ++i) {
    if (peers[i]->is_library_default && (!library || median(seconds[i]) < median(seconds[*library])))
      library = i;
  }
  for (size_t i = 0; i < peers.size(); ++i) {
    std::map<std::string, double>& counters = peers[i]->row.counters;
    if (library) counters[over_library] = median(ratios(seconds[*library], seconds[i]));
    if (peers.back()->row.candidate.impl == copy_peer)
      counters[over_copy] = median(ratios(seconds.back(), seconds[i]));
  }
}

void race_checked(Field& field, Runner& runner, const BenchOptions& options) {
  const double wanted_rounds = std::ceil(options.min_seconds / check_field(field, runner));
  std::vector<Peer*> peers;
  std::vector<Candidate> candidates;
  for (Peer& peer : field) {
    if (peer.row.failure.empty()) candidates.push_back(peers.emplace_back(&peer)->row.candidate);
  }
  std::vector<std::vector<double>> seconds(peers.size());
  for (int repetition = 0; repetition < options.repetitions && !peers.empty(); ++repetition) {
    const Race race =
        runner.race(*field.front().row.problem, candidates,
                    {.rounds = static_cast<int>(std::min(wanted_rounds, most_rounds)), .fresh = true});
    if (!race.outcome.ok()) throw SetUpFailed("the race failed: " + race.outcome.text());
    for (size_t i = 0; i < peers.size(); ++i) {
      peers[i]->row.seconds.push_back(median(race.seconds[i]));
      seconds[i].insert(seconds[i].end(), race.seconds[i].begin(), race.seconds[i].end());
    }
  }
  add_ratios(peers, seconds);
}

}  // namespace

Field field_of(const BenchRow& chosen, const Selection& selection, const Target& target) {
  Field field;
  const auto add = [&](const Candidate& candidate, const std::string& source) {
    const auto same =
        std::ranges::find(field, candidate, [](const Peer& peer) { return peer.row.candidate; });
    if (same != field.end()) return &*same;
    const bool is_second = std::ranges::any_of(
        field, [&](const Peer& peer) { return peer.row.candidate.impl == candidate.impl; });
    const std::string label =
        fmt::format("{}/{}{}", chosen.label, candidate.impl, is_second ? "/default" : "");
    return &field.emplace_back(Peer{{label, chosen.problem, candidate, source}});
  };
  add(chosen.candidate, chosen.source);
  const std::optional<Timed> own = selection.entry != nullptr ? selection.entry->ranking.own : std::nullopt;
  for (const Contender& contender : selection.contenders) {
    if (contender.obstacle) continue;
    const bool is_chosen = contender.name() == chosen.candidate.impl;
    if (contender.implementation->is_extern) {
      add({contender.name(), contender.default_knobs}, "default")->is_library_default = true;
    } else if (!is_chosen && own && own->candidate.impl == contender.name() &&
               !contender.space.violation(own->candidate.knobs)) {
      add(own->candidate, "table's own");
    } else if (!is_chosen) {
      add({contender.name(), contender.default_knobs}, "default");
    }
  }
  if (target.gpu) add({copy_peer}, "driver");
  return field;
}

void race_field(Field& field, Runner& runner, const BenchOptions& options) {
  try {
    race_checked(field, runner, options);
  } catch (const SetUpFailed& error) {
    for (Peer& peer : field) {
      if (peer.row.failure.empty()) peer.row.failure = error.what();
    }
  }
}

}  // namespace temper

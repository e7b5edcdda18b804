#include "bench/peers/peers.h"

#include <algorithm>

#include "measure/sampling/statistics.h"
#include "measure/timing/ceilings.h"

namespace temper::bench {
namespace {

constexpr double most_rounds = 1000;  // Of a repetition.
constexpr int least_heat_rounds = 3;

// An entry that is this much slower than the best of its role is timed only in the heat, to save time.
constexpr double out_of_reach = 2;

// A kernel may move its bytes this much faster than the best plain loop does. Beyond that, it moves fewer.
constexpr double most_lead_over_a_sweep = 1.25;

// Seconds, for each repetition and each of its rounds.
using Timings = std::vector<std::vector<double>>;

struct Lane {
  PeerRow* entry;
  Candidate candidate;
  Timings timings;

  std::vector<double> medians() const {
    std::vector<double> result;
    for (const std::vector<double>& rounds : timings) result.push_back(measure::median(rounds));
    return result;
  }
  double seconds() const { return measure::median(medians()); }
};

using Lanes = std::vector<Lane>;

// A lane for each shot that is right. An entry fails if it has none.
Lanes check_field(PeerRows& field, measure::Runner& runner) {
  Lanes lanes;
  for (PeerRow& entry : field) {
    std::vector<Knobs> shots{entry.row.candidate.knobs};
    shots.insert(shots.end(), entry.shots.begin(), entry.shots.end());
    const size_t before = lanes.size();
    for (const Knobs& knobs : shots) {
      const Candidate candidate{entry.row.candidate.impl, knobs};
      const measure::Outcome outcome =
          entry.role == Role::ceiling ? measure::Outcome{}
                                      : runner.measure(*entry.row.problem, candidate, measure::check_only);
      if (outcome.ok()) lanes.push_back({&entry, candidate});
      if (!outcome.ok() && entry.row.failure.empty()) entry.row.failure = outcome.text();
    }
    if (lanes.size() > before) entry.row.failure.clear();
  }
  return lanes;
}

std::vector<std::vector<double>> race_lanes(const Lanes& lanes, measure::Runner& runner,
                                            const measure::RaceOptions& options) {
  std::vector<Candidate> candidates;
  for (const Lane& lane : lanes) candidates.push_back(lane.candidate);
  measure::Race race = runner.race(*lanes.front().entry->row.problem, candidates, options);
  if (!race.outcome.ok()) throw measure::SetUpFailed("the race failed: " + race.outcome.text());
  return std::move(race.seconds);
}

// Null if none is.
const Lane* fastest(const Lanes& lanes, FunctionRef<bool(const Lane&)> is_wanted) {
  const Lane* best = nullptr;
  for (const Lane& lane : lanes) {
    if (is_wanted(lane) && (best == nullptr || lane.seconds() < best->seconds())) best = &lane;
  }
  return best;
}

// Every shot, in a few rounds that each stand for a repetition. It leaves each entry's fastest.
Lanes run_heat(Lanes lanes, measure::Runner& runner, int repetitions) {
  const auto seconds = race_lanes(lanes, runner, {.rounds = std::max(repetitions, least_heat_rounds)});
  for (size_t i = 0; i < lanes.size(); ++i) {
    for (const double round : seconds[i]) lanes[i].timings.push_back({round});
  }
  Lanes best;
  for (const Lane& lane : lanes) {
    if (&lane == fastest(lanes, [&](const Lane& other) { return other.entry == lane.entry; }))
      best.push_back(lane);
  }
  for (Lane& lane : best) lane.timings.resize(repetitions);
  return best;
}

// The other's time over this one's, for each repetition.
std::vector<double> paired(const Lane& other, const Lane& lane) {
  std::vector<double> result(lane.timings.size());
  for (size_t i = 0; i < result.size(); ++i)
    result[i] = measure::median(measure::ratios(other.timings[i], lane.timings[i]));
  return result;
}

// Of the memory ceiling and the rows that passed their check, the one that shows the most bandwidth.
const Lane* widest_stream(const Lanes& lanes, const Lane& sweep) {
  const Lane* widest = &sweep;
  double most = 1;
  for (const Lane& lane : lanes) {
    if (lane.entry->role != Role::own && lane.entry->role != Role::library) continue;
    if (const double lead = measure::median(paired(sweep, lane));
        lead > most && lead <= most_lead_over_a_sweep) {
      widest = &lane;
      most = lead;
    }
  }
  return widest;
}

void fill_rows(const Lanes& lanes) {
  const auto with_role = [&](Role role) {
    return fastest(lanes, [&](const Lane& lane) { return lane.entry->role == role; });
  };
  const auto named = [&](std::string_view name) {
    return fastest(lanes, [&](const Lane& lane) { return lane.candidate.impl == name; });
  };
  const Lane* const library = with_role(Role::library);
  const Lane* const fma =
      fastest(lanes, [](const Lane& lane) { return measure::is_arithmetic_ceiling(lane.candidate.impl); });
  const Lane* const memory = named(memory_ceiling);
  const Lane* roofline = nullptr;
  if (memory != nullptr) {
    const bool is_held_by_arithmetic =
        fma != nullptr && fma->entry->is_bound && fma->seconds() > memory->seconds();
    roofline = is_held_by_arithmetic ? fma : widest_stream(lanes, *memory);
  }
  const std::map<std::string, const Lane*> others{
      {over_library, library},
      {over_baseline, with_role(Role::baseline)},
      {over_default, fastest(lanes, [](const Lane& lane) { return lane.entry->is_default; })},
      {over_copy, named(measure::copy_peer)},
      {of_fma_peak, fma},
      {of_roofline, roofline}};
  for (const Lane& lane : lanes) {
    BenchRow& row = lane.entry->row;
    row.candidate = lane.candidate;
    row.seconds = lane.medians();
    for (const auto& [name, other] : others) {
      if (other != nullptr) row.counters[name] = measure::median(paired(*other, lane));
    }
    if (lane.entry->role != Role::ceiling)
      mark_above_ceiling(row.counters,
                         memory != nullptr && &lane == roofline ? measure::median(paired(*memory, lane)) : 0);
    if (library == nullptr) continue;
    const Interval interval = measure::geometric_interval(paired(*library, lane));
    row.counters[over_library_low] = interval.low;
    row.counters[over_library_high] = interval.high;
  }
}

void race_checked(PeerRows& field, measure::Runner& runner, const BenchOptions& options) {
  const Lanes checked = check_field(field, runner);
  if (checked.empty()) return;
  const Lanes heat = run_heat(checked, runner, options.repetitions);
  fill_rows(heat);

  Lanes finals;
  double round_seconds = 2 * measure::slice_seconds;
  for (const Lane& lane : heat) {
    const PeerRow& entry = *lane.entry;
    const Lane* best = fastest(heat, [&](const Lane& other) { return other.entry->role == entry.role; });
    if (&entry != &field.front() && !entry.is_default && entry.role != Role::ceiling &&
        lane.seconds() > out_of_reach * best->seconds()) {
      continue;
    }
    finals.push_back({lane.entry, lane.candidate});
    round_seconds = std::max(round_seconds, 2 * lane.seconds());
  }
  const auto rounds = static_cast<int>(std::min(std::ceil(options.min_seconds / round_seconds), most_rounds));
  for (int repetition = 0; repetition < options.repetitions; ++repetition) {
    const auto seconds = race_lanes(finals, runner, {.rounds = rounds, .fresh = true});
    for (size_t i = 0; i < finals.size(); ++i) finals[i].timings.push_back(seconds[i]);
  }
  fill_rows(finals);
}

}  // namespace

void mark_above_ceiling(std::map<std::string, double>& counters, double share) {
  for (const char* name : {of_roofline, of_fma_peak}) {
    if (counters.contains(name)) share = std::max(share, counters.at(name));
  }
  counters.erase(above_ceiling);
  if (std::round(100 * share) > 100) counters[above_ceiling] = share;
}

std::string ceiling_remark(const std::map<std::string, double>& counters) {
  if (!counters.contains(above_ceiling)) return "";
  return fmt::format("{:.0f}% above the machine's measured ceiling", 100 * (counters.at(above_ceiling) - 1));
}

void race_peer_rows(PeerRows& field, measure::Runner& runner, const BenchOptions& options) {
  try {
    race_checked(field, runner, options);
  } catch (const measure::SetUpFailed& error) {
    for (PeerRow& entry : field) {
      if (entry.row.failure.empty()) entry.row.failure = error.what();
    }
  }
}

}  // namespace temper::bench

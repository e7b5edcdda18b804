#include "bench/peers/peers.h"

#include <algorithm>

#include "measure/timing/ceilings.h"

namespace temper::bench {
namespace {

constexpr double most_rounds = 1000;  // Of a repetition.
constexpr int least_screening_rounds = 3;

// A row that is this much slower than the best of its role keeps its times from the screening, to save time.
constexpr double out_of_reach = 2;

// A kernel may move its bytes this much faster than the best plain loop does. Beyond that, it moves fewer.
constexpr double most_lead_over_a_sweep = 1.25;

// A peer may be held to bounds of its own, which are then worked out during its first check.
constexpr double patience_for_a_peer = 4;

// A row with one of its knob settings, as one side of a race.
struct PeerSide {
  PeerRow* peer;
  Candidate candidate;
  size_t index;        // In the race's timings.
  double seconds = 0;  // Its median there.
};

using PeerSides = std::vector<PeerSide>;

// A side for each setting that gives right results. A row fails if it has none.
PeerSides check_settings(PeerRows& peers, measure::Runner& runner) {
  std::map<std::string, measure::Outcome> outcomes;
  const auto check = [&](const PeerRow& peer, const Knobs& knobs) {
    const Candidate checked{peer.checked_as.empty() ? peer.row.candidate.impl : peer.checked_as, knobs};
    const auto [found, is_new] = outcomes.try_emplace(checked.text());
    measure::MeasureOptions options = measure::check_only;
    if (is_peer_name(checked.impl)) options.patience *= patience_for_a_peer;
    if (is_new && peer.role != Role::ceiling)
      found->second = runner.measure(*peer.row.problem, checked, options);
    return found->second;
  };
  PeerSides sides;
  for (PeerRow& peer : peers) {
    std::vector<Knobs> settings{peer.row.candidate.knobs};
    settings.insert(settings.end(), peer.other_settings.begin(), peer.other_settings.end());
    const size_t before = sides.size();
    for (const Knobs& knobs : settings) {
      const Candidate candidate{peer.row.candidate.impl, knobs};
      const measure::Outcome outcome = check(peer, knobs);
      if (outcome.ok()) sides.push_back({&peer, candidate, sides.size()});
      if (!outcome.ok() && peer.row.failure.empty()) peer.row.failure = outcome.text();
    }
    if (sides.size() > before) peer.row.failure.clear();
  }
  return sides;
}

measure::Timings race_sides(const PeerSides& sides, measure::Runner& runner,
                            const measure::RaceOptions& options) {
  std::vector<Candidate> candidates(sides.size());
  std::ranges::transform(sides, candidates.begin(), &PeerSide::candidate);
  measure::Race race = runner.race(*sides.front().peer->row.problem, candidates, options);
  if (!race.outcome.ok()) throw measure::SetUpFailed("the race failed: " + race.outcome.text());
  return std::move(race.seconds);
}

// Null if none is wanted.
const PeerSide* fastest(const PeerSides& sides, FunctionRef<bool(const PeerSide&)> is_wanted) {
  const PeerSide* best = nullptr;
  for (const PeerSide& side : sides) {
    if (is_wanted(side) && (best == nullptr || side.seconds < best->seconds)) best = &side;
  }
  return best;
}

// Lets each of the first rounds stand for a repetition.
measure::Samples rounds_as_samples(const measure::Timings& timings, size_t count) {
  measure::Samples samples{std::vector(count, measure::Timings(timings.size()))};
  for (size_t round = 0; round < count; ++round) {
    for (size_t side = 0; side < timings.size(); ++side)
      samples.timings[round][side] = {timings[side][round]};
  }
  return samples;
}

// How many times as fast as `other` it is.
double speed_over(const PeerSide& side, const PeerSide& other, const measure::Samples& samples) {
  return measure::median(samples.ratios(other.index, side.index));
}

// Of the memory ceiling and the rows that passed their check, the one that shows the most bandwidth.
const PeerSide* widest_stream(const PeerSides& sides, const PeerSide& sweep,
                              const measure::Samples& samples) {
  const PeerSide* widest = &sweep;
  double most = 1;
  for (const PeerSide& side : sides) {
    if (side.peer->role != Role::own && side.peer->role != Role::library) continue;
    if (const double lead = speed_over(side, sweep, samples); lead > most && lead <= most_lead_over_a_sweep) {
      widest = &side;
      most = lead;
    }
  }
  return widest;
}

void fill_rows(PeerSides& sides, const measure::Samples& samples) {
  for (PeerSide& side : sides) side.seconds = measure::median(samples.seconds(side.index));
  const auto with_role = [&](Role role) {
    return fastest(sides, [&](const PeerSide& side) { return side.peer->role == role; });
  };
  const auto named = [&](std::string_view name) {
    return fastest(sides, [&](const PeerSide& side) { return side.candidate.impl == name; });
  };
  const PeerSide* const library = with_role(Role::library);
  const PeerSide* const fma = fastest(
      sides, [](const PeerSide& side) { return measure::is_arithmetic_ceiling(side.candidate.impl); });
  const PeerSide* const memory = named(memory_ceiling);
  const PeerSide* roofline = nullptr;
  if (memory != nullptr) {
    const bool is_held_by_arithmetic =
        fma != nullptr && fma->peer->is_bound && fma->seconds > memory->seconds;
    roofline = is_held_by_arithmetic ? fma : widest_stream(sides, *memory, samples);
  }
  const std::map<std::string, const PeerSide*> others{
      {over_library, library},
      {over_baseline, with_role(Role::baseline)},
      {over_default, fastest(sides, [](const PeerSide& side) { return side.peer->is_default; })},
      {over_copy, named(measure::copy_peer)},
      {of_fma_peak, fma},
      {of_roofline, roofline}};
  for (const PeerSide& side : sides) {
    BenchRow& row = side.peer->row;
    row.candidate = side.candidate;
    row.seconds = samples.seconds(side.index);
    for (const auto& [name, other] : others) {
      if (other != nullptr) row.counters[name] = speed_over(side, *other, samples);
    }
    if (side.peer->role != Role::ceiling)
      mark_above_ceiling(row.counters,
                         memory != nullptr && &side == roofline ? speed_over(side, *memory, samples) : 0);
    if (library == nullptr) continue;
    const Interval interval = measure::geometric_interval(samples.ratios(library->index, side.index));
    row.counters[over_library_low] = interval.low;
    row.counters[over_library_high] = interval.high;
  }
}

// Times every setting for a few rounds, and gives each row's fastest. Those times go into the rows.
PeerSides screen_settings(PeerSides sides, measure::Runner& runner, int repetitions) {
  const measure::Timings timings =
      race_sides(sides, runner, {.rounds = std::max(repetitions, least_screening_rounds)});
  for (PeerSide& side : sides) side.seconds = measure::median(timings[side.index]);
  PeerSides best;
  for (const PeerSide& side : sides) {
    if (&side == fastest(sides, [&](const PeerSide& other) { return other.peer == side.peer; }))
      best.push_back(side);
  }
  fill_rows(best, rounds_as_samples(timings, repetitions));
  return best;
}

void check_and_race(PeerRows& peers, measure::Runner& runner, const BenchOptions& options) {
  const PeerSides checked = check_settings(peers, runner);
  if (checked.empty()) return;
  const PeerSides screened = screen_settings(checked, runner, options.repetitions);

  PeerSides close;
  double round_seconds = 2 * measure::slice_seconds;
  for (const PeerSide& side : screened) {
    const PeerRow& peer = *side.peer;
    const PeerSide* best =
        fastest(screened, [&](const PeerSide& other) { return other.peer->role == peer.role; });
    if (&peer != &peers.front() && !peer.is_default && peer.role != Role::ceiling &&
        side.seconds > out_of_reach * best->seconds) {
      continue;
    }
    close.push_back({side.peer, side.candidate, close.size()});
    round_seconds = std::max(round_seconds, 2 * side.seconds);
  }
  const auto rounds = static_cast<int>(std::min(std::ceil(options.min_seconds / round_seconds), most_rounds));
  const auto take_sample = [&] { return race_sides(close, runner, {.rounds = rounds, .fresh = true}); };
  fill_rows(close, measure::take_samples(take_sample, measure::after_samples(options.repetitions)));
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

void race_peer_rows(PeerRows& peers, measure::Runner& runner, const BenchOptions& options) {
  try {
    check_and_race(peers, runner, options);
  } catch (const measure::SetUpFailed& error) {
    for (PeerRow& peer : peers) {
      if (peer.row.failure.empty()) peer.row.failure = error.what();
    }
  }
}

}  // namespace temper::bench

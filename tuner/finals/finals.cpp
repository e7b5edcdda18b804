#include "tuner/finals/finals.h"

#include <algorithm>

#include "tuner/finals/challenge.h"

namespace temper::tuner {
namespace {

constexpr size_t max_finalists = 32;
constexpr double finalist_margin = 1.5;  // A trial this much slower than the best is not just unlucky.

constexpr int tie_break_rounds = 12;

struct Disqualified {};

double slice_cost(double call_seconds) { return 1.2 * std::max(call_seconds, measure::slice_seconds); }

// Each stage of halving takes about two slices for every finalist that started, and then there are warm-ups.
double race_cost(size_t finalists, double call_seconds) {
  const auto count = static_cast<double>(finalists);
  return count * (2 * std::log2(count) + 3) * slice_cost(call_seconds);
}

int rounds_a_sample(double call_seconds) {
  return static_cast<int>(std::clamp(8 * measure::slice_seconds / call_seconds, 1.0, 4.0));
}

// Starting a worker, making inputs and packing weights, and then the rounds.
double sample_cost(const measure::Problem& problem, double baseline_seconds, double challenger_seconds) {
  return problem.guess().fresh_seconds + (2 * rounds_a_sample(baseline_seconds) + 1.5) *
                                             (slice_cost(baseline_seconds) + slice_cost(challenger_seconds));
}

Timed timed(const measure::Trial& trial, std::span<const double> seconds) {
  return {trial.candidate, trial.version, measure::geometric_interval(seconds)};
}

Timed timed_once(const measure::Trial& trial) { return timed(trial, {&trial.outcome.seconds, 1}); }

struct Finalist {
  const measure::Trial* trial;
  // For each round, the logarithm of its time over the mean of the finalists that are still in.
  std::vector<double> log_ratios;

  double score() const { return measure::median(log_ratios); }
};

const measure::Trial* passed_incumbent(const FinalsSetting& setting, Among among) {
  if (!setting.incumbent) return nullptr;
  const Ranking& ranking = *setting.incumbent;
  const measure::Trial* trial = setting.search.find(
      (among == Among::own ? ranking.own.value_or(ranking.winner) : ranking.winner).candidate);
  if (trial == nullptr || !trial->outcome.ok()) return nullptr;
  return among == Among::own && setting.search.variant_of(trial->candidate).is_extern ? nullptr : trial;
}

// The finals among all the implementations, or among temper's own.
class FinalsAmong {
 public:
  FinalsAmong(const FinalsSetting& setting, Among among, const measure::Trial& baseline)
      : setting_(setting), among_(among), baseline_(baseline), incumbent_(passed_incumbent(setting, among)) {}

  Finals run() {
    Finals finals = decide();
    finals.was_under_load = measure::is_much_load(races_under_load_, races_);
    return finals;
  }

 private:
  Finals decide() const {
    const measure::Trial& challenger = break_ties(halve(finalists()));
    std::vector<const measure::Trial*> rivals;
    for (const measure::Trial* trial : {incumbent_, &baseline_, &challenger}) {
      if (trial != nullptr && std::ranges::count(rivals, trial) == 0) rivals.push_back(trial);
    }
    if (rivals.size() > 1) return confirm(rivals);
    const Timed alone = timed(
        baseline_, race({&baseline_}, {.rounds = 2 * rounds_a_sample(baseline_.outcome.seconds)}).front());
    return {{alone, alone}};
  }

  measure::Timings race(const std::vector<const measure::Trial*>& trials,
                        measure::RaceOptions options) const {
    std::vector<Candidate> candidates(trials.size());
    std::ranges::transform(trials, candidates.begin(), &measure::Trial::candidate);
    measure::Race result = setting_.runner.race(setting_.problem, candidates, options);
    ++races_;
    races_under_load_ += result.outcome.was_under_load ? 1 : 0;
    if (result.outcome.ok()) return std::move(result.seconds);

    // Find who did it by running each alone. If none fails, the race is simply run again.
    for (const Candidate& candidate : candidates) {
      const measure::Outcome alone =
          setting_.runner.race(setting_.problem, {&candidate, 1}, {.rounds = options.rounds}).outcome;
      if (!alone.ok()) setting_.disqualify(candidate, alone);
    }
    throw Disqualified();
  }

  // Who wins when timing can't tell: the incumbent, then the baseline, then the higher plevel.
  std::tuple<bool, bool, int> precedence(const measure::Trial& trial) const {
    return {&trial == incumbent_, &trial == &baseline_, setting_.search.variant_of(trial.candidate).plevel};
  }

  std::vector<Finalist> finalists() const {
    const std::vector<const measure::Trial*> ranked = setting_.search.ranked(among_);
    const double best = ranked.front()->outcome.score();
    const double for_race =
        setting_.allowance() -
        challenge_looks.front() * sample_cost(setting_.problem, baseline_.outcome.seconds, best);
    size_t width = max_finalists;
    while (width > 2 && race_cost(width, best) > for_race) width /= 2;

    // Each implementation's best is in the race, however many of another's are ahead of it.
    std::vector<Finalist> chosen;
    for (const measure::Trial* trial : ranked) {
      const bool is_represented = std::ranges::any_of(chosen, [&](const Finalist& other) {
        return other.trial->candidate.impl == trial->candidate.impl;
      });
      // One bad measure of the drift must not leave a trial alone in the lead.
      const bool is_close = trial->outcome.score() <= finalist_margin * best ||
                            trial->outcome.seconds <= finalist_margin * ranked.front()->outcome.seconds;
      const bool is_leader = is_close && (chosen.size() < width || !is_represented);
      if (is_leader || trial == incumbent_) chosen.push_back({trial});
    }
    return chosen;
  }

  // Gives every finalist, with the survivor first and the others in the order that they lasted.
  std::vector<Finalist> halve(std::vector<Finalist> all) const {
    for (size_t left = all.size(); left > 1; left = (left + 1) / 2) {
      const std::span remaining(all.data(), left);
      std::vector<const measure::Trial*> trials(left);
      std::ranges::transform(remaining, trials.begin(), &Finalist::trial);
      const int rounds = static_cast<int>(std::clamp<size_t>(all.size() / left, 1, 8));
      const auto seconds = race(trials, {.rounds = rounds});
      // Slow rivals flatter, so earlier rounds are re-centred on those who are still in.
      for (Finalist& finalist : remaining) finalist.log_ratios.resize(finalist.log_ratios.size() + rounds);
      const size_t total = remaining.front().log_ratios.size();
      for (size_t round = 0; round < total; ++round) {
        double mean = 0;
        for (size_t i = 0; i < left; ++i) {
          if (round + rounds >= total)
            remaining[i].log_ratios[round] = std::log(seconds[i][round + rounds - total]);
          mean += remaining[i].log_ratios[round] / static_cast<double>(left);
        }
        for (Finalist& finalist : remaining) finalist.log_ratios[round] -= mean;
      }
      std::ranges::stable_sort(remaining, {}, &Finalist::score);
    }
    return all;
  }

  // The survivor must be measurably faster than the best-placed finalist that outranks it.
  const measure::Trial& break_ties(const std::vector<Finalist>& finalists) const {
    const measure::Trial* leader = finalists.front().trial;
    for (std::optional<std::tuple<bool, bool, int>> met; const Finalist& rival : finalists) {
      const auto rank = precedence(*rival.trial);
      if (rival.trial == &baseline_ || rival.trial == incumbent_ || rank <= precedence(*leader) ||
          rank == met)
        continue;
      met = rank;
      const auto seconds = race({rival.trial, leader}, {.rounds = tie_break_rounds});
      if (measure::geometric_interval(measure::ratios(seconds[0], seconds[1])).low <= 1) leader = rival.trial;
    }
    return *leader;
  }

  // The first is the defender.
  Finals confirm(const std::vector<const measure::Trial*>& trials) const {
    const double baseline_seconds = baseline_.outcome.seconds;
    const double cost = sample_cost(setting_.problem, baseline_seconds, trials.back()->outcome.seconds);
    const Challenge challenge = hold_challenge(
        [&] { return race(trials, {.rounds = rounds_a_sample(baseline_seconds), .fresh = true}); },
        [&](size_t samples) { return setting_.allowance() >= static_cast<double>(samples) * cost; });
    const auto timed_side = [&](size_t side) {
      return Timed{trials[side]->candidate, trials[side]->version, challenge.seconds(side)};
    };
    if (challenge.winner != 0) check_again(*trials[challenge.winner]);
    return {
        {timed_side(challenge.winner), timed_side(std::ranges::find(trials, &baseline_) - trials.begin())},
        challenge.is_decided};
  }

  // Only what is about to reach the table is worth the time of the hard inputs.
  void check_again(const measure::Trial& trial) const {
    const measure::Outcome outcome =
        setting_.runner.measure(setting_.problem, trial.candidate, measure::check_fully);
    if (outcome.ok()) return;
    setting_.disqualify(trial.candidate, outcome);
    throw Disqualified();
  }

  const FinalsSetting& setting_;
  Among among_;
  const measure::Trial& baseline_;
  const measure::Trial* incumbent_;
  mutable int64_t races_ = 0;
  mutable int64_t races_under_load_ = 0;
};

std::optional<Finals> run_finals_among(const FinalsSetting& setting, Among among) {
  constexpr int max_attempts = 8;
  for (int attempt = 0; attempt < max_attempts; ++attempt) {
    const measure::Trial* baseline = setting.search.baseline(among);
    if (baseline == nullptr) break;
    try {
      return FinalsAmong(setting, among, *baseline).run();
    } catch (const Disqualified&) {
      continue;
    }
  }
  return std::nullopt;
}

void add_unraced_own(const TaskSearch& search, const measure::Trial* incumbent, Ranking& ranking) {
  const measure::Trial* own = incumbent != nullptr ? incumbent : search.baseline(Among::own);
  if (own != nullptr && search.variant_of(ranking.winner.candidate).is_extern) ranking.own = timed_once(*own);
}

}  // namespace

std::optional<Finals> run_finals(const FinalsSetting& setting) {
  std::optional<Finals> finals = run_finals_among(setting, Among::all);
  if (!finals || !setting.search.variant_of(finals->ranking.winner.candidate).is_extern) return finals;
  try {
    if (const auto own = run_finals_among(setting, Among::own)) finals->ranking.own = own->ranking.winner;
  } catch (const measure::OutOfTime&) {
    add_unraced_own(setting.search, passed_incumbent(setting, Among::own), finals->ranking);
  }
  return finals;
}

Ranking unraced_ranking(const TaskSearch& search, const measure::Trial& baseline) {
  Ranking ranking{timed_once(baseline), timed_once(baseline)};
  add_unraced_own(search, nullptr, ranking);
  return ranking;
}

FinalsCost finals_cost(const measure::Problem& problem, const TaskSearch& search) {
  const measure::Trial* baseline = search.baseline(Among::all);
  if (baseline == nullptr) return {};
  const double best = search.best_seconds();
  const double sample = sample_cost(problem, baseline->outcome.seconds, best);
  const double hard_inputs = problem.guess().hard_inputs_seconds;
  return {.least = race_cost(4, best) + challenge_looks.front() * sample + hard_inputs,
          .most = race_cost(max_finalists, best) + challenge_looks.back() * sample + hard_inputs};
}

}  // namespace temper::tuner

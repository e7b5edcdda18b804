#include "tuner/finals/finals.h"

#include <algorithm>

#include "measure/sampling/statistics.h"

namespace temper::tuner {
namespace {

constexpr size_t max_finalists = 32;
constexpr double finalist_margin = 1.5;  // A trial this much slower than the best is not just unlucky.

// After 10, 20 and 40 samples, the 99% interval of the speed-up decides: a win if it lies above 1.01, and not
// worth more time if it lies below 1.03.
constexpr size_t first_look = 10;
constexpr size_t last_look = 40;
constexpr double least_win = 1.01;
constexpr double least_worth_waiting_for = 1.03;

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
  std::vector<double> against_field;  // For each round, its time over the field's, as a logarithm.

  double score() const { return measure::median(against_field); }
};

// Samples of several candidates against the one that they must beat, each from a new process.
struct Duel {
  std::vector<const measure::Trial*> trials;   // The defender is first.
  std::vector<std::vector<double>> speed_ups;  // Of each, over the defender.
  std::vector<double> defender_seconds;

  // Dividing by the paired speed-up keeps the machine's drift out of the ratio of any two times.
  Timed timed_of(const measure::Trial& trial) const {
    const std::vector<double>& own = speed_ups[std::ranges::find(trials, &trial) - trials.begin()];
    Timed result = timed(trial, measure::ratios(defender_seconds, own));
    Interval& seconds = result.seconds;
    const double shift = measure::geometric_interval(defender_seconds).estimate /
                         measure::geometric_interval(own).estimate / seconds.estimate;
    seconds = {seconds.estimate * shift, seconds.low * shift, seconds.high * shift};
    return result;
  }
};

const measure::Trial* passed_incumbent(const FinalsSetting& setting, Pool pool) {
  if (!setting.incumbent) return nullptr;
  const Ranking& ranking = *setting.incumbent;
  const measure::Trial* trial =
      setting.job.find((pool == Pool::own ? ranking.own.value_or(ranking.winner) : ranking.winner).candidate);
  if (trial == nullptr || !trial->outcome.ok()) return nullptr;
  return pool == Pool::own && setting.job.variant_of(trial->candidate).is_extern ? nullptr : trial;
}

// The finals among one pool of implementations.
class Contest {
 public:
  Contest(const FinalsSetting& setting, Pool pool, const measure::Trial& baseline)
      : setting_(setting), pool_(pool), baseline_(baseline), incumbent_(passed_incumbent(setting, pool)) {}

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
    if (rivals.size() > 1)
      return confirm({.trials = rivals, .speed_ups = std::vector<std::vector<double>>(rivals.size())});
    const Timed alone = timed(
        baseline_, race({&baseline_}, {.rounds = 2 * rounds_a_sample(baseline_.outcome.seconds)}).front());
    return {{alone, alone}};
  }

  std::vector<std::vector<double>> race(const std::vector<const measure::Trial*>& trials,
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
  std::tuple<bool, bool, int> standing(const measure::Trial& trial) const {
    return {&trial == incumbent_, &trial == &baseline_, setting_.job.variant_of(trial.candidate).plevel};
  }

  std::vector<Finalist> finalists() const {
    const std::vector<const measure::Trial*> ranked = setting_.job.ranked(pool_);
    const double best = ranked.front()->outcome.score();
    const double for_race =
        setting_.allowance() - first_look * sample_cost(setting_.problem, baseline_.outcome.seconds, best);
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
      const std::span field(all.data(), left);
      std::vector<const measure::Trial*> trials(left);
      std::ranges::transform(field, trials.begin(), &Finalist::trial);
      const int rounds = static_cast<int>(std::clamp<size_t>(all.size() / left, 1, 8));
      const auto seconds = race(trials, {.rounds = rounds});
      // A weaker field flatters, so earlier rounds are re-centred on those who are still in.
      for (Finalist& finalist : field) finalist.against_field.resize(finalist.against_field.size() + rounds);
      const size_t total = field.front().against_field.size();
      for (size_t round = 0; round < total; ++round) {
        double mean = 0;
        for (size_t i = 0; i < left; ++i) {
          if (round + rounds >= total)
            field[i].against_field[round] = std::log(seconds[i][round + rounds - total]);
          mean += field[i].against_field[round] / static_cast<double>(left);
        }
        for (Finalist& finalist : field) finalist.against_field[round] -= mean;
      }
      std::ranges::stable_sort(field, {}, &Finalist::score);
    }
    return all;
  }

  // The survivor must be measurably faster than the best-placed finalist that outranks it.
  const measure::Trial& break_ties(const std::vector<Finalist>& finalists) const {
    const measure::Trial* leader = finalists.front().trial;
    for (std::optional<std::tuple<bool, bool, int>> met; const Finalist& rival : finalists) {
      const auto rank = standing(*rival.trial);
      if (rival.trial == &baseline_ || rival.trial == incumbent_ || rank <= standing(*leader) || rank == met)
        continue;
      met = rank;
      const auto seconds = race({rival.trial, leader}, {.rounds = tie_break_rounds});
      if (measure::geometric_interval(measure::ratios(seconds[0], seconds[1])).low <= 1) leader = rival.trial;
    }
    return *leader;
  }

  void sample(Duel& duel) const {
    const auto seconds =
        race(duel.trials, {.rounds = rounds_a_sample(baseline_.outcome.seconds), .fresh = true});
    duel.defender_seconds.push_back(measure::median(seconds[0]));
    for (size_t i = 0; i < seconds.size(); ++i)
      duel.speed_ups[i].push_back(measure::median(measure::ratios(seconds[0], seconds[i])));
  }

  // The last is the challenger. Where an incumbent defends, the baseline is a challenger too, and the first
  // of equals.
  size_t leading_challenger(const Duel& duel) const {
    const size_t last = duel.trials.size() - 1;
    if (last == 1) return last;
    const bool baseline_wins = measure::geometric_interval(duel.speed_ups[1]).low > least_win;
    const Interval over_baseline =
        measure::geometric_interval(measure::ratios(duel.speed_ups[last], duel.speed_ups[1]));
    return (baseline_wins ? over_baseline.low > least_win : over_baseline.estimate > 1) ? last : 1;
  }

  Finals confirm(Duel duel) const {
    const double cost =
        sample_cost(setting_.problem, baseline_.outcome.seconds, duel.trials.back()->outcome.seconds);
    for (size_t look = first_look / 2;; look *= 2) {
      while (duel.defender_seconds.size() < look) sample(duel);
      const size_t challenger = leading_challenger(duel);
      const Interval speed_up = measure::geometric_interval(duel.speed_ups[challenger]);
      if (look >= first_look && speed_up.low > least_win) {
        check_again(*duel.trials[challenger]);
        return {{duel.timed_of(*duel.trials[challenger]), duel.timed_of(baseline_)}};
      }
      // Half a look can't prove a win, but it can show that none is coming.
      const bool no_gain = speed_up.high < (look >= first_look ? least_worth_waiting_for : least_win);
      if (no_gain || look == last_look ||
          (look >= first_look && setting_.allowance() < static_cast<double>(look) * cost)) {
        return {{duel.timed_of(*duel.trials.front()), duel.timed_of(baseline_)},
                no_gain || speed_up.estimate < least_win};
      }
    }
  }

  // Only what is about to reach the table is worth the battery's time.
  void check_again(const measure::Trial& trial) const {
    const measure::Outcome outcome =
        setting_.runner.measure(setting_.problem, trial.candidate, measure::check_fully);
    if (outcome.ok()) return;
    setting_.disqualify(trial.candidate, outcome);
    throw Disqualified();
  }

  const FinalsSetting& setting_;
  Pool pool_;
  const measure::Trial& baseline_;
  const measure::Trial* incumbent_;
  mutable int64_t races_ = 0;
  mutable int64_t races_under_load_ = 0;
};

std::optional<Finals> run_contest(const FinalsSetting& setting, Pool pool) {
  constexpr int max_attempts = 8;
  for (int attempt = 0; attempt < max_attempts; ++attempt) {
    const measure::Trial* baseline = setting.job.baseline(pool);
    if (baseline == nullptr) break;
    try {
      return Contest(setting, pool, *baseline).run();
    } catch (const Disqualified&) {
      continue;
    }
  }
  return std::nullopt;
}

void add_unraced_own(const TaskSearch& job, const measure::Trial* incumbent, Ranking& ranking) {
  const measure::Trial* own = incumbent != nullptr ? incumbent : job.baseline(Pool::own);
  if (own != nullptr && job.variant_of(ranking.winner.candidate).is_extern) ranking.own = timed_once(*own);
}

}  // namespace

std::optional<Finals> run_finals(const FinalsSetting& setting) {
  std::optional<Finals> finals = run_contest(setting, Pool::all);
  if (!finals || !setting.job.variant_of(finals->ranking.winner.candidate).is_extern) return finals;
  try {
    if (const auto own = run_contest(setting, Pool::own)) finals->ranking.own = own->ranking.winner;
  } catch (const measure::OutOfTime&) {
    add_unraced_own(setting.job, passed_incumbent(setting, Pool::own), finals->ranking);
  }
  return finals;
}

Ranking unraced_ranking(const TaskSearch& job, const measure::Trial& baseline) {
  Ranking ranking{timed_once(baseline), timed_once(baseline)};
  add_unraced_own(job, nullptr, ranking);
  return ranking;
}

FinalsCost finals_cost(const measure::Problem& problem, const TaskSearch& job) {
  const measure::Trial* baseline = job.baseline(Pool::all);
  if (baseline == nullptr) return {};
  const double best = job.best_seconds();
  const double sample = sample_cost(problem, baseline->outcome.seconds, best);
  const double battery = problem.guess().hard_inputs_seconds;
  return {.least = race_cost(4, best) + first_look * sample + battery,
          .most = race_cost(max_finalists, best) + last_look * sample + battery};
}

}  // namespace temper::tuner

#include "tuner/tasks/scheduler.h"

#include <algorithm>

#include "measure/sampling/statistics.h"
#include "tuner/finals/finals.h"
#include "tuner/finals/left_out_default.h"
#include "tuner/store/related_trials.h"
#include "tuner/tasks/disturbance.h"
#include "tuner/tasks/task_state.h"

namespace temper::tuner {
namespace {

constexpr double survey_share = 0.5;        // Until then, a problem not yet reached goes before any search.
constexpr double most_finals_share = 0.4;   // What the finals may take when they need it.
constexpr double ample_finals_share = 0.2;  // What they get if they can use it.
constexpr double most_trial_share = 0.3;    // What one trial may take while there is something else to try.
constexpr double least_round_share = 0.1;   // If the finals leave this much, there is another round.
constexpr double thinking_share = 0.07;     // Past this much of the time so far, searches are hurried.
constexpr double resuming_share = 0.25;     // After this, a problem is resumed only when its turn comes.
constexpr double battery_share = 0.1;       // Past this, only leaders among users' code get hard inputs.
constexpr int max_rounds = 3;
constexpr size_t max_surveys_announced = 1000;
constexpr double turn_seconds = 0.2;  // A problem keeps the worker this long, and its data stays in cache.

// A run is crowded if first trials alone would take this many budgets. It then spends none on problems that
// may not fit while there are lighter ones: those whose call is a small part of the budget, and far lighter
// than any that proved too slow.
constexpr double crowded_by = 10;
constexpr double least_calls_in_budget = 1000;
constexpr double lighter_by = 16;

class Run {
 public:
  Run(std::span<const Task> tasks, measure::Runner& runner, TrialStore& store, measure::Budget& budget,
      const SchedulerOptions& options)
      : runner_(runner), store_(store), related_trials_(store), budget_(budget), options_(options) {
    for (const Task& task : tasks) entrants_.push_back({&task, task.problem->key(), task.problem->guess()});
  }
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  ~Run() { runner_.seconds_left = measure::Runner::no_deadline; }

  SchedulerResult run() {
    admit();
    for (int round = 0; round < max_rounds; ++round) {
      search(budget_.left());
      finish();
      if (budget_.interrupted() || budget_.left() < least_round_share * budget_.total()) break;
    }
    SchedulerResult result{.totals = progress_.totals};
    for (const TaskState& entrant : entrants_) {
      TaskResult& task = result.tasks.emplace_back(entrant.conclude());
      if (options_.keeps_trials && entrant.job)
        task.kept_trials.assign(entrant.job->trials().begin(), entrant.job->trials().end());
    }
    return result;
  }

 private:
  void admit() {
    const auto known = store_.problems(store_.context().id);
    for (TaskState& entrant : entrants_) {
      guard(entrant, [&] {
        runner_.check_room(*entrant.task->problem);
        entrant.resumes = !entrant.task->fresh && known.contains(entrant.key);
        if (entrant.resumes && budget_.left() > (1 - resuming_share) * budget_.total()) reach(entrant);
        queue_.push_back(&entrant);
      });
    }
    std::ranges::stable_sort(queue_, std::greater<>(), &TaskState::weight);
    double survey_seconds = 0;
    for (const TaskState* entrant : queue_) survey_seconds += entrant->job ? 0 : entrant->guess.trial_seconds;
    is_crowded_ = survey_seconds > crowded_by * budget_.total();
    if (is_crowded_) heaviest_call_seconds_ = budget_.total() / least_calls_in_budget;
    for (size_t i = 0; runner_.lookahead() > 0 && i < std::min(queue_.size(), max_surveys_announced); ++i) {
      if (budget_.left() > 0) announce_survey(*queue_[i]);
    }
  }

  void announce_survey(const TaskState& entrant) {
    const measure::Problem& problem = *entrant.task->problem;
    for (const measure::Variant& variant : problem.variants()) {
      if (!entrant.job || entrant.job->find(variant.default_candidate()) == nullptr)
        runner_.announce(problem, variant.default_candidate());
    }
  }

  void reach(TaskState& entrant) {
    related_trials_.note(entrant.key);
    reached_.push_back(&entrant);
    if (entrant.resumes) entrant.stored = store_.latest_finals(entrant.key);
    entrant.had_loaded_finals = entrant.stored && entrant.stored->scope.ends_with(under_load_suffix);
    start_search(entrant, entrant.resumes ? store_.trials(entrant.key) : std::vector<measure::Trial>());
    const measure::Trial* baseline = entrant.baseline();
    entrant.trusts_store =
        baseline == nullptr || baseline->elapsed_seconds > most_trial_share * budget_.total();
  }

  void start_search(TaskState& entrant, std::span<const measure::Trial> earlier_trials) {
    if (entrant.job) progress_.totals.resumed_trials -= std::ssize(entrant.job->trials());
    entrant.job =
        std::make_unique<TaskSearch>(entrant.task->problem->variants(), [&](const measure::Variant& variant) {
          return SearchOptions{options_.search, options_.seed, [this, &entrant, impl = variant.name] {
                                 return related_trials_.records(entrant.key, impl);
                               }};
        });
    for (const measure::Trial& trial : earlier_trials) entrant.job->record(trial);
    progress_.totals.resumed_trials += std::ssize(entrant.job->trials());
    if (const auto& incumbent = entrant.task->incumbent) {
      entrant.job->insist_on(incumbent->winner.candidate);
      if (incumbent->own) entrant.job->insist_on(incumbent->own->candidate);
    }
    if (entrant.task->suggestion) entrant.job->insist_on(*entrant.task->suggestion);
  }

  // Times the baseline again. If the machine is quiet now, what was timed while it was busy is dropped.
  void review_stored_trials(TaskState& entrant) {
    entrant.trusts_store = true;
    set_deadline([this] { return until_search_is_cut(); });
    const measure::Trial baseline = *entrant.baseline();
    const measure::Race now =
        runner_.race(*entrant.task->problem, {&baseline.candidate, 1},
                     {.rounds = baseline.outcome.seconds > 10 * measure::slice_seconds ? 1 : 3});
    if (!now.outcome.ok() || now.outcome.was_under_load) return;
    const std::vector<measure::Trial> stored = store_.trials(entrant.key);
    std::vector<measure::Trial> kept = undisturbed_trials(stored);
    // All scores are on the baseline's scale, so they go with it.
    if (was_slowed_throughout(baseline, entrant.stored, measure::median(now.seconds.front())) ||
        std::ranges::count(kept, baseline.candidate, &measure::Trial::candidate) == 0) {
      store_.mark_under_load(entrant.key, under_load_suffix);
      entrant.had_loaded_finals = true;
      kept = stored;
      std::erase_if(kept, [](const measure::Trial& trial) {
        return trial.outcome.ok() || trial.outcome.status == measure::Status::timed_out;
      });
    }
    entrant.drops_times = std::exchange(entrant.had_loaded_finals, false);
    if (entrant.drops_times) entrant.stored.reset();
    if (kept.size() < stored.size()) start_search(entrant, kept);
  }

  std::optional<Candidate> next_candidate(TaskState& entrant) {
    if (changed_.empty() || changed_.back() != &entrant) changed_.push_back(&entrant);
    const auto planned = std::ranges::count(planned_, &entrant, &std::pair<TaskState*, Candidate>::first);
    entrant.searching =
        static_cast<double>(std::ssize(entrant.job->trials()) + planned) < entrant.task->most_trials;
    if (!entrant.searching) return std::nullopt;
    const double start = budget_.elapsed();
    std::optional<Candidate> candidate = entrant.job->next(
        progress_.totals.thinking_seconds > thinking_share * start ? Effort::hurried : Effort::full);
    progress_.totals.thinking_seconds += budget_.elapsed() - start;
    entrant.searching = candidate.has_value();
    return candidate;
  }

  // A problem that can't be set up fails alone.
  template <class Body>
  void guard(TaskState& entrant, Body body) {
    changed_.push_back(&entrant);
    try {
      body();
    } catch (const measure::SetUpFailed& error) {
      entrant.failure = error.what();
      entrant.searching = false;
    }
  }

  void set_deadline(const std::function<double()>& seconds_left) {
    runner_.seconds_left = [this, seconds_left] {
      options_.on_progress(progress_);
      return seconds_left();
    };
  }

  // A race with a left-out default takes about as long as the shortest finals.
  static FinalsCost cost_to_finish(const TaskState& entrant) {
    const bool has_finals = entrant.needs_finals();
    const bool has_race = (has_finals && entrant.task->left_out_default) || entrant.needs_default_race();
    if (!has_finals && !has_race) return {};
    const FinalsCost finals = finals_cost(*entrant.task->problem, *entrant.job);
    const double race = has_race ? finals.least : 0;
    return has_finals ? FinalsCost{finals.least + race, finals.most + race} : FinalsCost{race, race};
  }

  // Each turn weighs all the problems, so only those that have changed are looked into.
  void update_claims() {
    for (TaskState* entrant : std::exchange(changed_, {})) {
      const FinalsCost cost = cost_to_finish(*entrant);
      const FinalsCost before = std::exchange(entrant->claimed_finals, cost);
      claimed_finals_.least += cost.least - before.least;
      claimed_finals_.most += cost.most - before.most;
      entrant->claimed_gain = entrant->gain_a_second();
    }
  }

  double finals_reserve(double round_seconds) {
    update_claims();
    const FinalsCost& total = claimed_finals_;
    const double wanted = std::max(total.least, std::min(total.most, ample_finals_share * round_seconds));
    return std::min(wanted, most_finals_share * round_seconds);
  }

  TaskState* choose_turn(double seconds_left) {
    update_claims();
    const bool surveys_first = budget_.elapsed() < survey_share * budget_.total();
    std::erase_if(queue_, [&](TaskState* entrant) {
      entrant->too_slow =
          entrant->too_slow || (!entrant->job && entrant->guess.trial_seconds > budget_.total());
      return !entrant->searching || entrant->too_slow;
    });
    TaskState* best = nullptr;
    TaskState* heavy = nullptr;
    for (TaskState* entrant : queue_) {
      if (!entrant->job && entrant->guess.trial_seconds > seconds_left) continue;
      if (!entrant->job && entrant->guess.call_seconds > heaviest_call_seconds_) {
        if (heavy == nullptr || entrant->guess.call_seconds < heavy->guess.call_seconds) heavy = entrant;
        continue;
      }
      if (surveys_first && (!entrant->job || entrant->job->is_surveying() ||
                            (!entrant->trusts_store && entrant->was_under_load())))
        return entrant;
      if (best == nullptr || entrant->claimed_gain > best->claimed_gain) best = entrant;
    }
    return best != nullptr ? best : heavy;
  }

  // Where the runner compiles ahead, the searches' next candidates are chosen well before their trials, and
  // only a survey takes a turn. Gives the problem whose turn it is, if any.
  TaskState* plan_ahead(double seconds_left) {
    while (true) {
      TaskState* best = choose_turn(seconds_left);
      if (best == nullptr || runner_.lookahead() == 0 || !best->job || !best->trusts_store ||
          best->job->is_surveying())
        return best;
      if (planned_.size() >= runner_.lookahead()) return nullptr;
      const std::optional<Candidate> candidate = next_candidate(*best);
      if (candidate) runner_.announce(*best->task->problem, planned_.emplace_back(best, *candidate).second);
    }
  }

  void try_planned() {
    const std::pair<TaskState*, Candidate> next = planned_.front();
    planned_.pop_front();
    progress_.phase = "search";
    progress_.label = next.first->task->label;
    if (next.first->failure.empty()) guard(*next.first, [&] { try_within_share(*next.first, next.second); });
  }

  void search(double round_seconds) {
    try {
      while (!budget_.interrupted()) {
        reserve_ = finals_reserve(round_seconds);
        const auto seconds_left = [&] { return budget_.interrupted() ? 0 : budget_.left() - reserve_; };
        if (seconds_left() <= 0) return;
        if (TaskState* entrant = plan_ahead(seconds_left()); entrant != nullptr) {
          guard(*entrant, [&] { take_turn(*entrant, seconds_left); });
        } else if (!planned_.empty()) {
          try_planned();
        } else {
          return;
        }
      }
    } catch (const measure::OutOfTime&) {
      return;
    }
  }

  // A trial under way may run a little into the finals' time: stopping it would lose the worker's references.
  double until_search_is_cut() {
    return budget_.left() - 0.75 * (budget_.interrupted() ? measure::Budget::grace_seconds : reserve_);
  }

  void take_turn(TaskState& entrant, FunctionRef<double()> seconds_left) {
    if (!entrant.job) reach(entrant);
    if (!entrant.trusts_store) return review_stored_trials(entrant);
    TaskSearch& job = *entrant.job;
    const bool survey = job.is_surveying();
    progress_.phase = survey ? "survey" : "search";
    progress_.label = entrant.task->label;
    const double end = budget_.elapsed() + std::min(turn_seconds, budget_.total() / 100);
    do {
      const std::optional<Candidate> candidate = next_candidate(entrant);
      if (candidate) try_within_share(entrant, *candidate);
    } while (entrant.searching && seconds_left() > 0 &&
             (survey ? job.is_surveying() : budget_.elapsed() < end));
  }

  // One slow or hung trial must not starve the rest. If it is cut short, nothing is known, so nothing is
  // stored.
  void try_within_share(TaskState& entrant, const Candidate& candidate) {
    set_deadline([this] { return until_search_is_cut(); });
    runner_.wait_for_timing_lock();
    const bool has_baseline = entrant.baseline() != nullptr;
    const double share = std::max(most_trial_share * budget_.total(), turn_seconds);
    const double end = has_baseline || queue_.size() > 1 ? budget_.elapsed() + share : HUGE_VAL;
    set_deadline([this, end] { return std::min(end - budget_.elapsed(), until_search_is_cut()); });
    try {
      try_left_out_default(entrant);
      try_candidate(entrant, candidate);
    } catch (const measure::OutOfTime&) {
      const bool had_its_share = budget_.elapsed() >= end;
      entrant.too_slow = !has_baseline && !budget_.interrupted() && (had_its_share || queue_.size() == 1);
      if (!had_its_share) throw;
      if (entrant.too_slow && is_crowded_)
        heaviest_call_seconds_ = std::min(heaviest_call_seconds_, entrant.guess.call_seconds / lighter_by);
      entrant.job->set_aside(candidate);
      entrant.searching = has_baseline;
    }
  }

  // It comes first, so that an entry can be written however soon the run ends.
  void try_left_out_default(TaskState& entrant) {
    if (!entrant.task->left_out_default || entrant.left_out_outcome) return;
    Timed fallback = *entrant.task->left_out_default;
    const measure::Outcome outcome =
        runner_.measure(*entrant.task->problem, fallback.candidate, {.patience = 2});
    if (outcome.detail == measure::killed_from_outside) throw measure::SetUpFailed(outcome.detail);
    entrant.left_out_outcome = outcome;
    fallback.seconds = {outcome.seconds, outcome.seconds, outcome.seconds};
    if (outcome.ok()) entrant.against_default = {fallback, fallback};
  }

  void try_candidate(TaskState& entrant, const Candidate& candidate) {
    const measure::Problem& problem = *entrant.task->problem;
    const double start = budget_.elapsed();
    measure::Outcome outcome = runner_.measure(problem, candidate,
                                               {.hopeless_seconds = 2 * entrant.job->best_seconds(),
                                                .prunes = !entrant.job->is_surveying(),
                                                .reference_timing = entrant.reference_timing()});
    // If a stall of the machine put the plevel choice out, something slower than it could reach the table.
    if (outcome.status == measure::Status::timed_out && candidate == entrant.job->plevel_choice()) {
      outcome = runner_.measure(problem, candidate, {.patience = 2});
    }
    if (outcome.ok() && needs_battery(entrant, candidate, outcome)) {
      const double battery_start = budget_.elapsed();
      if (const measure::Outcome hard = runner_.measure(problem, candidate, measure::check_fully); !hard.ok())
        outcome = hard;
      battery_seconds_ += budget_.elapsed() - battery_start;
    }
    record(entrant, candidate, outcome, budget_.elapsed() - start);
  }

  // A wrong leader would steer the search, and a time with a remark is too good to take on trust.
  bool needs_battery(TaskState& entrant, const Candidate& candidate, const measure::Outcome& outcome) const {
    if (!outcome.detail.empty()) return true;
    return entrant.task->problem->is_users_code(candidate) &&
           (entrant.job->is_surveying() || outcome.score() < entrant.job->best_seconds() ||
            battery_seconds_ < battery_share * budget_.total());
  }

  void record(TaskState& entrant, const Candidate& candidate, const measure::Outcome& outcome,
              double elapsed_seconds) {
    // Others may have been too greedy, but what runs today must not leave the table for the machine's fault.
    if (outcome.detail == measure::killed_from_outside && entrant.runs_today(candidate))
      throw measure::SetUpFailed(outcome.detail);
    const measure::Trial trial{candidate, entrant.job->variant_of(candidate).version, outcome,
                               elapsed_seconds};
    store_.add(entrant.key, trial, options_.seed);
    entrant.job->record(trial);
    ++progress_.totals.trials;
    if (!outcome.ok() && outcome.status != measure::Status::pruned) {
      ++progress_.totals.failed_trials;
      options_.on_failure(*entrant.task, trial);
    }
  }

  // The finals go in order of what they stand to save, each with a share of the time that is left.
  void finish() {
    std::vector<TaskState*> waiting;
    double least_left = 0;
    for (TaskState* entrant : reached_) {
      if (!entrant->needs_finals() && !entrant->needs_default_race()) continue;
      waiting.push_back(entrant);
      least_left += cost_to_finish(*entrant).least;
    }
    std::ranges::stable_sort(waiting, std::greater<>(), [](const TaskState* entrant) {
      return static_cast<double>(entrant->task->count) *
             (entrant->baseline()->outcome.score() - entrant->call_seconds());
    });

    progress_.phase = "finals";
    set_deadline([this] { return budget_.left(); });
    try {
      for (TaskState* entrant : waiting) {
        const double least = cost_to_finish(*entrant).least;
        const double share = std::max(least, budget_.left() * least / least_left);
        least_left = std::max(least_left - least, 1e-9);
        const double for_finals = entrant->task->left_out_default ? 0.5 : 1;
        if (for_finals * least / 2 >= budget_.left()) continue;
        guard(*entrant, [&] {
          if (entrant->needs_finals()) hold_finals(*entrant, budget_.elapsed() + for_finals * share);
          hold_default_race(*entrant);
        });
      }
    } catch (const measure::OutOfTime&) {
      return;
    }
  }

  void hold_finals(TaskState& entrant, double end) {
    progress_.label = entrant.task->label;
    const Ranking* defender = entrant.earlier();
    const std::optional<Finals> finals = run_finals(
        {.problem = *entrant.task->problem,
         .job = *entrant.job,
         .runner = runner_,
         .incumbent = defender != nullptr ? std::optional(*defender) : std::nullopt,
         .allowance = [&] { return std::min(end - budget_.elapsed(), budget_.left()); },
         .disqualify = [&](const Candidate& candidate,
                           const measure::Outcome& outcome) { record(entrant, candidate, outcome, 0); }});
    ++progress_.totals.races;
    if (!finals) return;
    entrant.had_loaded_finals = finals->was_under_load;
    if (!finals->decided) {
      entrant.undecided = finals->ranking;
      return;
    }
    entrant.stored = {entrant.job->scope(), finals->ranking};
    entrant.has_raced = true;
    StoredFinals stored = *entrant.stored;
    if (finals->was_under_load) stored.scope += under_load_suffix;
    store_.add(entrant.key, stored);
  }

  void hold_default_race(TaskState& entrant) {
    try_left_out_default(entrant);
    if (!entrant.needs_default_race()) return;
    const Timed winner = entrant.conclude().ranking->winner;
    entrant.against_default =
        race_left_out_default(*entrant.task->problem, runner_, entrant.against_default->baseline, winner);
    entrant.challenged_default = winner.candidate;
    ++progress_.totals.races;
  }

  measure::Runner& runner_;
  TrialStore& store_;
  RelatedTrials related_trials_;
  measure::Budget& budget_;
  const SchedulerOptions& options_;
  std::vector<TaskState> entrants_;
  std::vector<TaskState*> queue_;  // Those that may still be searched, heaviest first.
  std::vector<TaskState*> reached_;
  std::vector<TaskState*> changed_;  // Since their claims were worked out.
  FinalsCost claimed_finals_;        // Of them all.
  std::deque<std::pair<TaskState*, Candidate>> planned_;
  double reserve_ = 0;  // For the finals.
  double battery_seconds_ = 0;
  bool is_crowded_ = false;
  double heaviest_call_seconds_ = HUGE_VAL;  // Problems guessed to be heavier wait until the rest are done.
  SchedulerProgress progress_;
};

}  // namespace

SchedulerResult schedule_tasks(std::span<const Task> tasks, measure::Runner& runner, TrialStore& store,
                               measure::Budget& budget, const SchedulerOptions& options) {
  return Run(tasks, runner, store, budget, options).run();
}

}  // namespace temper::tuner

#include "tuner/tasks/scheduler.h"

#include <algorithm>

#include "tuner/tasks/task_runner.h"
#include "tuner/tasks/task_starter.h"

namespace temper::tuner {
namespace {

constexpr double survey_share = 0.5;        // Until then, a problem not yet started goes before any search.
constexpr double most_finals_share = 0.4;   // What the finals may take when they need it.
constexpr double ample_finals_share = 0.2;  // What they get if they can use it.
constexpr double most_trial_share = 0.3;    // What one trial may take while there is something else to try.
constexpr double least_round_share = 0.1;   // If the finals leave this much, there is another round.
constexpr double thinking_share = 0.07;     // Past this much of the time so far, searches are hurried.
constexpr double resuming_share = 0.25;     // After this, a problem is resumed only when its turn comes.
constexpr int max_rounds = 3;
constexpr size_t max_surveys_announced = 1000;
constexpr double turn_seconds = 0.2;  // A problem keeps the worker this long, and its data stays in cache.

// A run is crowded if first trials alone would take this many budgets. It then spends none on problems that
// may not fit while there are lighter ones: those whose call is a small part of the budget, and far lighter
// than any that proved too slow.
constexpr double crowded_by = 10;
constexpr double least_calls_in_budget = 1000;
constexpr double lighter_by = 16;

class Scheduler {
 public:
  Scheduler(std::span<const Task> tasks, measure::Runner& runner, TrialStore& store, measure::Budget& budget,
            const SchedulerOptions& options)
      : runner_(runner),
        store_(store),
        budget_(budget),
        options_(options),
        starter_(store, options, progress_.totals),
        task_runner_(runner, store, budget, options, progress_.totals) {
    for (const Task& task : tasks) states_.push_back({&task, task.problem->key(), task.problem->guess()});
  }
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  ~Scheduler() { runner_.seconds_left = measure::Runner::no_deadline; }

  SchedulerResult run() {
    enqueue();
    for (int round = 0; round < max_rounds; ++round) {
      search(budget_.left());
      finish();
      if (budget_.interrupted() || budget_.left() < least_round_share * budget_.total()) break;
    }
    SchedulerResult result{.totals = progress_.totals};
    for (const TaskState& state : states_) {
      TaskResult& task = result.tasks.emplace_back(state.conclude());
      if (options_.keeps_trials && state.search)
        task.kept_trials.assign(state.search->trials().begin(), state.search->trials().end());
    }
    return result;
  }

 private:
  void enqueue() {
    const auto known = store_.problems(store_.context().id);
    for (TaskState& state : states_) {
      failing_alone(state, [&] {
        runner_.check_room(*state.task->problem);
        state.resumes = !state.task->fresh && known.contains(state.key);
        if (state.resumes && budget_.left() > (1 - resuming_share) * budget_.total()) start(state);
        queue_.push_back(&state);
      });
    }
    std::ranges::stable_sort(queue_, std::greater<>(), &TaskState::weight);
    double survey_seconds = 0;
    for (const TaskState* state : queue_) survey_seconds += state->search ? 0 : state->guess.trial_seconds;
    // If the survey can't reach them all, a few slow ones must not use it up.
    if (survey_seconds > survey_share * budget_.total()) {
      std::ranges::stable_sort(queue_, std::greater<>(), [](const TaskState* state) {
        return state->weight() / (state->guess.trial_seconds + measure::slice_seconds);
      });
    }
    is_crowded_ = survey_seconds > crowded_by * budget_.total();
    if (is_crowded_) heaviest_call_seconds_ = budget_.total() / least_calls_in_budget;
    for (size_t i = 0; runner_.lookahead() > 0 && i < std::min(queue_.size(), max_surveys_announced); ++i) {
      if (budget_.left() > 0) announce_survey(*queue_[i]);
    }
  }

  void announce_survey(const TaskState& state) {
    const measure::Problem& problem = *state.task->problem;
    for (const measure::Variant& variant : problem.variants()) {
      if (!state.search || state.search->find(variant.default_candidate()) == nullptr)
        runner_.announce(problem, variant.default_candidate());
    }
  }

  void start(TaskState& state) {
    started_.push_back(&state);
    starter_.start(state, most_trial_share * budget_.total());
  }

  std::optional<Candidate> next_candidate(TaskState& state) {
    if (changed_.empty() || changed_.back() != &state) changed_.push_back(&state);
    const auto planned = std::ranges::count(planned_, &state, &std::pair<TaskState*, Candidate>::first);
    state.searching =
        static_cast<double>(std::ssize(state.search->trials()) + planned) < state.task->most_trials;
    if (!state.searching) return std::nullopt;
    const double before = budget_.elapsed();
    std::optional<Candidate> candidate = state.search->next(
        progress_.totals.thinking_seconds > thinking_share * before ? Effort::hurried : Effort::full);
    progress_.totals.thinking_seconds += budget_.elapsed() - before;
    state.searching = candidate.has_value();
    return candidate;
  }

  // A problem that can't be set up fails alone.
  template <class Body>
  void failing_alone(TaskState& state, Body body) {
    changed_.push_back(&state);
    try {
      body();
    } catch (const measure::SetUpFailed& error) {
      state.failure = error.what();
      state.searching = false;
    }
  }

  void set_deadline(const std::function<double()>& seconds_left) {
    runner_.seconds_left = [this, seconds_left] {
      options_.on_progress(progress_);
      return seconds_left();
    };
  }

  // A race with a left-out default takes about as long as the shortest finals.
  static FinalsCost cost_to_finish(const TaskState& state) {
    const bool has_finals = state.needs_finals();
    const bool has_race = (has_finals && state.task->left_out_default) || state.needs_default_race();
    if (!has_finals && !has_race) return {};
    const FinalsCost finals = finals_cost(*state.task->problem, *state.search);
    const double race = has_race ? finals.least : 0;
    return has_finals ? FinalsCost{finals.least + race, finals.most + race} : FinalsCost{race, race};
  }

  // Each turn weighs all the problems, so only those that have changed are looked into.
  void update_estimates() {
    for (TaskState* state : std::exchange(changed_, {})) {
      const FinalsCost cost = cost_to_finish(*state);
      const FinalsCost before = std::exchange(state->cached_finals_cost, cost);
      finals_cost_.least += cost.least - before.least;
      finals_cost_.most += cost.most - before.most;
      state->cached_gain = state->gain_a_second();
    }
  }

  double finals_reserve(double round_seconds) {
    update_estimates();
    const FinalsCost& total = finals_cost_;
    const double wanted = std::max(total.least, std::min(total.most, ample_finals_share * round_seconds));
    return std::min(wanted, most_finals_share * round_seconds);
  }

  TaskState* choose_turn(double seconds_left) {
    update_estimates();
    const bool surveys_first = budget_.elapsed() < survey_share * budget_.total();
    std::erase_if(queue_, [&](TaskState* state) {
      state->too_slow = state->too_slow || (!state->search && state->guess.trial_seconds > budget_.total());
      return !state->searching || state->too_slow;
    });
    TaskState* best = nullptr;
    TaskState* heavy = nullptr;
    for (TaskState* state : queue_) {
      if (!state->search && state->guess.trial_seconds > seconds_left) continue;
      if (!state->search && state->guess.call_seconds > heaviest_call_seconds_) {
        if (heavy == nullptr || state->guess.call_seconds < heavy->guess.call_seconds) heavy = state;
        continue;
      }
      if (surveys_first && (!state->search || state->search->is_surveying() ||
                            (!state->trusts_store && state->was_under_load())))
        return state;
      if (best == nullptr || state->cached_gain > best->cached_gain) best = state;
    }
    return best != nullptr ? best : heavy;
  }

  // Where the runner compiles ahead, the searches' next candidates are chosen well before their trials, and
  // only a survey takes a turn. Gives the problem whose turn it is, if any.
  TaskState* plan_ahead(double seconds_left) {
    while (true) {
      TaskState* best = choose_turn(seconds_left);
      if (best == nullptr || runner_.lookahead() == 0 || !best->search || !best->trusts_store ||
          best->search->is_surveying())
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
    if (next.first->failure.empty())
      failing_alone(*next.first, [&] { try_within_share(*next.first, next.second); });
  }

  void search(double round_seconds) {
    try {
      while (!budget_.interrupted()) {
        reserve_ = finals_reserve(round_seconds);
        const auto seconds_left = [&] { return budget_.interrupted() ? 0 : budget_.left() - reserve_; };
        if (seconds_left() <= 0) return;
        if (TaskState* state = plan_ahead(seconds_left()); state != nullptr) {
          failing_alone(*state, [&] { take_turn(*state, seconds_left); });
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

  void take_turn(TaskState& state, FunctionRef<double()> seconds_left) {
    if (!state.search) start(state);
    if (!state.trusts_store) {
      set_deadline([this] { return until_search_is_cut(); });
      return starter_.review_stored_trials(state, runner_);
    }
    const bool survey = state.search->is_surveying();
    progress_.phase = survey ? "survey" : "search";
    progress_.label = state.task->label;
    const double end = budget_.elapsed() + std::min(turn_seconds, budget_.total() / 100);
    do {
      const std::optional<Candidate> candidate = next_candidate(state);
      if (candidate) try_within_share(state, *candidate);
    } while (state.searching && seconds_left() > 0 &&
             (survey ? state.search->is_surveying() : budget_.elapsed() < end));
  }

  // One slow or hung trial must not starve the rest. If it is cut short, nothing is known, so nothing is
  // stored.
  void try_within_share(TaskState& state, const Candidate& candidate) {
    set_deadline([this] { return until_search_is_cut(); });
    runner_.wait_for_timing_lock();
    const bool has_baseline = state.baseline() != nullptr;
    const double share = std::max(most_trial_share * budget_.total(), turn_seconds);
    const double end = has_baseline || queue_.size() > 1 ? budget_.elapsed() + share : HUGE_VAL;
    set_deadline([this, end] { return std::min(end - budget_.elapsed(), until_search_is_cut()); });
    try {
      task_runner_.try_left_out_default(state);
      task_runner_.try_candidate(state, candidate);
    } catch (const measure::OutOfTime&) {
      const bool had_its_share = budget_.elapsed() >= end;
      state.too_slow = !has_baseline && !budget_.interrupted() && (had_its_share || queue_.size() == 1);
      if (!had_its_share) throw;
      if (state.too_slow && is_crowded_)
        heaviest_call_seconds_ = std::min(heaviest_call_seconds_, state.guess.call_seconds / lighter_by);
      state.search->set_aside(candidate);
      state.searching = has_baseline;
    }
  }

  // The finals go in order of what they stand to save, each with a share of the time that is left.
  void finish() {
    std::vector<TaskState*> waiting;
    double least_left = 0;
    for (TaskState* state : started_) {
      if (!state->needs_finals() && !state->needs_default_race()) continue;
      waiting.push_back(state);
      least_left += cost_to_finish(*state).least;
    }
    std::ranges::stable_sort(waiting, std::greater<>(), [](const TaskState* state) {
      return static_cast<double>(state->task->count) *
             (state->baseline()->outcome.score() - state->call_seconds());
    });

    progress_.phase = "finals";
    set_deadline([this] { return budget_.left(); });
    try {
      for (TaskState* state : waiting) {
        const double least = cost_to_finish(*state).least;
        const double share = std::max(least, budget_.left() * least / least_left);
        least_left = std::max(least_left - least, 1e-9);
        const double for_finals = state->task->left_out_default ? 0.5 : 1;
        if (for_finals * least / 2 >= budget_.left()) continue;
        progress_.label = state->task->label;
        failing_alone(*state, [&] {
          if (state->needs_finals()) task_runner_.hold_finals(*state, budget_.elapsed() + for_finals * share);
          task_runner_.hold_default_race(*state);
        });
      }
    } catch (const measure::OutOfTime&) {
      return;
    }
  }

  measure::Runner& runner_;
  TrialStore& store_;
  measure::Budget& budget_;
  const SchedulerOptions& options_;
  SchedulerProgress progress_;
  TaskStarter starter_;
  TaskRunner task_runner_;
  std::vector<TaskState> states_;
  std::vector<TaskState*> queue_;  // Those that may still be searched, in the survey's order.
  std::vector<TaskState*> started_;
  std::vector<TaskState*> changed_;  // Since their gains and costs were cached.
  FinalsCost finals_cost_;           // Of them all.
  std::deque<std::pair<TaskState*, Candidate>> planned_;
  double reserve_ = 0;  // For the finals.
  bool is_crowded_ = false;
  double heaviest_call_seconds_ = HUGE_VAL;  // Problems guessed to be heavier wait until the rest are done.
};

}  // namespace

SchedulerResult schedule_tasks(std::span<const Task> tasks, measure::Runner& runner, TrialStore& store,
                               measure::Budget& budget, const SchedulerOptions& options) {
  return Scheduler(tasks, runner, store, budget, options).run();
}

}  // namespace temper::tuner

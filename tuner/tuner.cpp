#include "tuner/tuner.h"

#include <algorithm>

#include "tuner/entrant.h"
#include "tuner/finals.h"

namespace temper {
namespace {

constexpr double survey_share = 0.5;        // Until then, a problem not yet reached goes before any search.
constexpr double most_finals_share = 0.4;   // What the finals may take when they need it.
constexpr double ample_finals_share = 0.2;  // What they get if they can use it.
constexpr double turn_seconds = 0.2;  // A problem keeps the worker this long, and its data stays in cache.

class Run {
 public:
  Run(std::span<const Task> tasks, Runner& runner, TrialStore& store, Budget& budget,
      const TuneOptions& options)
      : runner_(runner), store_(store), budget_(budget), options_(options) {
    for (const Task& task : tasks) entrants_.push_back({&task, task.problem->key(), task.problem->cost()});
  }
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  ~Run() { runner_.seconds_left = Runner::no_deadline; }

  TuneResult run() {
    admit();
    search();
    finish();
    TuneResult result{.totals = progress_};
    for (const Entrant& entrant : entrants_) result.tasks.push_back(entrant.conclude());
    return result;
  }

 private:
  void admit() {
    const auto known = options_.fresh ? std::unordered_set<std::string>() : store_.problems();
    for (Entrant& entrant : entrants_) {
      guard(entrant, [&] {
        runner_.check_room(*entrant.task->problem);
        if (known.contains(entrant.key) && budget_.left() > 0) reach(entrant, true);
        queue_.push_back(&entrant);
      });
    }
    std::ranges::stable_sort(queue_, std::greater<>(), &Entrant::weight);
  }

  void reach(Entrant& entrant, bool resume) {
    entrant.job = std::make_unique<Job>(entrant.task->problem->variants(), options_.search, options_.seed);
    reached_.push_back(&entrant);
    if (resume) {
      for (const Trial& trial : store_.trials(entrant.key)) entrant.job->record(trial);
      entrant.stored = store_.latest_finals(entrant.key);
      progress_.resumed += std::ssize(entrant.job->trials());
    }
    if (const auto& incumbent = entrant.task->incumbent) {
      entrant.job->insist_on(incumbent->winner.candidate);
      if (incumbent->own) entrant.job->insist_on(incumbent->own->candidate);
    }
  }

  // A problem that can't be set up fails alone.
  template <class Body>
  void guard(Entrant& entrant, Body body) {
    try {
      body();
    } catch (const SetUpFailed& error) {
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

  double finals_reserve() const {
    FinalsCost total;
    for (const Entrant* entrant : reached_) {
      const FinalsCost cost = finals_cost(*entrant->task->problem, *entrant->job);
      total = {total.least + cost.least, total.most + cost.most};
    }
    const double wanted = std::max(total.least, std::min(total.most, ample_finals_share * budget_.total()));
    return std::min(wanted, most_finals_share * budget_.total());
  }

  Entrant* choose_turn(double seconds_left) {
    std::erase_if(queue_, [&](const Entrant* entrant) {
      return !entrant->searching || (!entrant->job && entrant->trial_seconds() > seconds_left);
    });
    if (budget_.elapsed() < survey_share * budget_.total()) {
      const auto next =
          std::ranges::find_if(queue_, [](Entrant* e) { return !e->job || e->job->is_surveying(); });
      if (next != queue_.end()) return *next;
    }
    return queue_.empty() ? nullptr : *std::ranges::max_element(queue_, {}, &Entrant::gain_a_second);
  }

  void search() {
    try {
      while (!budget_.interrupted()) {
        const double reserve = finals_reserve();
        const auto seconds_left = [&] { return budget_.interrupted() ? 0 : budget_.left() - reserve; };
        // A trial under way may run a little into the finals' time: stopping it would lose the worker's
        // references.
        set_deadline([this, reserve] {
          return budget_.left() - 0.75 * (budget_.interrupted() ? Budget::grace_seconds : reserve);
        });
        Entrant* entrant = seconds_left() > 0 ? choose_turn(seconds_left()) : nullptr;
        if (entrant == nullptr) return;
        guard(*entrant, [&] { take_turn(*entrant, seconds_left); });
      }
    } catch (const OutOfTime&) {
      return;
    }
  }

  void take_turn(Entrant& entrant, FunctionRef<double()> seconds_left) {
    if (!entrant.job) reach(entrant, false);
    Job& job = *entrant.job;
    const bool survey = job.is_surveying();
    progress_.phase = survey ? "survey" : "search";
    progress_.label = entrant.task->label;
    const double end = budget_.elapsed() + std::min(turn_seconds, budget_.total() / 100);
    do {
      const std::optional<Candidate> candidate = job.next();
      entrant.searching = candidate.has_value();
      if (candidate) try_candidate(entrant, *candidate);
    } while (entrant.searching && seconds_left() > 0 &&
             (survey ? job.is_surveying() : budget_.elapsed() < end));
  }

  void try_candidate(Entrant& entrant, const Candidate& candidate) {
    const Problem& problem = *entrant.task->problem;
    const double start = budget_.elapsed();
    Outcome outcome =
        runner_.measure(problem, candidate, {.hopeless_seconds = 2 * entrant.job->best_seconds()});
    // If a stall of the machine put the plevel choice out, something slower than it could reach the table.
    if (outcome.status == Status::timed_out && candidate == entrant.job->plevel_choice()) {
      outcome = runner_.measure(problem, candidate, {.patience = 2});
    }
    record(entrant, candidate, outcome, budget_.elapsed() - start);
  }

  void record(Entrant& entrant, const Candidate& candidate, const Outcome& outcome, double elapsed_seconds) {
    const Trial trial{candidate, entrant.job->variant_of(candidate).version, outcome, elapsed_seconds};
    store_.add(entrant.key, trial, options_.seed);
    entrant.job->record(trial);
    ++progress_.trials;
    if (!outcome.ok()) {
      ++progress_.failed;
      options_.on_failure(*entrant.task, trial);
    }
  }

  // The finals go in order of what they stand to save, each with a share of the time that is left.
  void finish() {
    std::vector<Entrant*> waiting;
    double least_left = 0;
    for (Entrant* entrant : reached_) {
      if (entrant->baseline() == nullptr) continue;
      if (entrant->stored && entrant->stored->scope == entrant->job->scope() &&
          entrant->can_stand(entrant->stored->ranking)) {
        entrant->decided = entrant->stored->ranking;
        continue;
      }
      waiting.push_back(entrant);
      least_left += finals_cost(*entrant->task->problem, *entrant->job).least;
    }
    std::ranges::stable_sort(waiting, std::greater<>(), [](const Entrant* entrant) {
      return static_cast<double>(entrant->task->count) *
             (entrant->baseline()->outcome.seconds - entrant->call_seconds());
    });

    progress_.phase = "finals";
    set_deadline([this] { return budget_.left(); });
    try {
      for (Entrant* entrant : waiting) {
        const double least = finals_cost(*entrant->task->problem, *entrant->job).least;
        const double share = std::max(least, budget_.left() * least / least_left);
        least_left = std::max(least_left - least, 1e-9);
        if (least / 2 < budget_.left())
          guard(*entrant, [&] { hold_finals(*entrant, budget_.elapsed() + share); });
      }
    } catch (const OutOfTime&) {
      return;
    }
  }

  void hold_finals(Entrant& entrant, double end) {
    progress_.label = entrant.task->label;
    const Ranking* earlier = entrant.earlier();
    const std::optional<Finals> finals =
        run_finals({.problem = *entrant.task->problem,
                    .job = *entrant.job,
                    .runner = runner_,
                    .incumbent = earlier != nullptr ? std::optional(earlier->winner.candidate) : std::nullopt,
                    .allowance = [&] { return std::min(end - budget_.elapsed(), budget_.left()); },
                    .disqualify = [&](const Candidate& candidate,
                                      const Outcome& outcome) { record(entrant, candidate, outcome, 0); }});
    if (!finals) return;
    (finals->decided ? entrant.decided : entrant.undecided) = finals->ranking;
    if (finals->decided) store_.add(entrant.key, StoredFinals{entrant.job->scope(), finals->ranking});
  }

  Runner& runner_;
  TrialStore& store_;
  Budget& budget_;
  const TuneOptions& options_;
  std::vector<Entrant> entrants_;
  std::vector<Entrant*> queue_;  // Those that may still be searched, heaviest first.
  std::vector<Entrant*> reached_;
  Progress progress_;
};

}  // namespace

TuneResult tune(std::span<const Task> tasks, Runner& runner, TrialStore& store, Budget& budget,
                const TuneOptions& options) {
  return Run(tasks, runner, store, budget, options).run();
}

}  // namespace temper

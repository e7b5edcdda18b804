#include "tuner/tune_run.h"

#include <algorithm>

#include "measure/workers/timing_lock.h"
#include "tuner/problems/recorded/recorded_space.h"

namespace temper::tuner {
namespace {

constexpr double usual_budget_seconds = 60;
constexpr int max_failures_shown = 20;

// A run that had nothing left to do is fine, and one whose problems failed says so itself.
bool has_measured_nothing(const TuneResult& result) {
  if (result.totals.trials + result.totals.races > 0) return false;
  return result.totals.unreached > 0 ||
         std::ranges::any_of(result.problems, [](const ProblemResult& problem) {
           return !problem.is_finished && problem.status != TuneStatus::failed;
         });
}

}  // namespace

measure::Budget stoppable_budget(double seconds, const StopToken& stop) {
  return measure::Budget(seconds, [&stop] { return stop.requests.load(); });
}

TuneRun::TuneRun(const TuneRequest& tune_request, const ProgressCallback& callback)
    : request(tune_request),
      progress(callback),
      budget(stoppable_budget(request.budget_seconds > 0 ? request.budget_seconds : usual_budget_seconds,
                              *request.stop)),
      keeps_trials(!request.record.empty()) {}

void TuneRun::announce(const std::string& what, double seconds, const Scope& scope) const {
  const Conditions& conditions = scope.conditions;
  progress.message("tuning {} for {:g} s on {}, {}", what, seconds, conditions.device.text(),
                   conditions_text(scope.target.gpu != nullptr, conditions.threads, conditions.cache));
}

std::vector<TaskResult> TuneRun::run_tasks(const Scope& scope, std::span<const Task> tasks,
                                           measure::Runner& runner, TrialStore& store,
                                           measure::Budget& share) {
  request.stop->on_watched();
  bool said_stopping = false;
  int failures = 0;
  const auto on_progress = [&](const SchedulerProgress& now) {
    if (share.interrupted() && !std::exchange(said_stopping, true))
      progress.message(
          "interrupted: confirming the best so far, then writing the results; interrupt again to skip that");
    progress.status(
        share.elapsed() / share.total(),
        fmt::format("{:.0f}/{:.0f} s, {}, {} failed, {}: {}", share.elapsed(), share.total(),
                    counted(now.totals.trials, "trial"), now.totals.failed_trials, now.phase, now.label));
  };
  const auto on_failure = [&](const Task& task, const measure::Trial& trial) {
    if (++failures <= max_failures_shown)
      progress.message("{}: {}: {}", task.label, trial.candidate.text(), trial.outcome.text());
    if (failures == max_failures_shown) progress.message("further failed trials go only to the store");
  };
  SchedulerResult found = schedule_tasks(tasks, runner, store, share,
                                         {.search = request.search,
                                          .seed = static_cast<uint64_t>(request.seed),
                                          .keeps_trials = keeps_trials,
                                          .on_progress = on_progress,
                                          .on_failure = on_failure});
  result.totals += found.totals;
  for (const ProblemResult& task : found.tasks) {
    ProblemResult& problem = result.problems.emplace_back(task);
    problem.device = scope.conditions.device.text();
    problem.is_gpu = scope.target.gpu != nullptr;
    problem.threads = scope.conditions.threads;
    problem.cache = scope.conditions.cache;
    if (problem.status == TuneStatus::failed) result.ending = Ending::failed;
  }
  return std::move(found.tasks);
}

// With several implementations, which one runs is one more knob.
void TuneRun::write_record(const std::vector<measure::Trial>& trials) const {
  if (trials.empty()) fail("no trial finished, so {} is not written", request.record);
  const bool is_mixed = std::ranges::any_of(
      trials, [&](const measure::Trial& t) { return t.candidate.impl != trials.front().candidate.impl; });
  Record record;
  for (const measure::Trial& trial : trials) {
    record.push_back({trial.candidate.knobs, trial.outcome.time()});
    if (is_mixed || trial.candidate.knobs.empty()) record.back().point.set("impl", trial.candidate.impl);
  }
  replace_file(request.record, {record_text(record, "impl")});
  progress.message("wrote {} to {}", counted(std::ssize(record), "row"), request.record);
}

TuneResult TuneRun::finish() {
  result.seconds = budget.elapsed();
  result.is_cut_short = result.is_cut_short || budget.interrupted();
  if (request.shards.launches()) return std::move(result);  // Its shards have each done the rest.
  if (budget.interrupted()) {
    result.ending = Ending::interrupted;
  } else if (measure::TimingLock::has_waited() && has_measured_nothing(result)) {
    progress.message("temper: nothing was measured: the budget ran out while another run had the device");
    result.ending = std::max(result.ending, request.refresh ? Ending::inconclusive : Ending::failed);
  }
  return std::move(result);
}

}  // namespace temper::tuner

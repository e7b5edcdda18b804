#include "bench/gate/live/paired.h"

#include <algorithm>
#include <list>

#include "bench/gate/live/libraries.h"
#include "bench/gate/live/normal_run.h"
#include "bench/results/result_file.h"
#include "measure/runner.h"

namespace temper::gate {
namespace {

// A benchmark that both sides can run, until it is decided.
struct Comparison {
  const Subject& subject;
  Finding& finding;
  RunPlan plan;
  Decision decision;
  bool has_failed = false;

  bool is_open() const { return !has_failed && decision.next_sample(); }
};

// What running a benchmark once on each side showed.
struct Examined {
  const Subject* subject;
  Finding finding;
  RunPlan plan;

  bool is_runnable() const { return std::ranges::min(finding.seconds) > 0; }
};

// Each pass over the benchmarks has these stages, and a new pair of workers for each.
enum class Stage : uint8_t { short_slices, normal_runs, runs_sharing_a_cpu };

Stage stage_of(const Comparison& comparison) {
  if (comparison.decision.next_sample() == SampleKind::short_slices) return Stage::short_slices;
  return comparison.plan.style == RunStyle::sharing_a_cpu ? Stage::runs_sharing_a_cpu : Stage::normal_runs;
}

// Google Benchmark puts the clock in the name. A manual time may be a device's, which sharing would not
// halve.
RunPlan first_plan(const Subject& subject, bool is_workload) {
  if (is_workload) return {RunStyle::in_slices};
  const auto says = [&](const char* clock) { return subject.name.find(clock) != std::string::npos; };
  return {says("/manual_time") ? RunStyle::one_after_the_other : RunStyle::sharing_a_cpu, says("/real_time")};
}

class Gate {
 public:
  Gate(const PairedOptions& options, measure::Budget& budget)
      : options_(options), budget_(budget), random_(options.seed) {
    for (const size_t side : {base_side, new_side}) files_[side].named = options.pair.programs[side].name;
  }

  // Runs it once on each side. Nothing if it is a workload that neither has.
  std::optional<Examined> examine(const Subject& subject) {
    const bool is_workload = pair()[new_side].kind() == kind_workloads;
    Examined examined{&subject, {.name = subject.name}, first_plan(subject, is_workload)};
    Finding& finding = examined.finding;
    Both<std::optional<Failure>> failures;
    Both<std::optional<Failure>> absences;
    for (const size_t side : {base_side, new_side}) {
      try {
        if (subject.is_listed[side] && !examine(side, examined))
          absences[side] = {finding.note = pair()[side].skip_reason(), Failure::Cause::reported};
      } catch (const WorkerFailed& error) {
        absences[side] = failures[side] = error.failure;
        pair_.reset();
        ++pair_number_;
      }
    }
    const bool has_failure = failures[base_side] || failures[new_side];
    if (is_workload && !has_failure && std::ranges::max(finding.seconds) == 0) return std::nullopt;
    // A new side may skip with a message where the base had an error. An error that is new still fails.
    const auto is_skip = [](const auto& absence) {
      return absence && absence->cause == Failure::Cause::reported;
    };
    const bool is_new_error = failures[new_side] && !failures[base_side];
    finding.settle_presence(!is_new_error && std::ranges::all_of(absences, is_skip) ? absences : failures);
    return examined;
  }

  // Lets the new side end as a program does, since it could crash there too.
  std::optional<Finding> examine_exit() {
    const std::optional<std::string> failure = pair()[new_side].finish();
    pair_.reset();
    if (!failure) return std::nullopt;
    return Finding{.name = "(on exit)", .verdict = Verdict::failed, .note = *failure};
  }

  // What each side has loaded so far.
  const Both<SideFiles>& files() {
    for (const size_t side : {base_side, new_side}) note_files(side);
    return files_;
  }

  void sample(std::list<Comparison>& comparisons) {
    // One that has had its share of the budget waits for the others, unless it is urgent.
    const double share = budget_.left() / static_cast<double>(comparisons.size());
    const auto is_due = [&](const Comparison& comparison) {
      return comparison.is_open() &&
             (comparison.decision.spent_seconds() < share || comparison.decision.is_urgent());
    };
    try {
      for (int64_t pass = 1; budget_.left() > 0; ++pass) {
        const int64_t open = std::ranges::count_if(comparisons, &Comparison::is_open);
        if (open == 0) break;
        options_.progress.status(
            budget_.elapsed() / budget_.total(),
            fmt::format("sample {}: {} of {} undecided", pass, open, comparisons.size()));
        const bool is_any_due = std::ranges::any_of(comparisons, is_due);
        ++pair_number_;
        for (const Stage stage : {Stage::short_slices, Stage::normal_runs, Stage::runs_sharing_a_cpu}) {
          pair_.reset();
          stage_ = stage;
          for (Comparison& comparison : comparisons) {
            if ((is_any_due ? is_due(comparison) : comparison.is_open()) && stage_of(comparison) == stage)
              sample(comparison);
          }
        }
      }
    } catch (const measure::OutOfTime&) {
      pair_.reset();
    }
  }

 private:
  WorkerPair& pair() {
    if (pair_) return *pair_;
    PairOptions options = options_.pair;
    if (stage_ == Stage::runs_sharing_a_cpu) options.threads = 1;
    return pair_.emplace(options, pair_number_);
  }

  void note_files(size_t side) {
    MappedFiles mapped = pair()[side].mapped_files();
    mapped.libraries.merge(files_[side].mapped.libraries);
    files_[side].mapped = std::move(mapped);
  }

  // Says whether the side has the benchmark.
  bool examine(size_t side, Examined& examined) {
    LiveWorker& worker = pair()[side];
    std::optional<Names> choice = worker.ask(examined.subject->request);
    if (choice) {
      choice->resize(4);
      examined.finding.choices[side] = {choice->at(0), choice->at(1), choice->at(2), choice->at(3)};
    }
    const bool has_it = choice && worker.ask({"verify"});
    worker.wait_until_idle();
    if (!has_it) return false;
    const Usage before = worker.usage();
    const double start = measure::steady_seconds();
    const Timing timing = pair().time_briefly(side);
    const double elapsed = measure::steady_seconds() - start;
    worker.wait_until_idle();
    examined.finding.seconds[side] = timing.call_seconds();

    RunPlan& plan = examined.plan;
    plan.expected_seconds = std::max(plan.expected_seconds, elapsed * normal_run_seconds / timing.seconds);
    note_files(side);
    if (plan.style == RunStyle::sharing_a_cpu &&
        (files_[side].mapped.has_device || !computes_alone(before, worker.usage())))
      plan.style = RunStyle::one_after_the_other;
    return true;
  }

  // Says whether the side still has the benchmark.
  bool open(size_t side, const Subject& subject) {
    LiveWorker& worker = pair()[side];
    worker.seconds_left = [end = measure::steady_seconds() + budget_.left()] {
      return end - measure::steady_seconds();
    };
    const bool has_it = worker.ask(subject.request).has_value();
    worker.wait_until_idle();
    return has_it;
  }

  void sample(Comparison& comparison) {
    const SampleKind kind = *comparison.decision.next_sample();
    const double start = budget_.elapsed();
    try {
      for (const size_t side : pair().order()) {
        if (!open(side, comparison.subject)) throw WorkerFailed(side, {"it opened at first, but not later"});
      }
      const std::optional<Sample> sample =
          kind == SampleKind::short_slices
              ? pair().sample_slices(comparison.finding.seconds, comparison.decision.samples_of_slices(),
                                     random_)
              : take_normal_run(pair(), comparison.plan);
      if (sample) return comparison.decision.add(kind, *sample, budget_.elapsed() - start);
      comparison.plan.style = RunStyle::one_after_the_other;
    } catch (const WorkerFailed& error) {
      settle_failure(comparison, error);
    }
    pair_.reset();
  }

  // A failure that takes many iterations to show may be waiting on the other side too.
  void settle_failure(Comparison& comparison, const WorkerFailed& error) {
    Both<std::optional<Failure>> failures;
    failures[error.side] = error.failure;
    comparison.finding.settle_presence(failures);
    comparison.has_failed = true;
    if (error.side == new_side && error.failure.cause != Failure::Cause::reported) return;
    const size_t other = 1 - error.side;
    try {
      if (open(other, comparison.subject))
        pair()[other].time(normal_run_seconds, pair().cpu(), comparison.plan.expected_seconds);
    } catch (const WorkerFailed& second) {
      failures[other] = second.failure;
      comparison.finding.settle_presence(failures);
    }
  }

  const PairedOptions& options_;
  measure::Budget& budget_;
  std::mt19937_64 random_;
  Both<SideFiles> files_;
  Stage stage_ = Stage::short_slices;
  std::optional<WorkerPair> pair_;
  int64_t pair_number_ = 0;
};

void note_passed_over(Findings& findings, const Finding& finding) {
  for (const size_t side : {base_side, new_side}) {
    if (const std::string& reason = finding.choices[side].passed_over; !reason.empty())
      findings.notes.push_back(
          fmt::format("{}: the {} side passed over the table's {}", finding.name, side_names[side], reason));
  }
}

}  // namespace

std::optional<std::vector<Subject>> list_benchmarks(const PairOptions& options) {
  WorkerPair pair(options, 0);
  if (pair[base_side].kind() != pair[new_side].kind()) {
    const size_t binary = pair[base_side].kind() == kind_workloads ? base_side : new_side;
    reject("{} is temper, but {} is a Google Benchmark program", options.programs[binary].name,
           options.programs[1 - binary].name);
  }
  if (pair[base_side].kind() == kind_workloads) return std::nullopt;
  std::vector<Subject> subjects;
  std::map<std::string, size_t> places;
  for (const size_t side : {new_side, base_side}) {
    std::map<std::string, int> occurrences;
    for (const std::string& given : pair[side].ask({"list"}).value_or(Names())) {
      const int occurrence = ++occurrences[given];
      const std::string name = bench::numbered_name(given, occurrence);
      const auto [place, is_new] = places.emplace(name, subjects.size());
      if (is_new) subjects.push_back({name, {"open", given, std::to_string(occurrence)}, {}});
      subjects[place->second].is_listed[side] = true;
    }
  }
  return subjects;
}

void compare_paired(Findings& findings, std::span<const Subject> subjects, const Rules& rules,
                    const PairedOptions& options, measure::Budget& budget) {
  Gate gate(options, budget);
  const auto libraries_in_common = [&] {
    return findings.compares_tables ? Names() : check_libraries(gate.files(), options.allowed_libraries);
  };
  libraries_in_common();  // Most are loaded by now, and a mix-up need not wait for the benchmarks.

  const size_t first = findings.benchmarks.size();
  std::vector<Examined> examined;
  for (const Subject& subject : subjects) {
    options.progress.status(budget.elapsed() / budget.total(),
                            fmt::format("checking {} of {}: {}", &subject - subjects.data() + 1,
                                        subjects.size(), printable(subject.name)));
    if (std::optional<Examined> one = gate.examine(subject)) {
      findings.benchmarks.emplace_back(one->finding).threshold = rules.threshold_of(subject.name);
      note_passed_over(findings, one->finding);
      examined.push_back(std::move(*one));
    } else {
      findings.notes.push_back(fmt::format("neither side runs {}", subject.name));
    }
  }
  if (const Names common = libraries_in_common(); !common.empty())
    findings.notes.push_back("both sides load the same copy of these, so a change in them is not seen: " +
                             join(common));
  if (std::optional<Finding> finding = gate.examine_exit())
    findings.benchmarks.push_back(std::move(*finding));
  if (findings.is_moot()) return;

  const int64_t suite_size = std::ranges::count_if(examined, &Examined::is_runnable);
  std::list<Comparison> comparisons;
  for (size_t i = 0; i < examined.size(); ++i) {
    Finding& finding = findings.benchmarks[first + i];
    if (examined[i].is_runnable())
      comparisons.push_back({*examined[i].subject,
                             finding,
                             examined[i].plan,
                             {finding.threshold, suite_size, finding.seconds}});
  }
  if (comparisons.empty()) return;
  // A run that could use up the budget comes after the others.
  comparisons.sort([&](const Comparison& one, const Comparison& other) {
    return one.plan.expected_seconds < budget.total() && other.plan.expected_seconds >= budget.total();
  });
  gate.sample(comparisons);
  for (Comparison& comparison : comparisons) {
    if (!comparison.has_failed) comparison.decision.conclude(comparison.finding);
  }
}

}  // namespace temper::gate

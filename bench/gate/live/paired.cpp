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
struct Contest {
  const Subject& subject;
  Finding& finding;
  RunPlan plan;
  Decision decision;
  bool has_failed = false;

  Need need() const { return has_failed ? Need::nothing : decision.need(); }
  bool is_open() const { return need() != Need::nothing; }
};

// What running a benchmark once on each side showed.
struct Examined {
  const Subject* subject;
  Finding finding;
  RunPlan plan;

  bool is_runnable() const { return std::ranges::min(finding.seconds) > 0; }
};

// Each pass over the benchmarks has these stages, and a new pair of workers for each.
enum class Stage : uint8_t { short_turns, normal_runs, runs_sharing_a_cpu };

Stage stage_of(const Contest& contest) {
  if (contest.need() == Need::short_turns) return Stage::short_turns;
  return contest.plan.style == RunStyle::sharing_a_cpu ? Stage::runs_sharing_a_cpu : Stage::normal_runs;
}

// Google Benchmark puts the clock in the name. A manual time may be a device's, which sharing would not
// halve.
RunPlan first_plan(const Subject& subject, bool is_workload) {
  if (is_workload) return {RunStyle::in_turns};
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
    Both<std::optional<Failure>> excuses;
    for (const size_t side : {base_side, new_side}) {
      try {
        if (subject.is_listed[side] && !examine(side, examined))
          excuses[side] = {finding.note = pair()[side].excuse(), Failure::Cause::reported};
      } catch (const WorkerFailed& error) {
        excuses[side] = failures[side] = error.failure;
        pair_.reset();
        ++pair_number_;
      }
    }
    const bool has_failure = failures[base_side] || failures[new_side];
    if (is_workload && !has_failure && std::ranges::max(finding.seconds) == 0) return std::nullopt;
    // A new side may skip with a message where the base had an error. An error that is new still fails.
    const auto is_skip = [](const auto& excuse) {
      return excuse && excuse->cause == Failure::Cause::reported;
    };
    const bool is_new_error = failures[new_side] && !failures[base_side];
    finding.settle_presence(!is_new_error && std::ranges::all_of(excuses, is_skip) ? excuses : failures);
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

  void sample(std::list<Contest>& contests) {
    // One that has had its share of the budget waits for the others, unless it is urgent.
    const double share = budget_.left() / static_cast<double>(contests.size());
    const auto has_claim = [&](const Contest& contest) {
      return contest.is_open() && (contest.decision.spent_seconds() < share || contest.decision.is_urgent());
    };
    try {
      for (int64_t pass = 1; budget_.left() > 0; ++pass) {
        const int64_t open = std::ranges::count_if(contests, &Contest::is_open);
        if (open == 0) break;
        options_.on_progress(fmt::format("sample {}: {} of {} undecided", pass, open, contests.size()));
        const bool is_claimed = std::ranges::any_of(contests, has_claim);
        ++pair_number_;
        for (const Stage stage : {Stage::short_turns, Stage::normal_runs, Stage::runs_sharing_a_cpu}) {
          pair_.reset();
          stage_ = stage;
          for (Contest& contest : contests) {
            if ((is_claimed ? has_claim(contest) : contest.is_open()) && stage_of(contest) == stage)
              sample(contest);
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
    worker.stand_back();
    if (!has_it) return false;
    const Usage before = worker.usage();
    const double start = measure::steady_seconds();
    const Timing timing = pair().glance(side);
    const double elapsed = measure::steady_seconds() - start;
    worker.stand_back();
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
    worker.stand_back();
    return has_it;
  }

  void sample(Contest& contest) {
    const Need need = contest.need();
    const double start = budget_.elapsed();
    try {
      for (const size_t side : pair().order()) {
        if (!open(side, contest.subject)) throw WorkerFailed(side, {"it opened at first, but not later"});
      }
      const std::optional<Sample> sample =
          need == Need::short_turns
              ? pair().sample(contest.finding.seconds, contest.decision.count(need), random_)
              : take_normal_run(pair(), contest.plan);
      if (sample) return contest.decision.add(need, *sample, budget_.elapsed() - start);
      contest.plan.style = RunStyle::one_after_the_other;
    } catch (const WorkerFailed& error) {
      settle_failure(contest, error);
    }
    pair_.reset();
  }

  // A failure that takes many iterations to show may be waiting on the other side too.
  void settle_failure(Contest& contest, const WorkerFailed& error) {
    Both<std::optional<Failure>> failures;
    failures[error.side] = error.failure;
    contest.finding.settle_presence(failures);
    contest.has_failed = true;
    if (error.side == new_side && error.failure.cause != Failure::Cause::reported) return;
    const size_t other = 1 - error.side;
    try {
      if (open(other, contest.subject))
        pair()[other].time(normal_run_seconds, pair().cpu(), contest.plan.expected_seconds);
    } catch (const WorkerFailed& second) {
      failures[other] = second.failure;
      contest.finding.settle_presence(failures);
    }
  }

  const PairedOptions& options_;
  measure::Budget& budget_;
  std::mt19937_64 random_;
  Both<SideFiles> files_;
  Stage stage_ = Stage::short_turns;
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
    options.on_progress(fmt::format("checking {} of {}: {}", &subject - subjects.data() + 1, subjects.size(),
                                    printable(subject.name)));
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
  std::list<Contest> contests;
  for (size_t i = 0; i < examined.size(); ++i) {
    Finding& finding = findings.benchmarks[first + i];
    if (examined[i].is_runnable())
      contests.push_back({*examined[i].subject,
                          finding,
                          examined[i].plan,
                          {finding.threshold, suite_size, finding.seconds}});
  }
  if (contests.empty()) return;
  // A run that could use up the budget comes after the others.
  contests.sort([&](const Contest& one, const Contest& other) {
    return one.plan.expected_seconds < budget.total() && other.plan.expected_seconds >= budget.total();
  });
  gate.sample(contests);
  for (Contest& contest : contests) {
    if (!contest.has_failed) contest.decision.conclude(contest.finding);
  }
}

}  // namespace temper::gate

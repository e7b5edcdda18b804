#include "bench/check/paired.h"

#include <algorithm>
#include <list>

#include "bench/check/sequential_test.h"
#include "bench/result_file.h"
#include "tuner/measure/runner.h"
#include "tuner/measure/statistics.h"

namespace temper::check {
namespace {

// A benchmark that both sides can run, until it is decided.
struct Contest {
  const Subject& subject;
  Finding& finding;
  SequentialTest test;
  std::vector<double> base_seconds;
  double spent_seconds = 0;
  bool has_failed = false;

  bool is_open() const { return !has_failed && test.wants_more(); }
};

class Gate {
 public:
  Gate(const PairedOptions& options, Budget& budget)
      : options_(options), budget_(budget), random_(options.seed) {}

  // Runs it once on each side. Nothing if neither has it. Where both do and pass, it has both times.
  std::optional<Finding> examine(const Subject& subject) {
    Finding finding{.name = subject.name};
    Both<std::optional<std::string>> failures;
    for (const size_t side : {base_side, new_side}) {
      try {
        if (subject.is_listed[side]) examine(subject, side, finding);
      } catch (const WorkerFailed& failure) {
        failures[side] = failure.what();
        pair_.reset();
      }
    }
    if (failures == decltype(failures)() && std::ranges::max(finding.seconds) == 0) return std::nullopt;
    finding.settle_presence(failures);
    return finding;
  }

  // Lets the new side end as a program does, since it could crash there too.
  std::optional<Finding> examine_exit() {
    const std::optional<std::string> failure = pair()[new_side].finish();
    pair_.reset();
    if (!failure) return std::nullopt;
    return Finding{.name = "(on exit)", .verdict = Verdict::failed, .note = *failure};
  }

  // A change in one of these reaches both sides, and so can't be seen.
  Names libraries_in_common() {
    Names common;
    std::ranges::set_intersection(pair()[base_side].own_libraries(), pair()[new_side].own_libraries(),
                                  std::back_inserter(common));
    return common;
  }

  void sample(std::list<Contest>& contests) {
    // One that has had its share of the budget waits for the others, unless it may be the regression.
    const double share = budget_.left() / static_cast<double>(contests.size());
    const auto has_claim = [&](const Contest& contest) {
      return contest.is_open() && (contest.spent_seconds < share || contest.test.has_suspicion());
    };
    try {
      for (int64_t pass = 1; budget_.left() > 0; ++pass) {
        const int64_t open = std::ranges::count_if(contests, &Contest::is_open);
        if (open == 0) break;
        options_.on_progress(fmt::format("sample {}: {} of {} undecided", pass, open, contests.size()));
        pair_.reset();
        const bool is_claimed = std::ranges::any_of(contests, has_claim);
        for (Contest& contest : contests) {
          const double start = budget_.elapsed();
          if (is_claimed ? has_claim(contest) : contest.is_open()) sample(contest);
          contest.spent_seconds += budget_.elapsed() - start;
        }
      }
    } catch (const OutOfTime&) {
      pair_.reset();
    }
  }

 private:
  WorkerPair& pair() { return pair_ ? *pair_ : pair_.emplace(options_.pair, pairs_++); }

  void examine(const Subject& subject, size_t side, Finding& finding) {
    LiveWorker& worker = pair()[side];
    std::optional<Names> choice = worker.ask(subject.request);
    if (choice) {
      choice->resize(4);
      finding.choices[side] = {choice->at(0), choice->at(1), choice->at(2), choice->at(3)};
    }
    if (choice && worker.ask({"verify"})) {
      finding.seconds[side] = pair().glance(side);
    } else {
      finding.note = worker.excuse();
    }
    worker.stand_back();
  }

  void sample(Contest& contest) {
    try {
      for (const size_t side : pair().order()) {
        LiveWorker& worker = pair()[side];
        worker.seconds_left = [this] { return budget_.left(); };
        if (!worker.ask(contest.subject.request))
          throw WorkerFailed(side, "it opened at first, but not later");
        worker.stand_back();
      }
      const Sample sample = pair().sample(contest.finding.seconds, std::ssize(contest.base_seconds), random_);
      contest.test.add(sample.ratio);
      contest.base_seconds.push_back(sample.base_seconds);
    } catch (const WorkerFailed& failure) {
      Both<std::optional<std::string>> failures;
      failures[failure.side] = failure.what();
      contest.finding.settle_presence(failures);
      contest.has_failed = true;
      pair_.reset();
    }
  }

  const PairedOptions& options_;
  Budget& budget_;
  std::mt19937_64 random_;
  std::optional<WorkerPair> pair_;
  int64_t pairs_ = 0;
};

// The two times are made to stand in the ratio that pairing found.
void conclude(Contest& contest) {
  Finding& finding = contest.finding;
  contest.test.conclude(finding);
  if (!finding.ratio) return;
  const double seconds = median(contest.base_seconds);
  finding.seconds = {seconds, seconds * finding.ratio->estimate};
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
      const std::string name = numbered_name(given, occurrence);
      const auto [place, is_new] = places.emplace(name, subjects.size());
      if (is_new) subjects.push_back({name, {"open", given, std::to_string(occurrence)}, {}});
      subjects[place->second].is_listed[side] = true;
    }
  }
  return subjects;
}

void compare_paired(Findings& findings, std::span<const Subject> subjects, const Rules& rules,
                    const PairedOptions& options, Budget& budget) {
  Gate gate(options, budget);
  std::vector<std::pair<const Subject*, size_t>> runnable;
  for (const Subject& subject : subjects) {
    options.on_progress(fmt::format("checking {} of {}: {}", &subject - subjects.data() + 1, subjects.size(),
                                    printable(subject.name)));
    std::optional<Finding> finding = gate.examine(subject);
    if (!finding) {
      findings.notes.push_back(fmt::format("neither side runs {}", subject.name));
      continue;
    }
    finding->threshold = rules.threshold_of(subject.name);
    if (std::ranges::min(finding->seconds) > 0) runnable.emplace_back(&subject, findings.benchmarks.size());
    for (const size_t side : {base_side, new_side}) {
      if (const std::string& reason = finding->choices[side].passed_over; !reason.empty())
        findings.notes.push_back(fmt::format("{}: the {} side passed over the table's {}", subject.name,
                                             side_names[side], reason));
    }
    findings.benchmarks.push_back(std::move(*finding));
  }
  if (const Names common = gate.libraries_in_common(); !common.empty() && !findings.compares_tables)
    findings.notes.push_back("both sides load the same copy of these, so a change in them is not seen: " +
                             join(common));
  if (std::optional<Finding> finding = gate.examine_exit())
    findings.benchmarks.push_back(std::move(*finding));
  if (findings.is_moot()) return;

  std::list<Contest> contests;
  for (const auto& [subject, place] : runnable) {
    Finding& finding = findings.benchmarks[place];
    contests.push_back(
        {*subject,
         finding,
         {finding.threshold, std::ssize(runnable), finding.seconds[new_side] / finding.seconds[base_side]}});
  }
  if (contests.empty()) return;
  gate.sample(contests);
  for (Contest& contest : contests) {
    if (!contest.has_failed) conclude(contest);
  }
}

}  // namespace temper::check

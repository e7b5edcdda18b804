// Checks and times the workloads of a suite, alone or against their peers.
#include <deque>

#include "bench/peers/peers.h"
#include "bench/results/bench_file.h"
#include "bench/runs/measurements.h"
#include "measure/budget.h"
#include "measure/sampling/statistics.h"
#include "measure/timing/ceilings.h"
#include "measure/workers/worker_runner.h"
#include "schedules/cpu/kernel_provider.h"
#include "tuner/problems/op_problem.h"

namespace temper::bench {
namespace {

class SuiteBench {
 public:
  SuiteBench(const BenchRequest& request, const Scope& scope, const Suite& suite,
             const ProgressCallback& progress)
      : request_(request),
        scopes_{scope.with(Cache::warm), scope.with(Cache::cold)},
        suite_(suite),
        progress_(progress),
        seconds_left_([stop = request.stop] { return stop->is_requested() ? 0 : HUGE_VAL; }),
        is_finished_(suite.size()) {
    Selector selector(scope.registry, request.selector, progress);
    for (const SuiteItem& item : suite) {
      const Scope& own = scope_of(item);
      const Selection selection = selector.select(own, item);
      const tuner::OpProblem& problem =
          problems_.emplace_back(own.registry, item.workload, own.target, own.filter);
      rows_.push_back({item.label, &problem, selection.chosen, std::string(selection.source())});
      if (request.peers)
        peers_.push_back(
            peer_rows_of(rows_.back(), selection, own.registry, item.workload, own.target, own.filter));
    }
    selector.account_for_misses();
  }

  // A wrong result is never fast, so each choice is checked first, in a worker that is gone before any
  // timing.
  void check_and_time() {
    for_each_row("checking", [&](size_t i, measure::Runner& runner) {
      try {
        const measure::Outcome outcome =
            runner.measure(*rows_[i].problem, rows_[i].candidate, measure::check_only);
        if (!outcome.ok()) rows_[i].failure = outcome.text();
      } catch (const measure::SetUpFailed& error) {
        rows_[i].failure = error.what();
      }
      is_finished_[i] = !rows_[i].failure.empty();
    });
    if (request_.stop->is_requested()) return;
    BenchOptions timing = request_.timing();
    measure::TimingLock lock(scopes_.front().target, progress_);
    timing.on_row = [&](const BenchRow& row) {
      show("timing", &row - rows_.data());
      if (!lock.take(seconds_left_) || request_.stop->is_requested()) throw measure::OutOfTime();
      is_finished_[&row - rows_.data()] = true;
    };
    const std::unique_ptr<Device> device = open_device(scopes_.front().target);
    run_benchmarks(rows_, *device, timing);
    for (size_t i = 0; i < rows_.size(); ++i) hold_against_ceilings(rows_[i], suite_[i]);
  }

  // This takes long, so the output file is kept up to date in case the run is killed. That takes at most a
  // twentieth of the time.
  void race_with_peers(tuner::BenchRun run) {
    const Path out = request_.record.out;
    double due = out.empty() || is_stream(out) ? HUGE_VAL : 0;
    for_each_row("racing", [&](size_t i, measure::Runner& runner) {
      race_peer_rows(peers_[i], runner, request_.timing());
      for (PeerRow& peer : peers_[i]) {
        if (peer.role != Role::ceiling) hold_against_ceilings(peer.row, suite_[i]);
      }
      is_finished_[i] = true;
      const double start = measure::steady_seconds();
      if (start < due) return;
      replace_file(out, {bench_file_text(collect(run))});
      due = start + 20 * (measure::steady_seconds() - start);
    });
  }

  int64_t finished() const { return std::ranges::count(is_finished_, true); }

  // Sets the run's results to those of the finished workloads, and gives its JSON.
  Json collect(tuner::BenchRun& run) const {
    std::vector<BenchRow> rows;
    run.results.clear();
    for (size_t i = 0; i < suite_.size(); ++i) {
      if (!is_finished_[i]) continue;
      const SuiteItem& item = suite_[i];
      for (const PeerRow& peer : request_.peers ? peers_[i] : PeerRows{{rows_[i]}}) {
        const BenchRow& row = rows.emplace_back(peer.row);
        run.results.push_back({item.label, item.workload.key(), scope_of(item).conditions.cache, item.count,
                               item.workload.cost(), row.candidate.text(), row.source, row.failure,
                               row.failure.empty() ? row.seconds : std::vector<double>(), row.counters});
      }
    }
    tuner::BenchRun marked = run;
    if (finished() < std::ssize(suite_))
      marked.conditions["unfinished"] = std::to_string(std::ssize(suite_) - finished());
    return bench_file(marked, rows, request_.timing().repetitions);
  }

 private:
  const Scope& scope_of(const SuiteItem& item) const { return scopes_.at(static_cast<size_t>(item.cache)); }

  void show(std::string_view doing, size_t i) const {
    progress_.status(static_cast<double>(i) / static_cast<double>(rows_.size()),
                     fmt::format("{} {} of {}: {}", doing, i + 1, rows_.size(), rows_[i].label));
  }

  // For a row that was not raced against a roofline of its own. A GPU has no ceilings, and some admit only
  // one process at a time, which must be the worker.
  void hold_against_ceilings(BenchRow& row, const SuiteItem& item) const {
    const Target& target = scope_of(item).target;
    if (target.gpu || !row.failure.empty() || row.seconds.empty() || row.counters.contains(of_roofline))
      return;
    mark_above_ceiling(row.counters, measure::share_of_ceiling(item.workload, measure::median(row.seconds),
                                                               *open_device(target), target));
  }

  void for_each_row(std::string_view doing, FunctionRef<void(size_t, measure::Runner&)> work) {
    for (const Scope& scope : scopes_) {
      std::vector<size_t> mine;
      for (size_t i = 0; i < suite_.size(); ++i) {
        if (&scope_of(suite_[i]) == &scope) mine.push_back(i);
      }
      if (mine.empty()) continue;
      measure::WorkerRunner runner(scope.target, request_.seed, scope.registry.plugins(), progress_);
      runner.seconds_left = seconds_left_;
      for (const size_t i : request_.peers ? mine : std::vector<size_t>()) {
        for (const PeerRow& peer : peers_[i]) {
          if (peer.role != Role::ceiling) runner.announce(*peer.row.problem, peer.row.candidate);
        }
      }
      try {
        for (const size_t i : mine) {
          show(doing, i);
          work(i, runner);
        }
      } catch (const measure::OutOfTime&) {
        return;
      }
    }
  }

  const BenchRequest& request_;
  std::array<Scope, 2> scopes_;  // By Cache.
  const Suite& suite_;
  const ProgressCallback& progress_;
  std::function<double()> seconds_left_;

  // Each of these has one for each workload.
  std::deque<tuner::OpProblem> problems_;
  std::vector<BenchRow> rows_;
  std::vector<PeerRows> peers_;
  std::vector<bool> is_finished_;
};

}  // namespace

Json bench_suite(const BenchRequest& request, const Scope& scope, const Suite& suite, tuner::BenchRun& run,
                 const ProgressCallback& progress) {
  if (suite.empty()) return bench_file(run, {}, 0);
  if (request.peers && !scope.target.gpu &&
      own_microkernels(scope.target).lanes < own_microkernels(parse_target("", 1)).lanes)
    progress.message(
        "note: oneDNN and the CBLAS use this processor's widest instruction set, whatever --target says");
  SuiteBench bench(request, scope, suite, progress);
  request.peers ? bench.race_with_peers(run) : bench.check_and_time();
  if (request.stop->is_requested())
    progress.message("interrupted after {} of {}", bench.finished(), counted(std::ssize(suite), "workload"));
  return bench.collect(run);
}

}  // namespace temper::bench

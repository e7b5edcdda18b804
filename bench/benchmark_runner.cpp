#include "bench/benchmark_runner.h"

#include <benchmark/benchmark.h>

#include <array>
#include <cmath>
#include <sstream>

#include "core/error.h"
#include "measure/trial.h"

namespace temper::bench {
namespace {

// Google Benchmark enters a benchmark many times. One row at a time is kept ready for it.
class ReadyRow {
 public:
  ReadyRow(Device& device, const BenchOptions& options) : device_(device), options_(options) {}

  // The device does the timing, since only it knows when its work has ended.
  void time(BenchRow& row, benchmark::State& state) {
    try {
      measure::Runnable& runnable = ready(row);
      const auto calls = static_cast<int64_t>(state.max_iterations);
      while (state.KeepRunningBatch(calls))
        state.SetIterationTime(runnable.time(calls) * static_cast<double>(calls));
    } catch (const measure::WrongResult& error) {
      row.failure = measure::Outcome{.status = measure::Status::wrong, .detail = error.what()}.text();
    } catch (const std::exception& error) {
      row.failure = error.what();
    }
  }

 private:
  measure::Runnable& ready(const BenchRow& row) {
    if (std::exchange(row_, &row) != &row) {
      options_.on_row(row);
      runnable_.reset();
      fixture_.reset();
      fixture_ = row.problem->set_up(device_, options_.seed);
      runnable_ = fixture_->build(row.candidate);
      runnable_->time(2);
    }
    return *runnable_;
  }

  Device& device_;
  const BenchOptions& options_;
  const BenchRow* row_ = nullptr;
  std::unique_ptr<measure::Fixture> fixture_;
  std::unique_ptr<measure::Runnable> runnable_;
};

class CollectingReporter final : public benchmark::JSONReporter {
 public:
  explicit CollectingReporter(std::span<BenchRow> rows) : rows_(rows) {}

  void ReportRuns(const std::vector<Run>& runs) override {
    std::vector<Run> reported = runs;
    // Bencher would take these for times, and raise alerts on them.
    std::erase_if(reported, [](const Run& run) {
      return run.aggregate_name == "stddev" || run.aggregate_name == "cv";
    });
    for (Run& run : reported) {
      BenchRow& row = rows_[run.family_index];
      if (run.run_type == Run::RT_Iteration && row.failure.empty()) {
        row.seconds.push_back(run.real_accumulated_time / static_cast<double>(run.iterations));
      }
      // JSON has no NaN or infinity.
      std::erase_if(run.counters, [](const auto& counter) { return !std::isfinite(counter.second.value); });
    }
    JSONReporter::ReportRuns(reported);
  }

 private:
  std::span<BenchRow> rows_;
};

using Timer = std::function<void(BenchRow&, benchmark::State&)>;

std::string run_rows(std::span<BenchRow> rows, const BenchOptions& options, const Timer& time) {
  // As flags, these stay out of the benchmarks' names, so runs with different settings can be compared.
  std::string min_time = fmt::format("--benchmark_min_time={}", options.min_seconds);
  std::string repetitions = fmt::format("--benchmark_repetitions={}", options.repetitions);
  std::string program = "temper";
  std::array arguments{program.data(), min_time.data(), repetitions.data()};
  int count = arguments.size();
  benchmark::Initialize(&count, arguments.data());

  // The library escapes text only in part, and passes over names that start with DISABLED_.
  for (BenchRow& row : rows) {
    // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the library owns what it registers.
    benchmark::RegisterBenchmark(
        "row",
        [&time, &row](benchmark::State& state) {
          if (row.failure.empty()) time(row, state);
          if (!row.failure.empty()) return state.SkipWithError("failed");
          if (row.problem == nullptr) return;
          const Cost cost = row.problem->cost();
          state.counters["flops_per_second"] = {cost.flops, benchmark::Counter::kIsIterationInvariantRate};
          state.counters["bytes_per_second"] = {cost.bytes, benchmark::Counter::kIsIterationInvariantRate};
        })
        ->UseManualTime()
        ->Unit(benchmark::kMicrosecond);
  }

  std::ostringstream json;
  CollectingReporter reporter(rows);
  reporter.SetOutputStream(&json);
  benchmark::RunSpecifiedBenchmarks(&reporter, "all");
  benchmark::ClearRegisteredBenchmarks();
  benchmark::Shutdown();
  return json.str();
}

}  // namespace

std::string run_benchmarks(std::span<BenchRow> rows, Device& device, const BenchOptions& options) {
  ReadyRow ready(device, options);
  return run_rows(rows, options, [&](BenchRow& row, benchmark::State& state) { ready.time(row, state); });
}

// Each repetition is one iteration, since any time at all is more than the least that is asked for.
std::string report_benchmarks(std::span<BenchRow> rows, const BenchOptions& options) {
  std::map<const BenchRow*, std::vector<double>> unreported;
  for (BenchRow& row : rows) unreported[&row] = std::exchange(row.seconds, {});
  BenchOptions at_once = options;
  at_once.min_seconds = 1e-15;
  return run_rows(rows, at_once, [&](const BenchRow& row, benchmark::State& state) {
    std::vector<double>& seconds = unreported.at(&row);
    while (state.KeepRunning()) state.SetIterationTime(seconds.at(0));
    seconds.erase(seconds.begin());
  });
}

}  // namespace temper::bench

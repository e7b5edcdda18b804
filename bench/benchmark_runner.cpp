#include "bench/benchmark_runner.h"

#include <benchmark/benchmark.h>

#include <array>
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

class CollectingReporter final : public benchmark::BenchmarkReporter {
 public:
  explicit CollectingReporter(std::span<BenchRow> rows) : rows_(rows) {}

  bool ReportContext(const Context& /*context*/) override { return true; }

  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      BenchRow& row = rows_[run.family_index];
      if (run.run_type != Run::RT_Iteration || !row.failure.empty()) continue;
      row.seconds.push_back(run.real_accumulated_time / static_cast<double>(run.iterations));
      row.iterations = static_cast<int64_t>(run.iterations);
    }
  }

 private:
  std::span<BenchRow> rows_;
};

}  // namespace

void run_benchmarks(std::span<BenchRow> rows, Device& device, const BenchOptions& options) {
  std::string min_time = fmt::format("--benchmark_min_time={}", options.min_seconds);
  std::string repetitions = fmt::format("--benchmark_repetitions={}", options.repetitions);
  std::string program = "temper";
  std::array arguments{program.data(), min_time.data(), repetitions.data()};
  int count = arguments.size();
  benchmark::Initialize(&count, arguments.data());

  // They go by their place, since the library would pass over a name that starts with DISABLED_.
  ReadyRow ready(device, options);
  for (BenchRow& row : rows) {
    const auto time = [&ready, &row](benchmark::State& state) {
      if (row.failure.empty()) ready.time(row, state);
      if (!row.failure.empty()) state.SkipWithError("failed");
    };
    // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the library owns what it registers.
    benchmark::RegisterBenchmark("row", time)->UseManualTime();
  }
  CollectingReporter reporter(rows);
  benchmark::RunSpecifiedBenchmarks(&reporter, "all");
  benchmark::ClearRegisteredBenchmarks();
  benchmark::Shutdown();
}

std::string empty_benchmark_json() {
  std::ostringstream json;
  benchmark::JSONReporter reporter;
  reporter.SetOutputStream(&json);
  benchmark::BenchmarkReporter::Context::executable_name = "temper";
  reporter.ReportContext({});
  reporter.Finalize();
  return json.str();
}

}  // namespace temper::bench

// temper::benchmark_main: Google Benchmark's usual main, which `temper check` can also start as a worker.
//
// It is installed as source, since the library's structs differ from one version to the next, and a project
// may bring its own.
#include <benchmark/benchmark.h>

#include <set>
#include <sstream>
#include <type_traits>

#include "serve.h"

#define main usual_main
static int usual_main(int /*argc*/, char** /*argv*/);
BENCHMARK_MAIN();
#undef main

namespace temper::gate {
namespace {

using Run = benchmark::BenchmarkReporter::Run;

// Version 1.8 changed how a run says that it was skipped, and gave --benchmark_min_time a unit.
template <class AnyRun, class = void>
constexpr bool is_before_1_8 = true;
template <class AnyRun>
constexpr bool is_before_1_8<AnyRun, std::void_t<decltype(AnyRun::skipped)>> = false;

// The reply for a run that failed or was skipped. Empty if it ran.
template <class AnyRun>
Message skip_reply(const AnyRun& run) {
  if constexpr (is_before_1_8<AnyRun>) {
    return run.error_occurred ? Message{"error", run.error_message} : Message{};
  } else {
    using Skipped = decltype(run.skipped);
    if (run.skipped == Skipped::NotSkipped) return {};
    return {run.skipped == Skipped::SkippedWithError ? "error" : "absent", run.skip_message};
  }
}

// Adds up the runs of one benchmark, which may have asked for repetitions, or for only their aggregates.
// Where several have the name, it is that occurrence, from 1.
class Total final : public benchmark::BenchmarkReporter {
 public:
  explicit Total(size_t occurrence) : occurrence_(occurrence) {
    SetOutputStream(&printed);
    SetErrorStream(&printed);
  }

  bool ReportContext(const Context& /*context*/) override { return true; }

  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      seen_.emplace(run.family_index, run.per_family_instance_index);
      if (seen_.size() != occurrence_) continue;
      if (skip_reply_.empty()) skip_reply_ = skip_reply(run);
      if (run.run_type == Run::RT_Iteration || (calls_ == 0 && run.aggregate_name == "mean")) {
        seconds_ += run.real_accumulated_time;
        calls_ += static_cast<int64_t>(run.iterations);
      }
    }
  }

  Message reply() const {
    if (!skip_reply_.empty()) return skip_reply_;
    return calls_ > 0 ? timing_reply(seconds_, calls_) : Message{"error", "it did not run: " + printed.str()};
  }

  std::ostringstream printed;

 private:
  size_t occurrence_;
  std::set<std::pair<int64_t, int64_t>> seen_;
  Message skip_reply_;
  double seconds_ = 0;
  int64_t calls_ = 0;
};

// An extended regular expression that matches only this name.
std::string pattern_for(const std::string& name) {
  std::string pattern = "^";
  for (const char c : name) {
    if (std::strchr(".[\\()*+?{|^$", c) != nullptr) pattern += '\\';
    pattern += c;
  }
  return pattern + "$";
}

class Worker {
 public:
  explicit Worker(char* program) : program_(program) {}

  Message answer(const Message& request) {
    if (request[0] == "list") return list();
    if (request[0] == "verify") return time("0");
    if (request[0] == "time" && request.size() > 1) return time(request[1]);
    if (request[0] != "open" || request.size() < 3) return {"unknown"};
    pattern_ = pattern_for(request[1]);
    occurrence_ = std::strtoul(request[2].c_str(), nullptr, 10);
    return {"ok"};
  }

 private:
  // These flags could be set in the environment.
  void run(Total& total, std::vector<std::string> flags) {
    flags.insert(flags.end(), {"--benchmark_repetitions=1",
                               "--benchmark_out=", "--benchmark_enable_random_interleaving=false"});
    std::vector<char*> arguments(flags.size() + 2);
    arguments[0] = program_;
    for (size_t i = 0; i < flags.size(); ++i) arguments[i + 1] = flags[i].data();
    int count = static_cast<int>(flags.size()) + 1;
    benchmark::Initialize(&count, arguments.data());
    benchmark::RunSpecifiedBenchmarks(&total);
  }

  Message list() {
    Total total(occurrence_);
    std::ostringstream names;
    total.SetOutputStream(&names);
    run(total, {"--benchmark_list_tests=true", "--benchmark_filter=all"});
    Message reply{"ok"};
    std::istringstream lines(names.str());
    for (std::string name; std::getline(lines, name);) reply.push_back(name);
    return reply;
  }

  // The library raises the count of iterations from 1 until a run is that long, and reports the last.
  Message time(const std::string& nanoseconds) {
    const std::string seconds = nanoseconds == "0" ? "1e-12" : nanoseconds + "e-9";
    Total total(occurrence_);
    run(total, {"--benchmark_list_tests=false", "--benchmark_filter=" + pattern_,
                "--benchmark_min_time=" + seconds + (is_before_1_8<Run> ? "" : "s")});
    return total.reply();
  }

  char* program_;
  std::string pattern_;
  size_t occurrence_ = 1;
};

}  // namespace
}  // namespace temper::gate

int main(int argc, char** argv) {
  namespace gate = temper::gate;
  if (!gate::is_started_as_worker(argc, argv)) return usual_main(argc, argv);
  gate::Worker worker(argv[0]);
  gate::serve(gate::kind_benchmarks, [&](const gate::Message& request) { return worker.answer(request); });
  return 0;
}

// Benchmarks that report the times, and have the faults, that SCRIPT gives them. Each line is a name, a tab,
// and microseconds, or `error`, `crash`, `hang`, `late-crash`, `exit-crash`, `spin` or `own-code`. No test
// has to trust a clock.
//
// A time may be followed by `every N MORE` for a cost on each Nth iteration, `first N MORE` for one on the
// first N, `after N MORE` for one on the rest, or `fails N` for an error in the Nth.
#include <benchmark/benchmark.h>
#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <iostream>
#include <sstream>
#include <thread>

namespace {

// It leaves a thread running, as OpenMP does.
void start_spinning() {
  static std::atomic<bool> is_spinning;
  if (is_spinning.exchange(true)) return;
  std::thread([] {
    while (is_spinning) {
    }
  }).detach();
}

// The kernel's pagemap has a word for each page, in which bit 61 says that it is a file's.
bool shares_its_code() {
  const int map = open("/proc/self/pagemap", O_RDONLY);
  const auto page = reinterpret_cast<intptr_t>(&shares_its_code) / sysconf(_SC_PAGESIZE);
  uint64_t word = 0;
  if (pread(map, &word, sizeof word, page * 8) != sizeof word) std::abort();
  close(map);
  return (word >> 61 & 1) != 0;
}

void follow(benchmark::State& state, const std::string& script) {
  static int late_entries = 0;
  std::cout << "chatter" << std::flush;
  if (script == "error") return state.SkipWithError("wrong <sum>");
  if (script == "crash" || (script == "late-crash" && ++late_entries > 4)) {
    std::cerr << " last words\n";
    std::abort();
  }
  if (script == "exit-crash") (void)std::atexit(std::abort);
  if (script == "own-code" && shares_its_code()) return state.SkipWithError("its code is the file's");
  if (script == "hang") pause();
  if (script == "spin") start_spinning();
  double usual = 0;
  std::string when;
  int64_t period = 1;
  double more = 0;
  std::istringstream(script) >> usual >> when >> period >> more;
  for (int64_t count = 1; state.KeepRunning(); ++count) {
    if (when == "fails" && count == period) return state.SkipWithError("out of room");
    const bool is_dear = when == "every" ? count % period == 0 : (when == "first") == (count <= period);
    state.SetIterationTime(1e-6 * ((usual > 0 ? usual : 1000) + (is_dear ? more : 0)));
  }
}

[[maybe_unused]] const bool registered = [] {
  const char* text = std::getenv("SCRIPT");
  std::istringstream lines(text != nullptr ? text : "");
  for (std::string name, script; std::getline(lines, name, '\t') && std::getline(lines, script);) {
    // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the library owns what it registers.
    auto* const added = benchmark::RegisterBenchmark(name.c_str(), follow, script)->UseManualTime();
    if (name == "aggregated") added->Repetitions(3)->ReportAggregatesOnly();
    if (name == "threaded") added->Threads(2)->Unit(benchmark::kMillisecond);
  }
  return true;
}();

}  // namespace

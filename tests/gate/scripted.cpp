// Benchmarks that report the times, and have the faults, that SCRIPT gives them. Each line is a name, a tab,
// and microseconds, or `error`, `crash`, `hang`, `late-crash`, `exit-crash`, `spin` or `own-code`. No test
// has to trust a clock.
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
  const double given = std::strtod(script.c_str(), nullptr);
  for ([[maybe_unused]] auto iteration : state) state.SetIterationTime(1e-6 * (given > 0 ? given : 1000));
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

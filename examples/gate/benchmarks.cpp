// An ordinary Google Benchmark file. Nothing in it knows of temper.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <string>

namespace {

void count_spaces(benchmark::State& state) {
  std::string text;
  for (int64_t i = 0; i < state.range(0); ++i) text += "word ";
  int64_t spaces = 0;
  while (state.KeepRunning()) {
    spaces = std::count(text.begin(), text.end(), ' ');
    benchmark::DoNotOptimize(spaces);
  }
  // The gate fails on this, however fast it was.
  if (spaces != state.range(0)) state.SkipWithError("the count is wrong");
}

BENCHMARK(count_spaces)->Arg(100)->Arg(10000);

}  // namespace

// Twenty benchmarks of the kinds that projects have, for scripts/gate_figures.py. They range from nanoseconds
// to milliseconds, and from registers to DRAM.
//
// An iteration is twenty units of work. The benchmark that SLOWED names does a twenty-first, which is 5%
// more. With THREADS=2, every other benchmark shares its units' work through oneTBB.
#include <benchmark/benchmark.h>
#include <oneapi/tbb/parallel_invoke.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <map>
#include <numeric>
#include <random>
#include <string>
#include <unordered_map>

namespace {

// Some work on data of its own. It is given its number within the iteration.
using Unit = std::function<void(int)>;
constexpr int units = 20;

std::vector<uint32_t> random_words(size_t count) {
  std::vector<uint32_t> words(count);
  std::ranges::generate(words, std::minstd_rand(count));
  return words;
}

// Each unit has a stretch of its own, so together they stream that many times its size.
Unit sum(size_t count) {
  return [count, words = std::vector<uint32_t>(count * (units + 1), 1)](int number) {
    const auto start = words.begin() + number * count;
    benchmark::DoNotOptimize(std::accumulate(start, start + count, 0U));
  };
}

Unit copy(size_t bytes) {
  return [from = std::vector<char>(bytes, 1), to = std::vector<char>(bytes)](int) mutable {
    std::memcpy(to.data(), from.data(), from.size());
    benchmark::ClobberMemory();
  };
}

Unit product(size_t n) {
  return [n, a = std::vector<float>(n * n, 1), y = std::vector<float>(n * n)](int) mutable {
    std::ranges::fill(y, 0);
    for (size_t i = 0; i < n; ++i) {
      for (size_t k = 0; k < n; ++k) {
        for (size_t j = 0; j < n; ++j) y[i * n + j] += a[i * n + k] * a[k * n + j];
      }
    }
    benchmark::ClobberMemory();
  };
}

Unit hash(size_t steps) {
  return [steps, state = uint64_t{1}](int) mutable {
    for (size_t i = 0; i < steps; ++i) state = (state ^ state >> 29) * 0x9e3779b97f4a7c15 + 1;
    benchmark::DoNotOptimize(state);
  };
}

Unit exponentials(size_t count) {
  return [x = std::vector<float>(count, 0.5)](int) {
    for (const float value : x) benchmark::DoNotOptimize(std::exp(value));
  };
}

Unit sort(size_t count) {
  return [words = random_words(count)](int) {
    std::vector<uint32_t> sorted = words;
    std::ranges::sort(sorted);
    benchmark::DoNotOptimize(sorted.data());
  };
}

Unit look_up(size_t count) {
  const std::vector<uint32_t> words = random_words(count);
  std::unordered_map<uint32_t, int> map;
  for (const uint32_t word : words) map[word] = 1;
  return [words, map](int) {
    for (const uint32_t word : words) benchmark::DoNotOptimize(map.at(word));
  };
}

Unit fill_tree(size_t count) {
  return [words = random_words(count)](int) {
    std::map<uint32_t, std::string> map;
    for (const uint32_t word : words) map[word] = std::to_string(word);
    benchmark::DoNotOptimize(map);
  };
}

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// NOLINTBEGIN(clang-analyzer-cplusplus.NewDeleteLeaks): the library owns what it registers.
void add(const std::string& family, Unit (*make)(size_t), std::initializer_list<size_t> sizes) {
  static int added = 0;
  for (const size_t size : sizes) {
    const std::string name = family + "/" + std::to_string(size);
    const int count = units + (name == variable("SLOWED") ? 1 : 0);
    const bool is_shared = variable("THREADS") == "2" && added++ % 2 == 1;
    const auto body = [=, own = std::vector<Unit>()](benchmark::State& state) mutable {
      while (own.size() < (is_shared ? 2U : 1U)) own.push_back(make(size));
      const auto work = [&](size_t thread) {
        for (int number = 0; number < count; ++number) own[thread](number);
      };
      for ([[maybe_unused]] auto iteration : state)
        is_shared ? tbb::parallel_invoke([&] { work(0); }, [&] { work(1); }) : work(0);
    };
    benchmark::RegisterBenchmark(name.c_str(), [body = std::make_shared<std::remove_const_t<decltype(body)>>(
                                                    body)](benchmark::State& state) { (*body)(state); });
  }
}
// NOLINTEND(clang-analyzer-cplusplus.NewDeleteLeaks)

[[maybe_unused]] const bool registered = [] {
  add("hash", hash, {4, 20000});
  add("sum", sum, {256, 8192, 65536, 524288});
  add("copy", copy, {4096, 262144});
  add("product", product, {8, 32, 48, 96});
  add("exponentials", exponentials, {16, 4096});
  add("sort", sort, {64, 1000});
  add("look_up", look_up, {100, 5000});
  add("fill_tree", fill_tree, {10, 500});
  return true;
}();

}  // namespace

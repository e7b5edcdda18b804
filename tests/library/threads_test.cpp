// These also run under ThreadSanitizer.
#include <gmock/gmock.h>
#include <temper/runtime.h>

#include <cstdlib>
#include <filesystem>
#include <thread>

namespace {

constexpr int64_t width = 96;

temper::Plan layer(int threads) {
  std::vector<float> w(width * width, 1);
  return {{},
          "dense {1..200}x96 96x96 then relu then reduce_max axes=1",
          {{"weights", temper::Map{{"w", temper::Tensor(w.data(), {width, width})}}}, {"threads", threads}}};
}

void call_at_many_lengths(const temper::Plan& plan, float value, temper::Workspace workspace) {
  const std::vector<float> x(200 * width, value);
  for (int64_t rows = 200; rows > 0; rows -= 11) {
    std::vector<float> y(rows);
    plan({temper::ConstTensor(x.data(), {rows, width})}, {temper::Tensor(y.data(), {rows, 1})}, workspace);
    EXPECT_THAT(y, testing::Each(value * width));
  }
}

// Half of the callers bring a workspace, and the others borrow one.
void call_from_four_threads(const temper::Plan& plan) {
  std::vector<std::jthread> callers;
  for (int caller = 1; caller <= 4; ++caller) {
    callers.emplace_back([&plan, caller] {
      void* const own =
          caller % 2 == 0 ? std::aligned_alloc(TEMPER_WORKSPACE_ALIGNMENT, plan.workspace_bytes()) : nullptr;
      call_at_many_lengths(plan, static_cast<float>(caller), {own, plan.workspace_bytes()});
      std::free(own);
    });
  }
}

int64_t live_threads() {
  return std::ranges::distance(std::filesystem::directory_iterator("/proc/self/task"));
}

// In a process of its own, where no other test has started oneTBB's threads.
TEST(Threads, AOneThreadPlanStartsNone) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto started = [] {
    const int64_t before = live_threads();
    const temper::Plan plan = layer(1);
    call_at_many_lengths(plan, 1, {});
    return static_cast<int>(live_threads() - before);
  };
  EXPECT_EXIT(std::_Exit(started()), testing::ExitedWithCode(0), "");
}

TEST(Threads, SeveralCallOnePlanAtOnce) { call_from_four_threads(layer(1)); }

TEST(Threads, SeveralCallOneParallelPlanAtOnce) { call_from_four_threads(layer(2)); }

TEST(Threads, EachHasItsOwnLastError) {
  TemperPlan* plan = nullptr;
  temper_plan_create(nullptr, "first 1", nullptr, &plan);
  std::jthread([] {
    TemperPlan* other = nullptr;
    temper_plan_create(nullptr, "second 1", nullptr, &other);
  }).join();
  EXPECT_THAT(temper_last_error(), testing::HasSubstr("first"));
}

}  // namespace

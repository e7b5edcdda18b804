#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <chrono>
#include <stdexcept>
#include <thread>
#include <utility>
#include <vector>

#include "kernels/cpu/parallel.h"

namespace temper::testing {
namespace {

// Each loop reads what the one before wrote, in another order, as a model's kernels do.
void check_loops_in_a_team(int loops) {
  constexpr int64_t items = 61;
  std::vector<int> from(items);
  std::vector<int> to(items);
  std::array<std::atomic<int>, 5> in_slot{};
  cpu::with_team([&] {
    for (int loop = 0; loop < loops; ++loop) {
      const cpu::Sharing sharing{.threads = 1 + loop % 5, .tasks = 1 + loop % 3};
      cpu::parallel_for(sharing, items, [&](cpu::Range range) {
        ASSERT_LT(range.slot, sharing.threads);
        EXPECT_EQ(in_slot[range.slot]++, 0);
        for (int64_t i = range.begin; i < range.end; ++i) to[i] += 1 + from[items - 1 - i];
        --in_slot[range.slot];
      });
      from = std::exchange(to, std::vector<int>(items));
      // The helpers leave, and are called back.
      if (loop % 500 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  });
  EXPECT_THAT(from, ::testing::Each(loops));
}

TEST(Teams, RunEachItemOnceWithASlotOfItsOwn) {
  const std::jthread other(check_loops_in_a_team, 3000);
  check_loops_in_a_team(3000);
}

TEST(Teams, AllowLoopsInsideTasks) {
  std::atomic<int64_t> total = 0;
  const auto inner = [&] {
    cpu::parallel_for({2, 2}, 10, [&](cpu::Range range) { total += range.end - range.begin; });
  };
  cpu::with_team([&] { cpu::parallel_for({2, 2}, 4, [&](cpu::Range) { cpu::with_team(inner); }); });
  EXPECT_EQ(total, 40);
}

TEST(Teams, GiveATasksErrorToTheCaller) {
  const auto failing = [](cpu::Range range) {
    if (range.end == 4) throw std::range_error("the last task");
  };
  EXPECT_THROW(cpu::with_team([&] { cpu::parallel_for({2, 2}, 4, failing); }), std::range_error);
  check_loops_in_a_team(10);
}

}  // namespace
}  // namespace temper::testing

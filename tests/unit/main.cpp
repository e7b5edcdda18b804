#include <gtest/gtest.h>

#include "schedules/builtin.h"
#include "tuner/worker.h"

// Tests that call tune() start this program again as their worker.
int main(int argc, char** argv) {
  temper::Registry registry;
  temper::add_builtins(registry);
  if (temper::tuner::serve_if_worker(registry, argc, argv)) return 0;
  ::testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}

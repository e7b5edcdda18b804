#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "core/system/file.h"
#include "schedules/dispatch/alternatives.h"
#include "schedules/dispatch/table/ranking.h"
#include "schedules/ops/notation.h"

// Tests name the things of every layer without its namespace.
namespace temper::importer {}
namespace temper::measure {}
namespace temper::tuner {}
namespace temper::bench {}

namespace temper::testing {

using namespace importer;
using namespace measure;
using namespace tuner;
using namespace bench;

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

// The built-ins, and the same schedules over 16-lane microkernels for the key "sixteen".
const Registry& registry();

inline Workload workload(std::string_view text) { return parse_workload(registry().ops(), text); }

// "generic", "sixteen", and each instruction set that this machine has.
Names runnable_targets();
// sm_90 and gfx90a; and "cramped", an sm_80 with a grid of 3 blocks, on which every offset takes 64 bits.
Names emulated_targets();

// "cuda" or "rocm", if this machine has one.
Names real_gpus();

inline const auto name_of_test = [](const auto& named) { return named.param; };

// 0, unless --gtest_shuffle --gtest_random_seed=N gives another. --gtest_repeat then walks on from it.
uint64_t chosen_seed();

// A GPU's kernels take a compilation each, so it gets only a random part of a long list of cases, unless
// TEMPER_TEST_EVERY_CASE is set. The test then prints how many it ran.
bool is_left_out(const std::string& target_name, std::mt19937_64& random);

// Beside those above, "two_units" is an emulated sm_90 with two multiprocessors.
Target target_named(const std::string& name, int threads);

// Checks every implementation at its default and at `samples` random valid points, unpromising ones too,
// since
// --knobs and tables can ask for those. Describes the first failure, or gives "".
std::string first_failure(const Workload& work, const std::string& target_name, int samples,
                          std::mt19937_64& random, const Filter& filter = {});

// The same of each implementation's default, on the hard inputs too.
std::string first_failure_on_hard_inputs(const Workload& work, const std::string& target_name, uint64_t seed);

// Runs the alternative's default once, and gives the first output, which is still on the device.
std::unique_ptr<Buffer> call_once(Device& device, const Workload& work, const Target& target,
                                  const Alternative& alternative, const std::vector<const void*>& inputs);

// The message of the InputError that `body` throws, or "accepted".
std::string rejection(const std::function<void()>& body);

// A new, empty folder, removed afterwards.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  Path operator/(const std::string& name) const { return path_ / name; }
  Path write(const std::string& name, std::string_view contents) const;

 private:
  Path path_;
};

inline std::string contents(const Path& path) { return read_file(path, 1 << 30); }

inline Timed timed(std::string impl, Knobs knobs, double seconds) {
  return {{std::move(impl), std::move(knobs)}, 1, {seconds, seconds * 0.9, seconds * 1.1}};
}

}  // namespace temper::testing

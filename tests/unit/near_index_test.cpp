#include "schedules/dispatch/table/near_index.h"

#include <set>

#include "graph/onnx/size_ladder.h"
#include "unit/support.h"

namespace temper::testing {
namespace {

Names keys_near(const NearIndex& index, const std::string& key) {
  Names keys;
  for (const Near& near : index.nearest(key, 3)) keys.push_back(near.key);
  return keys;
}

TEST(NearIndex, ComparesOnlyKeysThatDifferInSizes) {
  NearIndex index;
  for (const char* key :
       {"softmax 8x64", "softmax 32x64", "softmax 9x64:f16", "softmax 9x64 axis=0", "softmax 1x9x64",
        "log_softmax 9x64", "softmax 9x64 then relu", "softmax 0x64", "softmax 99x64", "relu scalar"})
    index.add(key);
  EXPECT_THAT(keys_near(index, "softmax 9x64"), ElementsAre("softmax 8x64", "softmax 32x64"));
  EXPECT_THAT(keys_near(index, "softmax 16x64"), ElementsAre("softmax 32x64", "softmax 8x64"));
  EXPECT_THAT(keys_near(index, "softmax 10x60:f16"), ElementsAre("softmax 9x64:f16"));
  EXPECT_THAT(keys_near(index, "softmax 9x64 axis=1"), ElementsAre());
  EXPECT_THAT(keys_near(index, "softmax 1x64"), ElementsAre());
  EXPECT_THAT(keys_near(index, "relu scalar"), ElementsAre("relu scalar"));
}

TEST(NearIndex, SeesSizesInBoundsAndPassesOverStrides) {
  NearIndex index;
  for (const char* key : {"dense 8x64 9x64", "dense 8x64 9x64 x_strides=80,1", "expand 1x8 shape=4,8",
                          "slice 3x90 axes=1 ends=90 starts=60"})
    index.add(key);
  EXPECT_THAT(keys_near(index, "dense 9x64 9x64 x_strides=4096,1"),
              ElementsAre("dense 8x64 9x64 x_strides=80,1", "dense 8x64 9x64"));
  EXPECT_THAT(keys_near(index, "dense 9x64 9x64"),
              ElementsAre("dense 8x64 9x64", "dense 8x64 9x64 x_strides=80,1"));
  EXPECT_THAT(keys_near(index, "expand 1x9 shape=4,9"), ElementsAre("expand 1x8 shape=4,8"));
  EXPECT_EQ(keys_near(index, "slice 3x70 axes=1 ends=70 starts=69").size(), 1);
  EXPECT_THAT(keys_near(index, "slice 3x90 axes=0 ends=90 starts=60"), ElementsAre());
}

TEST(NearIndex, ReachesEverySizeFromThoseThatTunePicks) {
  const std::vector<graph::SizeList> ranges{{{1, 8}}, {{1, 512}}, {{0, 4096}}};
  const std::vector<Integers> picked = graph::pick_sizes(ranges).value_or(std::vector<Integers>(3));
  const auto key_of = [](int64_t batch, int64_t length, int64_t past) {
    return fmt::format(
        "attention {0}x9x{1}x64 {0}x3x{2}x64 {0}x3x{2}x64 {0}x1x{1}x{2} q_strides={3},64,960,1", batch,
        length, past + length, 960 * length);
  };
  NearIndex index;
  for (const int64_t batch : picked[0]) {
    for (const int64_t length : picked[1]) {
      for (const int64_t past : picked[2]) index.add(key_of(batch, length, past));
    }
  }
  std::mt19937_64 random(chosen_seed());
  const auto up_to = [&](int bits) {
    return static_cast<int64_t>(random() % (uint64_t{2} << random() % bits));
  };
  for (int i = 0; i < 500; ++i) {
    const std::string key = key_of(1 + up_to(3), 1 + up_to(9), up_to(12)) + " k_strides=786432,262144,64,1";
    ASSERT_EQ(index.nearest(key, 1).size(), 1) << key;
  }
}

TEST(NearIndex, AgreesWithLookingAtEveryKey) {
  std::mt19937_64 random(chosen_seed());
  const auto draw = [&] {
    return std::array{1 + random() % 500, 1 + random() % 40, 64 * (1 + random() % 3)};
  };
  const auto key_of = [](const auto& sizes) {
    return fmt::format("relu {}x{}x{}", sizes[0], sizes[1], sizes[2]);
  };
  NearIndex index;
  std::vector<std::array<uint64_t, 3>> added;
  for (int i = 1; i <= 700; ++i) {
    index.add(key_of(added.emplace_back(draw())));
    if (i % 7 != 0) continue;
    const auto wanted = draw();
    std::vector<double> distances;
    for (const auto& sizes : added) {
      double square = 0;
      for (const auto& [from, to] : std::set{std::pair(sizes[0], wanted[0]), std::pair(sizes[1], wanted[1]),
                                             std::pair(sizes[2], wanted[2])})
        square += std::pow(std::log2(from) - std::log2(to), 2);
      if (std::sqrt(square) <= near_distance) distances.push_back(std::sqrt(square));
    }
    std::ranges::sort(distances);
    const std::vector<Near> found = index.nearest(key_of(wanted), 3);
    ASSERT_EQ(found.size(), std::min<size_t>(distances.size(), 3));
    for (size_t j = 0; j < found.size(); ++j) EXPECT_NEAR(found[j].distance, distances[j], 1e-4);
  }
}

}  // namespace
}  // namespace temper::testing

#include "schedules/dispatch/table/near_index.h"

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
      const auto along = [&](int axis) { return std::log2(sizes.at(axis)) - std::log2(wanted.at(axis)); };
      if (const double distance = std::hypot(along(0), along(1), along(2)); distance <= near_distance)
        distances.push_back(distance);
    }
    std::ranges::sort(distances);
    const std::vector<Near> found = index.nearest(key_of(wanted), 3);
    ASSERT_EQ(found.size(), std::min<size_t>(distances.size(), 3));
    for (size_t j = 0; j < found.size(); ++j) EXPECT_NEAR(found[j].distance, distances[j], 1e-4);
  }
}

}  // namespace
}  // namespace temper::testing

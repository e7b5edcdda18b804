// Random attention against the reference. Its inputs must fit in so many ways that the property test draws
// few with groups, masks or lengths.
#include "unit/support.h"

namespace temper::testing {
namespace {

std::string any_attention(std::mt19937_64& random) {
  const auto size = [&](std::vector<int64_t> sizes) { return sizes[random() % sizes.size()]; };
  const auto word = [&](Names words) { return words[random() % words.size()]; };
  const int64_t batch = size({1, 1, 2});
  const int64_t kv_heads = size({1, 2, 3});
  const int64_t heads = kv_heads * size({1, 1, 2, 3, 5});
  const int64_t queries = size({1, 1, 2, 7, 16, 33, 70});
  const int64_t keys = size({1, 5, 16, 47, 130, 270});
  const int64_t head_size = size({3, 16, 21, 32});
  const std::string stored = word({"f32", "f32", "f32", "f32", "f16", "bf16"});
  std::string text =
      fmt::format("attention {0}x{1}x{3}x{5}:{7} {0}x{2}x{4}x{5}:{8} {0}x{2}x{4}x{6}:{8}", batch, heads,
                  kv_heads, queries, keys, head_size, size({1, 16, 23, 80}), word({"f32", stored}), stored);
  if (random() % 2 == 0) {
    text += fmt::format(" {}x{}x{}x{}:{}", size({1, batch}), size({1, 1, heads}), size({1, queries, queries}),
                        keys, word({"f32", stored, "bool"}));
  }
  if (random() % 4 == 0) text += fmt::format(" {}:{}", batch, word({"i32", "i64"}));
  if (random() % 2 == 0) {
    text += fmt::format(" is_causal=1 align={} left_window={}", word({"top_left", "bottom_right"}),
                        size({-1, -1, 0, 20}));
  }
  if (random() % 3 == 0)
    text += fmt::format(" k_strides={},{},{},1", keys * kv_heads * 40, head_size, kv_heads * 40);
  return text + word({"", " nan_to_zero=1"}) + word({"", "", "", " softcap=1.5"}) +
         word({"", "", " transpose_y=1"});
}

class Attention : public ::testing::TestWithParam<std::string> {};

TEST_P(Attention, IsRightWithGroupsMasksLengthsAndWindows) {
  std::mt19937_64 random(std::hash<std::string>()(GetParam()) + chosen_seed());
  for (int i = 0; i < 16; ++i) {
    const Workload work = workload(any_attention(random));
    EXPECT_EQ(first_failure(work, GetParam(), 2, random), "");
    if (i % 8 == 0) {
      EXPECT_EQ(first_failure_on_hard_inputs(work, GetParam(), random()), "");
    }
  }
}

INSTANTIATE_TEST_SUITE_P(On, Attention, ::testing::ValuesIn(runnable_targets()), name_of_test);

TEST(AttentionCost, CountsOnlyTheKeysThatAQuerySees) {
  const auto pairs = [](const std::string& attributes) {
    return workload("attention 1x1x4x1 1x1x6x1 1x1x6x1 " + attributes).cost().flops / 4;
  };
  EXPECT_EQ(pairs(""), 24);
  EXPECT_EQ(pairs("is_causal=1"), 1 + 2 + 3 + 4);
  EXPECT_EQ(pairs("is_causal=1 align=bottom_right"), 3 + 4 + 5 + 6);
  EXPECT_EQ(pairs("is_causal=1 align=bottom_right left_window=3"), 3 + 4 + 4 + 4);
}

}  // namespace
}  // namespace temper::testing

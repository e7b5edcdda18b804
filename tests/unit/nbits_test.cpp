// Products and gathers with weights that are quantised in blocks.
#include "kernels/reference/nbits.h"

#include "schedules/dispatch/extents.h"
#include "schedules/dispatch/prepare.h"
#include "schedules/dispatch/select.h"
#include "schedules/nbits/nbits.h"
#include "unit/support.h"

namespace temper::testing {
namespace {

// Random inputs for a workload whose floats are all f32.
struct BlockedInputs {
  std::vector<std::vector<float>> words;

  explicit BlockedInputs(const Workload& work) {
    std::mt19937_64 random(chosen_seed());
    std::normal_distribution<float> normal;
    for (const TensorType& type : work.inputs()) {
      std::vector<float>& data = words.emplace_back(type.bytes() / float_bytes + 1);
      for (int64_t i = 0; i < type.elements(); ++i) {
        const auto bits = static_cast<double>(random() % 256);
        write_element(data.data(), type.dtype, i,
                      is_float(type.dtype) ? normal(random) : wrap_to(type.dtype, bits));
      }
    }
  }

  std::vector<const void*> addresses() const {
    std::vector<const void*> result(words.size());
    std::ranges::transform(words, result.begin(), [](const auto& data) { return data.data(); });
    return result;
  }
};

std::vector<float> result_of_blocked(const Plan& plan, const std::vector<const void*>& inputs, int64_t count,
                                     const Integers& extents = {}) {
  std::vector<float> y(count);
  const HostMemory workspace(plan.workspace_bytes);
  const std::array<void*, 1> outputs{y.data()};
  plan.call({inputs, outputs, workspace.data(), nullptr, extents});
  return y;
}

class NbitsOn : public ::testing::TestWithParam<std::string> {
 protected:
  // Calls body(implementation, plan) with the default of each of the target's own, at its full width.
  void for_each_plan(const Workload& work, Constants& constants,
                     const std::function<void(const Implementation&, const Plan&)>& body) const {
    const Target target = target_named(GetParam(), 1);
    for (const Alternative& one : find_alternatives(registry(), work, target, own())) {
      if (one.obstacle) continue;
      SCOPED_TRACE(one.name());
      body(*one.implementation,
           prepare(registry(), work, target, {one.name(), one.default_knobs}, constants));
    }
  }

  static Filter own() {
    return {.exclude = GetParam().starts_with("avx") ? Names{"generic", "generic.int8"} : Names{},
            .no_extern = true};
  }
};

TEST_P(NbitsOn, IsRightInEveryFormat) {
  std::mt19937_64 random(chosen_seed());
  for (const char* text : {
           "1x544 83x544:u4 83x17",
           "2x256 17x256:u8 17x1 17x1:f16 block_size=256 weights=dynamic",
           "3x40 33x64:u4 33x2:f16 33x2:u4 33",
           "4x24:bf16 24x35:i4 3x35 block_size=8 transpose_b=false",
           "5x261 261x3:i8 1x3 1x3:i8 block_size=261 transpose_b=false",
           "7x48:f16 35x48:i4 35x3:bf16 35x3 block_size=16",
           "13x13 13x18:u4 3x18 block_size=5 transpose_b=false weights=dynamic",
           "14x128 70x128:u4 70x2 70x2:u4 block_size=64 weights=dynamic",
           "17x800 33x800:u8 33x25",
       }) {
    const Workload work = workload(fmt::format("nbits_dense {} accuracy_level=4", text));
    EXPECT_EQ(first_failure(work, GetParam(), 2, random, own()), "") << text;
  }
}

TEST_P(NbitsOn, HasOneSmallPackForAllRowsAndArithmetics) {
  const auto with_rows = [](int rows) {
    return workload(fmt::format("nbits_dense {}x256 32x256:u4 32x8 32x8:u4 accuracy_level=4", rows));
  };
  const BlockedInputs inputs(with_rows(9));
  Constants constants(inputs.addresses(), /*max_forms=*/1);
  for (const int rows : {1, 9}) {
    for_each_plan(with_rows(rows), constants,
                  [](const Implementation&, const Plan& plan) { EXPECT_EQ(plan.pack.parts.size(), 3); });
  }
  // Only the zero points grow, to a byte each.
  EXPECT_EQ(constants.packed_bytes(), 32 * (128 + 8 * 4 + 8));
}

TEST_P(NbitsOn, TakesFewerRowsAtCallTime) {
  const auto with_rows = [](int64_t rows) {
    return workload(fmt::format("nbits_dense {}x72 21x72:i4 21x3 21 accuracy_level=4", rows));
  };
  const BlockedInputs inputs(with_rows(13));
  Constants constants(inputs.addresses());
  for_each_plan(with_rows(13), constants, [&](const Implementation& implementation, const Plan& plan) {
    const std::vector<float> all = result_of_blocked(plan, inputs.addresses(), 13 * 21);
    for (const int64_t rows : {2, 4, 5}) {
      const auto extents = shared_extents(implementation, with_rows(13), with_rows(rows));
      ASSERT_TRUE(extents);
      std::vector<float> expected(all.begin(), all.begin() + rows * 21);
      expected.resize(all.size());
      EXPECT_THAT(result_of_blocked(plan, inputs.addresses(), 13 * 21, extents->smaller),
                  ::testing::Pointwise(::testing::FloatNear(1e-3F), expected));
    }
  });
}

TEST_P(NbitsOn, KeepsANanOrAnInfinityInItsRow) {
  for (const int rows : {3, 13}) {
    const Workload work = workload(fmt::format("nbits_dense {}x64 5x64:u4 5x2 accuracy_level=4", rows));
    BlockedInputs inputs(work);
    inputs.words[0][3] = NAN;
    inputs.words[0][64 + 40] = -INFINITY;
    Constants constants(inputs.addresses());
    for_each_plan(work, constants, [&](const Implementation&, const Plan& plan) {
      const std::vector<float> y = result_of_blocked(plan, inputs.addresses(), rows * 5);
      for (size_t i = 0; i < y.size(); ++i) EXPECT_EQ(std::isfinite(y[i]), i >= 10) << i;
    });
  }
}

TEST_P(NbitsOn, GathersInsideTheTableWhateverTheIndices) {
  const Workload work = workload("gather_quantized 3x7:i4 6:i32 3x2 3x2:i4 block_size=4");
  const BlockedInputs inputs(work);
  const std::array<int32_t, 6> indices{0, 2, -3, -1, INT32_MIN, INT32_MAX};
  std::vector<const void*> addresses = inputs.addresses();
  addresses[1] = indices.data();
  Constants constants({});
  for_each_plan(work, constants, [&](const Implementation&, const Plan& plan) {
    const std::vector<float> y = result_of_blocked(plan, addresses, 6 * 7);
    for (size_t i = 14; i < y.size(); ++i) EXPECT_EQ(y[i], y[i % 14]) << i;
  });
}

INSTANTIATE_TEST_SUITE_P(Targets, NbitsOn, ::testing::ValuesIn(runnable_targets()), name_of_test);

// With the identity as its weights, the product gives x back as it was quantised.
TEST(Nbits, QuantizesXToHalfAStepOfItsBlock) {
  const Workload work = workload("nbits_dense 1x64 64x64:i8 64x2 accuracy_level=4");
  BlockedInputs inputs(work);
  std::vector<float>& x = inputs.words[0];
  x[40] = 1000;
  for (int i = 0; i < 64 * 64; ++i) write_element(inputs.words[1].data(), DType::i8, i, i % 65 == 0 ? 1 : 0);
  std::ranges::fill(inputs.words[2], 1.0F);
  const std::vector<reference::Input> data{
      {x.data()}, {inputs.words[1].data(), DType::i8}, {inputs.words[2].data()}};
  const reference::Reference quantized = reference::nbits_dense_in_bytes(nbits_shape(work.anchor()), data);
  for (int k = 0; k < 64; ++k) {
    const auto block = std::span(x).subspan(k / 32 * 32, 32);
    const double step =
        std::abs(std::ranges::max(block, {}, [](float value) { return std::abs(value); })) / 127;
    EXPECT_NEAR(quantized(k).value, x[k], 0.5001 * step);
    EXPECT_NEAR(std::remainder(quantized(k).value, step), 0, 1e-4 * step);
  }
}

TEST(Nbits, QuantizesXOnlyWhereTheModelAllowsIt) {
  for (int level = 0; level <= 4; ++level) {
    const Workload work = workload(fmt::format("nbits_dense 1x64 8x64:u4 8x2 accuracy_level={}", level));
    EXPECT_EQ(untuned_choice(registry(), work, target_named("generic", 1)).impl,
              level == 4 ? "generic.int8" : "generic");
  }
}

TEST(Nbits, TakesItsBlocksFromTheTypeToo) {
  const auto same = [](const std::string& typed, const std::string& plain) {
    EXPECT_EQ(workload(typed).text(), workload(plain).text());
  };
  same("nbits_dense 1x64 8x64:u4:q1x16z 8x4 8x4:u4", "nbits_dense 1x64 8x64:u4 8x4 8x4:u4 block_size=16");
  same("nbits_dense 1x64 64x8:i8:q0x1 1x8 transpose_b=false",
       "nbits_dense 1x64 64x8:i8 1x8 transpose_b=false block_size=64");
  same("gather_quantized 8x64:u4:q1x32 3:i64 8x2", "gather_quantized 8x64:u4 3:i64 8x2");
  const auto refusal = [](const std::string& rest) {
    return rejection([&] { workload("nbits_dense 1x64 8x64:u4:" + rest); });
  };
  EXPECT_THAT(refusal("q2x32 4x2"), HasSubstr("must lie along K"));
  EXPECT_THAT(refusal("q1x32z 8x2"), HasSubstr("zero points must follow"));
  EXPECT_THAT(refusal("q1x32 8x2 8x2:u4"), HasSubstr("needs a z"));
  EXPECT_THAT(refusal("q1x32 8x2 block_size=16"), HasSubstr("block_size is 16"));
}

}  // namespace
}  // namespace temper::testing

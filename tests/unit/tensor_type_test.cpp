// Layouts, quantisation and 4-bit elements in a tensor's type, and the packing of constant inputs.
#include <array>
#include <numeric>

#include "core/tensor/element.h"
#include "schedules/dispatch/prepare.h"
#include "schedules/dispatch/select.h"
#include "unit/support.h"

namespace temper::testing {
namespace {

TEST(TensorTypes, PrintAsTheyAreParsed) {
  for (const char* text : {"1x8x8x4:NHWC", "1x2x8x8x16:f16:NCHWc", "64x96:i4:q1x32z",
                           "1x8x8x4:u8:NHWC:q0x0x0x0z", "scalar:i8:qscalar"})
    EXPECT_EQ(parse_tensor_type(text).text(), text);
  EXPECT_EQ(parse_tensor_type("1X4x8x8:Float32:nchw").text(), "1x4x8x8");
  EXPECT_THAT(scale_shape(parse_tensor_type("64x100:i4:q1x32")), ElementsAre(64, 4));
  EXPECT_THAT(scale_shape(parse_tensor_type("64x100:i8:q0x1")), ElementsAre(100));
  EXPECT_THAT(scale_shape(parse_tensor_type("64x100:i8:q0x0")), ElementsAre());
}

// ONNX puts the first of two elements in the low half of a byte.
TEST(TensorTypes, TwoFourBitElementsShareAByte) {
  EXPECT_EQ(parse_tensor_type("3x3:int4").bytes(), 5);
  std::array<uint8_t, 2> bytes{};
  for (int64_t i = 0; const double value : {-1.0, 2.9, 99.0, -99.0})
    write_element(bytes.data(), DType::i4, i++, value);
  EXPECT_THAT(bytes, ElementsAre(0x2f, 0x87));
  EXPECT_EQ(read_element(bytes.data(), DType::i4, 3), -8);
  EXPECT_EQ(read_element(bytes.data(), DType::u4, 0), 15);
  EXPECT_EQ(wrap_to(DType::i4, 9), -7);
}

TEST(TensorTypes, AWorkloadHasOneKeyHoweverItsTypesAreSpelt) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"global_max_pool 1x8x8x4:NHWC", "global_max_pool 1x8x8x4 layout=NHWC"},
      {"dense 1x8 3x8:i8:q1x0 3", "dense 1x8 3x8:i8 3"},
      {"dense 1x8 8x3:i8:q0x1 3 transpose_b=false", "dense 1x8 8x3:i8 3 transpose_b=false"},
      {"dense 1x8 3x8:i8:q0x0 scalar 3", "dense 1x8 3x8:i8 scalar 3"}};
  for (const auto& [typed, key] : cases) {
    EXPECT_EQ(workload(typed).key(), key);
    EXPECT_TRUE(workload(typed).anchor().inputs == workload(key).anchor().inputs) << key;
  }
}

TEST(TensorTypes, WhatNoKernelTakesIsRefused) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"dense 1x64 3x64:i4 3", "i8; nbits_dense takes such weights"},
      {"dense 1x64 3x64:i8:q1x32 3x2", "nbits_dense takes them in blocks"},
      {"dense 1x64 3x64:i8:q1x0z 3 3:i8", "takes no zero points; nbits_dense does"},
      {"dense 1x64 3x64:i8:q0x1 64", "along another axis than N"},
      {"dense 1x64 3x64:i8:q1x0", "its scale must follow it"},
      {"dense 1x64 3x64:i8:q0x0 3", "scale must be scalar"},
      {"dense 1x64:i8 3x64:i8:q1x0 3", "no kernel scales a product of i8s"},
      {"relu 4:i8:q0", "no kernel takes it quantised"},
      {"relu 4:q0", "its elements are not integers"},
      {"relu 4x4:i8:q1", "a block size for each axis"},
      {"relu 4:NHWC:f16", "in that order"},
      {"softmax 1x8x8x4:NHWC", "takes no layout"},
      {"global_max_pool 1x8x8x4:NHWC layout=NCHW", "x is 1x8x8x4:NHWC but layout is NCHW"},
      {"global_max_pool 1x8x4:NCHWc", "two channel axes"},
      {"reorder 1x4x8x8 out_layout=NHWC then global_max_pool", "needs layout=NHWC"},
      {"reorder 1x4x8x8 out_layout=NHWC then relu then global_max_pool", "needs layout=NHWC"},
      {"reorder 1x24x8x8 out_layout=NCHWc", "needs a block"},
      {"reorder 1x24x8x8 out_layout=NCHWc block=16", "must divide the 24 channels"},
      {"reorder 1x3x8x8x8:NCHWc out_layout=NCHWc block=6", "one must divide the other"}};
  for (const auto& [text, message] : cases)
    EXPECT_THAT(rejection([&] { workload(text); }), HasSubstr(message));
}

// Small integers, so that every result is exact.
class PackedConstants : public ::testing::Test {
 protected:
  PackedConstants() { std::iota(w.begin(), w.end(), int8_t{-20}); }

  Plan plan_with(std::vector<const void*> constant) const {
    Constants constants(std::move(constant));
    return prepare(registry(), dense, target, untuned_choice(registry(), dense, target), constants);
  }

  std::vector<float> result_of(const Plan& plan, std::array<const void*, 4> inputs) const {
    std::vector<float> y(6 * 5);
    const HostMemory workspace(plan.workspace_bytes);
    plan.call({inputs, std::array<void*, 1>{y.data()}, workspace.data()});
    return {y.end() - 5, y.end()};
  }

  const Workload dense = workload("dense 6x8 5x8:i8 5 5:bf16");
  const Target target = target_named("generic", 1);
  const std::vector<float> x = std::vector<float>(6 * 8, 1);
  std::array<int8_t, 5 * 8> w{};  // The sums of its rows are -132, -68, -4, 60 and 124.
  const std::array<float, 5> scale{1, 2, 3, 4, 5};
  const std::array<uint16_t, 5> ones{0x3f80, 0x3f80, 0x3f80, 0x3f80, 0x3f80};
  const std::array<uint16_t, 5> zeros{};
};

TEST_F(PackedConstants, ACallNeedsNoneOfTheInputsThatThePackConsumed) {
  const Plan plan = plan_with({nullptr, w.data(), scale.data(), ones.data()});
  EXPECT_EQ(plan.pack.parts.size(), 3);
  EXPECT_THAT(result_of(plan, {x.data(), nullptr, nullptr, nullptr}), ElementsAre(-131, -135, -11, 241, 621));
}

TEST_F(PackedConstants, ABiasThatIsNotConstantIsReadInEachCall) {
  const Plan plan = plan_with({nullptr, w.data(), scale.data(), nullptr});
  EXPECT_EQ(plan.pack.part_for(3), nullptr);
  EXPECT_THAT(result_of(plan, {x.data(), nullptr, nullptr, ones.data()}),
              ElementsAre(-131, -135, -11, 241, 621));
  EXPECT_THAT(result_of(plan, {x.data(), nullptr, nullptr, zeros.data()}),
              ElementsAre(-132, -136, -12, 240, 620));
}

}  // namespace
}  // namespace temper::testing

// The 8-bit kernels on the cases that each of their paths exists for. Random ones are in
// quantized_property_test.cpp.
#include "unit/support.h"

namespace temper::testing {
namespace {

class ByteKernels : public ::testing::TestWithParam<std::string> {
 protected:
  static void expect_right(const Names& workloads) {
    std::mt19937_64 random(chosen_seed());
    for (const std::string& text : workloads)
      EXPECT_EQ(first_failure(workload(text), GetParam(), 1, random, {.no_extern = true}), "");
  }
};

TEST_P(ByteKernels, MultiplyAnyOperands) {
  expect_right(
      {"integer_dense 7x70:u8 37x70:i8",
       "integer_dense 2x1x3x7:i8 3x7x65:u8 scalar:i8 65:u8 transpose_b=false", "integer_dense 3x0:u8 5x0:i8",
       "integer_dense 0x4:u8 5x4:i8", "dynamic_dense 2x5x33 17x33:u8 17 17:u8 17 weights=dynamic then gelu",
       "dense 9x21:i8 19x21:i8 19:i32 x_strides=40,1 then cast to=f32", "dynamic_quantize_linear 3x67"});
}

TEST_P(ByteKernels, FinishTheirSumsThemselves) {
  const std::string real = "quantized_dense 7x8:u8 69x8:i8 scalar scalar:u8 69 ";
  const std::string dequantized = real + "scalar scalar:u8 69:i32 then dequantize_linear scalar scalar:u8 ";
  expect_right(
      {real + "69 then quantize_linear scalar scalar:i8 then dequantize_linear scalar scalar:i8 then "
              "add_quantized 7x69:u8 scalar scalar:u8 then quantize_linear scalar scalar:u8",
       real + "then quantize_linear scalar scalar:u8 then cast to=f32", real + "scalar scalar:i8",
       real + "69 then add 7x69 then relu",
       real + "69:i32 then clip min=0 max=6 then quantize_linear scalar scalar:i8",
       dequantized +
           "then add_quantized 7x69:i8 scalar scalar:i8 then relu then quantize_linear scalar scalar:u8",
       dequantized + "then sigmoid then quantize_linear scalar scalar:u8"});
}

TEST_P(ByteKernels, ConvolveAnyImages) {
  expect_right(
      {"integer_conv 1x4x7x4:u8 9x4x3x3:i8 pads=1,1,1,1 layout=NHWC",
       "integer_conv 1x5x5x8:u8 6x4x3x3:u8 scalar:u8 6:u8 group=2 dilations=2,2 pads=2,2,2,2 layout=NHWC",
       // NOLINTNEXTLINE(bugprone-suspicious-missing-comma)
       "quantize_linear 1x3x9x9 scalar scalar:i8 then quantized_conv 8x3x7x7:i8 scalar scalar:i8 8 scalar "
       "scalar:u8 strides=2,2 pads=3,3,3,3 out_layout=NHWC",
       "integer_conv 1x4x5x67:i8 67x1x3x3:u8 scalar:i8 67:u8 group=67 strides=2,2 pads=1,1,1,1 layout=NHWC",
       "integer_conv 1x3x7x7:u8 3x1x7x2:i8 scalar:u8 scalar:i8 group=3 pads=2,0,1,1",
       "integer_conv 1x3x4x4x2:u8 2x1x2x2x3:i8 scalar:u8 group=2 pads=1,0,1,0,1,1 layout=NHWC"});
}

TEST_P(ByteKernels, SkipThePaddingAtTheSides) {
  expect_right(
      {"integer_conv 2x7x7x128:u8 128x128x3x3:i8 pads=1,1,1,1 layout=NHWC",
       "integer_conv 1x5x6x16:u8 1024x16x3x3:i8 pads=1,1,1,1 layout=NHWC",
       "integer_conv 1x9x13x130:u8 127x130x2x5:u8 scalar:u8 127:u8 pads=0,3,1,1 strides=1,2 layout=NHWC",
       "integer_conv 1x128x2x3x8:u8 128x128x1x2x2:i8 pads=0,0,0,0,1,2 dilations=1,1,2"});
}

// The hard inputs have such weights.
TEST_P(ByteKernels, AddSmallWeightsInSixteenBitsOnlyWhereThatIsExact) {
  for (const char* text :
       {"integer_dense 7x1022:u8 53x1022:i8 scalar:u8 53:i8",
        "integer_dense 1x2x333:i8 2x333x9:i8 transpose_b=false",
        "integer_conv 1x5x4x42:u8 20x42x3x3:i8 scalar:u8 pads=1,1,1,1 layout=NHWC",
        "integer_conv 1x5x5x80:u8 18x40x3x3:i8 group=2 pads=2,2,2,2 dilations=2,2 layout=NHWC"})
    EXPECT_EQ(first_failure_on_hard_inputs(workload(text), GetParam(), chosen_seed()), "");
}

INSTANTIATE_TEST_SUITE_P(Targets, ByteKernels, ::testing::ValuesIn(runnable_targets()), name_of_test);

}  // namespace
}  // namespace temper::testing

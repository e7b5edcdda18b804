#include "unit/support.h"

namespace temper::testing {
namespace {

TEST(Notation, CanonicalTextOmitsDefaultsSortsAndNormalises) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"dense 128x768:f32 3072x768 3072 weights=const transpose_b=true", "dense 128x768 3072x768 3072"},
      {"DENSE\t128X768:FP32 768X64:Float32 Weights=Dynamic transpose_b=0",
       "dense 128x768 768x64 transpose_b=false weights=dynamic"},
      {"dense 128 x 768, 64\u00d7768", "dense 128x768 64x768"},
      {"softmax 4x5x6 axis=2", "softmax 4x5x6"},
      {"softmax 4x5x6 axis = -2", "softmax 4x5x6 axis=1"},
      {"reduce_sum 4x5x6 keepdims=false axes=-1,0", "reduce_sum 4x5x6 axes=0,2 keepdims=0"},
      {"ReduceMean 4x5 axes=[1, 0]", "reduce_mean 4x5"},
      {"MaxPool 1x2x8x8 strides=1,1 pads=0, 0, 0, 0 kernel_shape=(3,3) layout=nchw",
       "max_pool 1x2x8x8 kernel_shape=3,3"},
      {"Conv 1x2x8x8 4x2x3x3 kernel_shape=3,3 strides=1,1 group=1 auto_pad=VALID out_layout=NCHW",
       "conv 1x2x8x8 4x2x3x3"},
      {"conv 1x8x7x2:NHWC 4x2x3x3 strides=2,2 auto_pad=SAME_UPPER",
       "conv 1x8x7x2 4x2x3x3 layout=NHWC pads=0,1,1,1 strides=2,2"},
      {"ConvTranspose 1x2x5 2x4x3 strides=2 pads=1,1 output_padding=1",
       "conv_transpose 1x2x5 2x4x3 pads=1,0 strides=2"},
      {"conv_transpose 1x2x5x5 2x4x3x3 strides=2,2 output_shape=8,12",
       "conv_transpose 1x2x5x5 2x4x3x3 output_padding=0,1 pads=2,0,1,0 strides=2,2"},
      {"add 3072 128x3072", "add 3072 128x3072"},
      {"dense 2x4:f16 3x4 out_dtype=Float16 alpha=1.0 x_strides=4,1", "dense 2x4:f16 3x4"},
      {"slice 4x9x5 starts=0,-2 ends=9223372036854775807,-99 steps=1,-2",
       "slice 4x9x5 axes=1 ends=0 starts=7 steps=-2"},
      {"transpose 2x3 perm=1,0", "transpose 2x3"},
      {"clip 4 min=-inf max=6.0", "clip 4 max=6"},
      {"mul SCALAR 007x2", "mul scalar 7x2"},
      {"dense 4x8 2x8 THEN add _ 4x2 then mul 2 _ then relu _",
       "dense 4x8 2x8 then add 4x2 then mul 2 _ then relu"}};
  for (const auto& [typed, canonical] : cases) {
    EXPECT_EQ(workload(typed).text(), canonical);
    EXPECT_EQ(workload(canonical).text(), canonical);
  }
}

TEST(Notation, OnlyTheKeyOrdersCommutativeInputs) {
  EXPECT_EQ(workload("add 3072 128x3072").key(), "add 128x3072 3072");
  EXPECT_EQ(workload("mul 4x1 1x4").key(), workload("mul 1x4 4x1").key());
  EXPECT_EQ(workload("relu 4 then add 2x4 _").key(), "relu 4 then add 2x4");
  EXPECT_NE(workload("dense 2x8 4x8").key(), workload("dense 4x8 2x8").key());
}

TEST(Notation, InfersOutputShapes) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"dense 3x5 5x7 7 transpose_b=false", "3x7"},
      {"batch_matmul 2x1x5x3 4x7x5 transpose_a=true", "2x4x3x7"},
      {"reduce_sum 2x3x4 axes=1 keepdims=0", "2x4"},
      {"reduce_sum 2x3x4 keepdims=0", "scalar"},
      {"global_average_pool 2x7x7x5 layout=NHWC", "2x1x1x5"},
      {"max_pool 1x64x112x112 kernel_shape=3,3 strides=2,2 pads=1,1,1,1", "1x64x56x56"},
      {"max_pool 1x1x4x4 kernel_shape=3,3 strides=2,2 ceil_mode=1", "1x1x2x2"},
      {"max_pool 1x1x3 kernel_shape=2 strides=2 pads=1,1 ceil_mode=1", "1x1x2"},
      {"max_pool 1x1x9 kernel_shape=3 dilations=3", "1x1x3"},
      {"average_pool 1x5x5x3 kernel_shape=3,3 strides=2,2 auto_pad=SAME_UPPER layout=NHWC", "1x3x3x3"},
      {"conv 1x3x224x224 64x3x7x7 strides=2,2 pads=3,3,3,3 out_layout=NHWC", "1x112x112x64"},
      {"conv 1x2x9x4 12x8x3 dilations=3 layout=NCHWc", "1x3x3x4"},
      {"conv_transpose 0x6x5 6x4x3 group=2 strides=4 auto_pad=SAME_LOWER", "0x8x20"},
      {"add 0x1 1x5", "0x5"},
      {"relu 3 then mul 2x1", "2x3"}};
  for (const auto& [text, shape] : cases) EXPECT_EQ(workload(text).output().text(), shape) << text;
}

TEST(Notation, ARejectionNamesTheOpTheRuleAndTheValue) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"dense 128x768 3072x769", "dense: x is 128x768 but w is 3072x769; their last sizes must match"},
      {"dence 1x2 3x2", "unknown op 'dence'; did you mean 'dense'?"},
      {"dense 1x2", "dense: takes the inputs (x, w, [bias]), but got 1 shape"},
      {"dense 1x2x3 3x3", "dense: x is 1x2x3, but must have 2 axes"},
      {"dense 1x2 3x2 4", "bias must be 3"},
      {"dense 1x2 3x2:f64", "dense: w is f64, but must be f32"},
      {"dense 1x2:i8 3x2", "i8 data needs i8 on both sides"},
      {"dense 1x2 3x2:i8 2", "scale must be 3"},
      {"dense 1x2 3x2 3 3", "takes the inputs (x, w, [bias]), but got 4 shapes"},
      {"dense 4x8 3x8 x_strides=7,1", "would overlap"},
      {"add 2:f16 2", "their dtypes must match"},
      {"cast 2 to=f64", "to is 'f64', but must be"},
      {"clip 2 min=low", "min is 'low', but must be a number"},
      {"clip 3:i8 min=200", "fits in i8"},
      {"lrn 1x3x1 size=1 bias=-1", "bias is -1, but must not be negative"},
      {"transpose 2x3 perm=0,0", "each number below 2 once"},
      {"slice 4 starts=0 ends=1,2", "equally long"},
      {"concat 2x3 2x4 axis=0", "the same sizes, except along axis 0"},
      {"resize 1x1x2x2", "give either sizes or scales"},
      {"binarize_pack 4x33", "a multiple of 32"},
      {"arg_max 0x3", "no element to choose"},
      {"dense 1x2 3x2:flaot32", "did you mean 'float32'?"},
      {"dense 1x2 3x2 wieghts=const", "dense: unknown attribute 'wieghts'; did you mean 'weights'?"},
      {"dense 1x2 3x2 weights=dinamic", "did you mean 'dynamic'?"},
      {"dense 1x2 3x2 transpose_b=maybe", "transpose_b is 'maybe', but must be true|false"},
      {"batch_matmul 2x3x4 5x3x4", "their batch sizes must match or be 1"},
      {"relu -4x3", "'-4x3' is not a shape"},
      {"relu 4x", "'4x' is not a shape"},
      {"relu 99999999999999999999", "overflows"},
      {"relu 4294967296x4294967296", "overflows"},
      {"relu 0x4294967296x4294967296", "overflows"},
      {"add 4294967296x1 1x4294967296", "add: the output: the size of 4294967296x4294967296 overflows"},
      {"relu 1x1x1x1x1x1x1x1x1", "the limit is 8"},
      {"add 4x3 2", "their sizes must match or be 1"},
      {"softmax 4x3 axis=2", "softmax: axis has 2, but x is 4x3, whose axes are -2 to 1"},
      {"softmax 4x3 axis=1 axis=0", "given twice"},
      {"reduce_sum 4x3 axes=1,-1", "names axis 1 twice"},
      {"max_pool 1x1x4x4", "attribute kernel_shape is required"},
      {"max_pool 1x1x4x4 kernel_shape=3", "needs 2 values"},
      {"max_pool 1x1x4x4 kernel_shape=5,5", "spans 5, but the padded input has only 4"},
      {"max_pool 1x1x4x4 kernel_shape=2,2 strides=0,1", "strides is '0,1', but must be integers >= 1"},
      {"max_pool 1x1x4x4 kernel_shape=2,2 pads=2,0,0,0", "a pad must be smaller than the window"},
      {"max_pool 1x1x4x4 kernel_shape=2147483647,2147483647 auto_pad=same_upper",
       "at most 8 times the image"},
      {"conv 4x3 4x3", "conv: x is 4x3, but must have a batch axis, a channel axis and 1 to 3 spatial axes"},
      {"conv 1x1x2x2x2x2 1x1x1x1x1x1", "1 to 3 spatial axes"},
      {"conv 1x3x8x8 4x3x3", "x is 1x3x8x8, so w must have 4 axes, but it is 4x3x3"},
      {"conv 1x3x8 4x3x0", "w is 4x3x0, but a window can't be empty"},
      {"conv 1x3x8 4x3x3 kernel_shape=2", "kernel_shape is 2, but w is 4x3x3"},
      {"conv 1x6x8 4x2x3 group=3", "its first size must be a multiple of group, which is 3"},
      {"conv 1x6x8 4x2x3 group=2", "x is 1x6x8, with 6 channels, but w is 4x2x3, which takes 4 in 2 groups"},
      {"conv_transpose 1x3x8 4x3x3", "with 3 channels, but w is 4x3x3, which takes 4"},
      {"conv 1x3x8 4x3x3 1x4", "bias is 1x4, but must be 4, one value for each output channel"},
      {"conv 1x3x8:i8 4x3x3:i8", "x is i8, but must be f32"},
      {"conv 1x3x8 4x3x3 pads=1", "pads is 1, but x is 1x3x8, which needs 2 values"},
      {"conv 1x3x8 4x3x3 pads=1,1 auto_pad=VALID", "pads can't be given with auto_pad=VALID"},
      {"conv 1x3x8 4x3x3 dilations=4", "the window spans 9, but the padded input has only 8"},
      {"conv 1x1x8x4 6x4x3 layout=NCHWc", "x has blocks of 4, which must divide the 6 output channels too"},
      {"conv_transpose 1x3x2 3x4x3 pads=2,2", "these pads leave nothing of its output"},
      {"conv_transpose 1x3x2 3x4x3 output_padding=1,1",
       "output_padding is 1,1, but x is 1x3x2, which needs 1"},
      {"conv 1x1x8 1x1x99999999999 dilations=2147483647", "a window must span less than 2^31"},
      {"conv_transpose 1x1x8 1x1x1 strides=2147483647", "an axis must span less than 2^31"},
      {"conv 1x0x8 0x99999999999x1 group=2147483647", "its channels: the size of"},
      {"conv 0x0x8 99999999999x0x1", "may multiply to at most 2^24"},
      {"conv 1x1x1x1 1x1x1x1 pads=2147483647,2147483647,0,0", "must be under 2^60"},
      {"conv_transpose 0x1x2x2 1x1x1x1 strides=300,300", "they may multiply to at most 65536"},
      {"integer_dense 4x8:u8 3x8:i8 3:i8", "x is u8 but x_zero_point is i8; their dtypes must match"},
      {"integer_dense 4x8:u8 3x8:i8 4:u8", "x_zero_point is 4:u8, but must be a scalar"},
      {"integer_conv 1x2x8:u8 3x2x1:i8 scalar:u8 2:i8",
       "must be a scalar, or 3, one value for each output channel"},
      {"quantized_dense 4x8:u8 3x8:i8 scalar 3",
       "[w_zero_point], [y_scale], [y_zero_point], [bias]), but got 4"},
      {"quantized_dense 4x8:u8 3x8:i8 scalar scalar:u8 3 scalar",
       "if it is y_scale, y_zero_point must follow it"},
      {"quantized_dense 4x8:u8 3x8:i8 scalar scalar:u8 3 scalar 3:i32",
       "y_zero_point is i32, but must be u8 or i8"},
      {"quantized_dense 4x8:u8 3x8:i8 scalar scalar:u8 3 scalar scalar:u8 3",
       "must be i32 where the result is quantised"},
      {"dynamic_dense 4x8:u8 3x8:i8 3", "x is u8, but must be f32"},
      {"dynamic_dense 4x8 3x8:i8", "takes the inputs (x, w, w_scale, [w_zero_point], [bias]), but got 2"},
      {"relu 4 then", "expected an op"},
      {"relu _", "only after 'then'"}};
  for (const auto& [text, message] : cases)
    EXPECT_THAT(rejection([&] { workload(text); }), HasSubstr(message));
}

TEST(Cost, OfAConvIsAMultiplyAddForEachWeightAtEachPositionOfTheWindow) {
  EXPECT_EQ(workload("conv 2x6x9 4x3x3 group=2 strides=2").cost().flops, 2 * 2 * 36 * 4);
  EXPECT_EQ(workload("conv_transpose 2x4x4 4x3x3 group=2 strides=2").cost().flops, 2 * 2 * 36 * 4);
}

OpSchema variadic_schema(int version) {
  return {.name = "join",
          .since_version = version,
          .inputs = {{"x", "T", Arity::variadic}},
          .outputs = {{"y", "T"}},
          .types = {{"T", {DType::f32, DType::f16}}},
          .infer = [](const Stage& stage) { return Shape{std::ssize(stage.inputs)}; }};
}

TEST(Cost, CountsOnlyTheBytesThatACallTouches) {
  const std::map<std::string, double> floats_touched{
      {"add 10x8 8", 80 + 8 + 80},
      {"gather 1000x8 5:i32", 40 + 5 + 40},
      {"gather 2x8 5:i32", 16 + 5 + 40},
      {"gather_elements 4x1000 4x3:i32 axis=1", 12 + 12 + 12},
      {"gather_nd 100x100x8 5x2:i32", 40 + 10 + 40},
      {"slice 1000x8 starts=0 ends=2", 16 + 16},
      {"add 1000x8 1000x8 then slice starts=0 ends=2", 16 + 16 + 16},
      {"softmax 10x8 then slice starts=0 ends=2", 80 + 16},
      {"expand 8 shape=10,8", 8 + 80},
      {"max_pool 1x3x8x8 kernel_shape=1,2 strides=2,4", 3 * 4 * 4 + 3 * 4 * 2},
      {"max_pool 1x1x9 kernel_shape=3 strides=2 dilations=2", 5 + 3},
      {"max_pool 1x3x8x8 kernel_shape=3,3 strides=2,2 pads=1,1,1,1", 3 * 64 + 3 * 16},
      {"conv 1x2x8 3x2x1 strides=4", 2 * 2 + 6 + 3 * 2},
      {"resize 1x1x100x100 sizes=10,10", 100 + 100},
      {"dense 0x8 100x8", 0}};
  for (const auto& [text, floats] : floats_touched)
    EXPECT_EQ(workload(text).cost().bytes, 4 * floats) << text;
  EXPECT_EQ(workload("gather 1000x8 5:i32").tensor_bytes(), 4 * (8000 + 5 + 40));
}

TEST(Schemas, TheNewestVersionAnswersUnlessOneIsAskedFor) {
  OpTable ops;
  for (const int version : {13, 2, 18}) ops.add(variadic_schema(version));
  EXPECT_EQ(ops.find("join")->since_version, 18);
  EXPECT_EQ(ops.find("join", 17)->since_version, 13);
  EXPECT_THAT(rejection([&] { ops.find("join", 1); }), HasSubstr("no version as old as 1"));
  EXPECT_THAT(rejection([&] { ops.add(variadic_schema(13)); }), HasSubstr("already registered"));
}

TEST(Schemas, ADtypeVariableHasOneBinding) {
  OpTable ops;
  ops.add(variadic_schema(1));
  EXPECT_EQ(parse_workload(ops, "join 1:half 2:f16 3:fp16").output().text(), "3:f16");
  EXPECT_THAT(rejection([&] { parse_workload(ops, "join 1:f16 2"); }), HasSubstr("their dtypes must match"));
  EXPECT_THAT(rejection([&] { parse_workload(ops, "join"); }), HasSubstr("(x...), but got 0 shapes"));
}

}  // namespace
}  // namespace temper::testing

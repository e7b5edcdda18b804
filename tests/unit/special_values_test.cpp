// Inputs that random numbers never give, with the right values written out, on every implementation.
#include <cmath>
#include <thread>

#include "core/system/memory.h"
#include "core/tensor/element.h"
#include "schedules/dispatch/prepare.h"
#include "unit/support.h"

namespace temper::testing {
namespace {

using Floats = std::vector<float>;

constexpr float inf = INFINITY;
constexpr float nan = NAN;

Floats floats_in(const void* address, const TensorType& type) {
  Floats output(type.elements());
  for (int64_t i = 0; i < std::ssize(output); ++i)
    output[i] = static_cast<float>(read_element(address, type.dtype, i));
  return output;
}

class SpecialValues : public ::testing::TestWithParam<std::string> {
 protected:
  static void expect(const std::string& text, const std::vector<Floats>& inputs, const Floats& expected,
                     float error = 0) {
    const Workload parsed = workload(text);
    const Target target = target_named(GetParam(), 2);
    const auto device = open_device(target);
    std::vector<std::unique_ptr<Buffer>> stored;
    std::vector<const void*> addresses;
    for (const TensorType& type : parsed.inputs()) {
      const Floats& values = inputs.at(stored.size());
      ASSERT_EQ(values.size(), type.elements()) << text;
      // On a CPU, one element in, so that no input is aligned to a vector.
      const int64_t skipped = target.gpu ? 0 : size_of(type.dtype);
      Buffer& buffer = *stored.emplace_back(device->allocate(type.bytes() + skipped, Placement::aligned));
      for (int64_t i = 0; i < std::ssize(values); ++i)
        write_element(buffer.host() + skipped, type.dtype, i, values[i]);
      buffer.upload();
      addresses.push_back(static_cast<std::byte*>(buffer.address()) + skipped);
    }
    for (const Alternative& alternative : find_alternatives(registry(), parsed, target, {})) {
      if (alternative.obstacle) continue;
      const auto output = call_once(*device, parsed, target, alternative, addresses);
      output->download();
      EXPECT_THAT(floats_in(output->host(), parsed.output()),
                  ::testing::Pointwise(::testing::NanSensitiveFloatNear(error), expected))
          << text << " on " << alternative.name();
    }
  }

  // Holds the op's float64 reference to the values too.
  static void expect_by_definition(const std::string& text, const std::vector<Floats>& inputs,
                                   const Floats& expected) {
    const Stage stage = workload(text).stages.front();
    std::vector<reference::Input> data;
    data.reserve(inputs.size());
    for (const Floats& input : inputs) data.push_back({.data = input.data()});
    const reference::Reference definition = stage.op->reference(stage, data);
    Floats defined(stage.output().elements());
    for (int64_t i = 0; i < std::ssize(defined); ++i) defined[i] = static_cast<float>(definition(i).value);
    EXPECT_EQ(defined, expected) << text;
    if (!target_named(GetParam(), 1).gpu) expect(text, inputs, expected);
  }

  static Floats with(Floats values, size_t position, float value) {
    values.at(position) = value;
    return values;
  }
};

// One running f32 sum would be off by 6e-4 of the total.
TEST_P(SpecialValues, ALongSumOfOneSignStaysAccurate) {
  if (target_named(GetParam(), 1).gpu) GTEST_SKIP() << "gpu_test.cpp has a size that suits the emulator";
  constexpr int64_t depth = 65536 + 3;
  constexpr float total = 0.1F * depth;
  for (const int64_t rows : {1, 5}) {
    for (const char* form : {"dense {0}x{1} 2x{1}", "batch_matmul 1x{0}x{1} 1x{1}x2 transpose_b=false"}) {
      expect(fmt::format(fmt::runtime(form), rows, depth), {Floats(rows * depth, 0.1F), Floats(2 * depth, 1)},
             Floats(rows * 2, total), 4e-5F * total);
    }
  }
}

TEST_P(SpecialValues, AFusedQuantisationKeepsZeroUnderASubnormalScale) {
  if (target_named(GetParam(), 1).gpu) GTEST_SKIP() << "these paths are the CPU kernels'";
  for (const std::string tail : {"", " then cast to=f32"}) {
    expect(
        "quantized_dense 1x2:u8 2x2:i8 scalar scalar:u8 scalar then quantize_linear scalar scalar:u8" + tail,
        {{1, 1}, {1, -1, 1, 1}, {1}, {0}, {1}, {1e-39}, {7}}, {7, 255});
  }
}

// The first three are the examples in ONNX's documents.
TEST_P(SpecialValues, QuantisedOpsGiveOnnxsIntegers) {
  expect_by_definition("dynamic_quantize_linear 6", {{0, 2, -3, -2.5, 1.34, 0.5}},
                       {153, 255, 0, 26, 221, 179});
  expect_by_definition(
      "quantized_dense 2x4:u8 4x3:u8 scalar scalar:u8 scalar scalar:u8 scalar scalar:u8 transpose_b=false",
      {{208, 236, 0, 238, 3, 214, 255, 29},
       {152, 51, 244, 60, 26, 255, 0, 127, 246, 127, 254, 247},
       {0.0066},
       {113},
       {0.00705},
       {114},
       {0.0107},
       {118}},
      {168, 115, 255, 1, 66, 151});
  expect_by_definition("integer_conv 1x1x3x3:u8 1x1x2x2:u8 scalar:u8 pads=1,1,1,1",
                       {{2, 3, 4, 5, 6, 7, 8, 9, 10}, {1, 1, 1, 1}, {1}},
                       {1, 3, 5, 3, 5, 12, 16, 9, 11, 24, 28, 15, 7, 15, 17, 9});
  expect_by_definition("dynamic_quantize_linear 3", {{0, 0, 0}}, {0, 0, 0});
  expect_by_definition("dynamic_dense 1x2 1x2:i8 scalar 1", {{0, 0}, {5, 7}, {2}, {3}}, {3});
  // The scale is 2, so x is -128 and 127 steps from its zero point.
  expect_by_definition("dynamic_dense 1x2 1x2:i8 scalar", {{-255, 255}, {1, 2}, {0.5}}, {126});
  expect_by_definition("integer_dense 1x64:u8 1x64:i8", {Floats(64, 255), Floats(64, -128)}, {-2088960});
}

TEST_P(SpecialValues, TiesRoundToEvenBeforeTheZeroPointIsAdded) {
  const Floats halves{-3, -1, 1, 3, 5, 127, -128};
  expect("quantize_linear 7 scalar scalar:i8", {halves, {2}, {101}}, {99, 101, 101, 103, 103, 127, 37});
  expect_by_definition("quantized_dense 1x1:u8 7x1:i8 scalar scalar:u8 scalar scalar scalar:u8",
                       {{8}, halves, {1}, {7}, {1}, {2}, {1}}, {0, 1, 1, 3, 3, 65, 0});
  expect("quantize_linear 5 scalar scalar:u8", {{3e9, -3e9, inf, -inf, nan}, {1}, {7}}, {255, 0, 255, 0, 0});
}

TEST_P(SpecialValues, EachBlockHasItsOwnScaleAndZeroPoint) {
  const Floats integers{0, 15, 9, 8, 1, 2};
  expect_by_definition("nbits_dense 1x3 2x3:u4 2x2 block_size=2", {{1, 10, 100}, integers, {1, 2, -1, 0.5}},
                       {262, -230});
  expect_by_definition("gather_quantized 2x3:u4 2:i64 2x2 2x2:u4 block_size=2",
                       {integers, {-1, 0}, {1, 2, -1, 0.5}, {15, 0, 7, 4}}, {-1, 6, -1, -15, 0, 18});
}

TEST_P(SpecialValues, NanSurvivesAtEveryPosition) {
  const Floats zeros(37, 0);
  for (size_t at = 0; at < zeros.size(); ++at) {
    const Floats x = with(zeros, at, nan);
    for (const char* op :
         {"relu 37", "gelu 37", "gelu 37 approximate=tanh", "tanh 37", "erf 37", "swish 37:f16",
          "clip 37:bf16 min=-1 max=1", "elu 37", "sign 37", "round 37", "mish 37"}) {
      expect(op, {x}, x);
    }
    expect("exp 37", {x}, with(Floats(37, 1), at, nan));
    for (const char* op : {"max 37 37", "min 37 37"}) {
      expect(op, {x, zeros}, x);
      expect(op, {zeros, x}, x);
    }
    for (const char* op :
         {"reduce_max 37", "reduce_min 37", "reduce_log_sum_exp 37", "global_max_pool 1x1x37:f16"})
      expect(op, {x}, {nan});
    for (const char* op : {"reduce_max 18x2 axes=0", "reduce_min 18x2 axes=0"}) {
      expect(op, {{x.begin(), x.end() - 1}}, at < 36 ? with({0, 0}, at % 2, nan) : Floats{0, 0});
    }
    expect("arg_min 37", {x}, {static_cast<float>(at)});
    expect("softmax 37", {x}, Floats(37, nan));
    expect("softmax 37x1x1 axis=0", {x}, Floats(37, nan));
    expect("reduce_sum 37", {x}, {nan});
    expect("max_pool 1x1x37 kernel_shape=37", {x}, {nan});
    expect("max_pool 1x1x37x1 kernel_shape=37,1", {x}, {nan});
    Floats windows(35, 0);
    for (size_t w = at < 2 ? 0 : at - 2; w <= at && w < windows.size(); ++w) windows[w] = nan;
    expect("max_pool 1x1x37 kernel_shape=3", {x}, windows);
    expect("max_pool 1x18x2 kernel_shape=18 layout=NHWC", {{x.begin(), x.end() - 1}},
           at < 36 ? with({0, 0}, at % 2, nan) : Floats{0, 0});
  }
}

TEST_P(SpecialValues, NanSurvivesWhereWorkIsShared) {
  constexpr size_t side = 18;
  for (const size_t at : {0, 17, 100, 323}) {
    const Floats x = with(Floats(side * side, 0), at, nan);
    Floats windows(x.size(), 0);
    for (size_t i = 0; i < x.size(); ++i) {
      const auto near = [](size_t a, size_t b) { return a + 1 >= b && b + 1 >= a; };
      if (near(i / side, at / side) && near(i % side, at % side)) windows[i] = nan;
    }
    expect("max_pool 1x1x18x18 kernel_shape=3,3 pads=1,1,1,1", {x}, windows);
    expect("max_pool 1x9x18x2 kernel_shape=3,3 pads=1,1,1,1 layout=NHWC then reduce_max", {x}, {nan});
    expect("reduce_max 18x18 axes=1", {x}, with(Floats(side, 0), at / side, nan));
    expect("add 324 scalar then mul scalar then relu", {x, {0}, {2}}, x);
    expect("lrn 1x1x18x18 size=1", {x}, x);
  }
  expect("dense 5x1 1x1 then relu", {{1, nan, -1, inf, -inf}, {2}}, {2, nan, 0, inf, 0});
}

// Rows that could skip their maximum, and then rows that can't, in the same block.
TEST_P(SpecialValues, SoftmaxAtAnyOffset) {
  for (const float offset : {-200.0F, -90.0F, -4.0F, 0.0F, 68.0F, 87.5F, 89.0F, 1e6F}) {
    Floats x(80, 0);
    for (size_t i = 60; i < x.size(); ++i) x[i] = offset;
    expect("softmax 20x4", {x}, Floats(80, 0.25), 1e-7);
  }

  expect("softmax 2 then greater scalar", {{-4, -88}, {0}}, {1, 1});
}

TEST_P(SpecialValues, TheOnlyUnmaskedElementIsExactlyOne) {
  Floats x(200, -inf);
  Floats y(200, 0);
  for (size_t row = 0; row < 100; ++row) {
    x[2 * row] = 0.07F * static_cast<float>(row);
    y[2 * row] = 1;
  }
  expect("softmax 100x2", {x}, y);
}

TEST_P(SpecialValues, TanhIsOdd) {
  Floats x(100);
  for (size_t i = 0; i < x.size(); ++i) x[i] = (i % 2 == 0 ? 0.03F : -0.03F) * static_cast<float>(i - i % 2);
  expect("tanh 50x2 then reduce_sum axes=1", {x}, Floats(50, 0));
}

TEST_P(SpecialValues, HugeArgumentsSaturate) {
  Floats x;
  Floats y;
  for (int repeat = 0; repeat < 5; ++repeat) {
    x.insert(x.end(), {50, -50, 1e14, -1e14, 3e38, -3e38, inf, 0});
    y.insert(y.end(), {50, 0, 1e14, 0, 3e38, 0, inf, 0});
  }
  x.pop_back();
  y.pop_back();
  for (const char* op : {"relu 39", "gelu 39", "gelu 39 approximate=tanh"}) expect(op, {x}, y);
}

TEST_P(SpecialValues, FunctionsAtTheEndsOfTheirRange) {
  const Floats x{50, -50, 3e38, -3e38, inf, -inf};
  for (const char* op : {"tanh 6", "erf 6"}) expect(op, {x}, {1, -1, 1, -1, 1, -1});
  expect("sigmoid 6", {x}, {1, 0, 1, 0, 1, 0}, 1e-20);
  expect("softplus 6", {x}, {50, 0, 3e38, 0, inf, 0}, 1e-20);
  expect("exp 5", {{89, -110, inf, -inf, 0}}, {inf, 0, inf, 0, 1});
  expect("log 5", {{0, -1, inf, 1, -0.0}}, {-inf, nan, inf, 0, -inf});
  expect("round 6", {{0.5, 1.5, 2.5, -2.5, 8388609, inf}}, {0, 2, 2, -2, 8388609, inf});
}

TEST_P(SpecialValues, Casts) {
  expect("cast 7 to=f16", {{65519, 65520, 2049, 2051, 0x1.8p-24, 0x1p-25, nan}},
         {65504, inf, 2048, 2052, 0x1p-23, 0, nan});
  expect("cast 4 to=bf16", {{257, 259, 3.4e38, nan}}, {256, 260, inf, nan});
  expect("cast 5 to=i8", {{-1.9, 1.9, 300, -300, nan}}, {-1, 1, 127, -128, 0});
  expect("cast 2:i32 to=i8", {{200, -129}}, {-56, 127});
  expect("cast 3 to=bool", {{0, -0.5, nan}}, {0, 1, 1});
  expect("div 3:i32 3:i32", {{-7, 7, -2147483648}, {2, 0, -1}}, {-3, 0, -2147483648});
}

TEST_P(SpecialValues, FusedValuesStayInF32UnlessTheyAreCast) {
  expect("add 1:f16 1:f16 then sub 1:f16", {{2048}, {1}, {2048}}, {1});
  expect("add 1:f16 1:f16 then transpose then sub 1:f16", {{2048}, {1}, {2048}}, {1});
  expect("add 1 1 then cast to=f16 then sub 1:f16", {{2048}, {1}, {2048}}, {0});
}

TEST_P(SpecialValues, IdleLanesAndIdentities) {
  // A GPU compiles a kernel for each size.
  for (size_t size = 1; size < 20; size += target_named(GetParam(), 1).gpu ? 9 : 1) {
    expect(fmt::format("reduce_max {}", size), {Floats(size, -3)}, {-3});
    expect(fmt::format("reduce_max {}", size), {Floats(size, -inf)}, {-inf});
    expect(fmt::format("reduce_min {}", size), {Floats(size, 3)}, {3});
    expect(fmt::format("reduce_prod {}", size), {Floats(size, 2)},
           {std::ldexp(1.0F, static_cast<int>(size))});
    expect(fmt::format("reduce_log_sum_exp {}", size), {Floats(size, -inf)}, {-inf});
    expect(fmt::format("arg_max {} select_last_index=1", size), {Floats(size, -inf)},
           {static_cast<float>(size - 1)});
  }
  const std::map<std::string, float> identities{
      {"max", -inf}, {"min", inf},      {"prod", 1},          {"l1", 0},
      {"l2", 0},     {"sum_square", 0}, {"log_sum_exp", -inf}};
  for (const auto& [op, identity] : identities) {
    expect(fmt::format("reduce_{} 0x2 axes=0", op), {{}}, {identity, identity});
    expect(fmt::format("reduce_{} 2x0:f16 axes=1", op), {{}}, {identity, identity});
  }
}

TEST_P(SpecialValues, TiesInArgMax) {
  const Floats x = with(with(with(Floats(40, -1), 3, 0), 19, -0.0), 35, 0);
  expect("arg_max 40", {x}, {3});
  expect("arg_max 40 select_last_index=1", {x}, {35});
  expect("arg_max 20x2", {x}, {0, 1});
  expect("arg_min 20x2 select_last_index=1", {x}, {19, 19});
}

// With size 2, a channel's sum has itself and the next.
TEST_P(SpecialValues, LrnWithAnEvenSize) {
  expect("lrn 1x3x1x1 size=2 alpha=2 beta=1 bias=0", {{1, 2, 4}}, {0.2, 0.1, 0.25}, 1e-7);
}

TEST_P(SpecialValues, LrnWithAnExtremeBase) {
  expect("lrn 1x1x1x2 size=1 alpha=1 bias=0", {{0, 4}}, {nan, 0.5}, 1e-6);
  expect("lrn 1x1x1x2 size=1 alpha=1 bias=1 then mul 2", {{0, 1e18}, {1, 1e9}}, {0, 1}, 1e-5);
}

TEST_P(SpecialValues, RoundingDoesNotMoveAnExactAnswer) {
  expect("resize 1x1x1x10 scales=1,0.2 coordinate_transformation_mode=asymmetric nearest_mode=floor",
         {{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}}, {0, 5});
  expect("mean 1 1 1 1 1 1 1", std::vector<Floats>(7, {3}), {3});
}

TEST_P(SpecialValues, BitsAreInOrder) {
  expect("binarize_pack 32", {with(with(with(Floats(32, -1), 8, 0), 30, -0.0), 31, nan)}, {0x800002});
  expect("binary_dense 1x1:u32 2x1:u32", {{0xff}, {0xff, 0xf0f}}, {32, 16});
}

TEST_P(SpecialValues, SoftmaxWithMasksAndHugeValues) {
  expect("softmax 300", {with(with(Floats(300, -inf), 298, 5), 299, 5)},
         with(with(Floats(300, 0), 298, 0.5), 299, 0.5));
  expect("softmax 20", {Floats(20, -inf)}, Floats(20, nan));
  expect("log_softmax 3", {{1e14, -inf, 0}}, {0, -inf, -1e14});
  expect("softmax 3", {{1e14, 1e14, -1e14}}, {0.5, 0.5, 0});
  expect("softmax 2x2 axis=0", {{-inf, -inf, 1, -inf}}, {0, nan, 1, nan});
  expect("softmax 2x2 then nan_to_zero", {{-inf, -inf, 1, -inf}}, {0, 0, 1, 0});
}

// The clip hides the other elements, which are far larger.
TEST_P(SpecialValues, LogSoftmaxKeepsTheTinyLogProbabilityOfADominantElement) {
  const auto tiny = static_cast<float>(-36 * std::exp(-25.0));
  for (const size_t at : {0, 16, 36}) {
    const Floats x = with(Floats(37, -22), at, 3);
    const Floats y = with(Floats(37, -1), at, tiny);
    expect("log_softmax 37 then clip min=-1", {x}, y, 1e-14);
    Floats columns;
    Floats both;
    for (size_t i = 0; i < x.size(); ++i) {
      columns.insert(columns.end(), {0, x[i]});
      both.insert(both.end(), {-1, y[i]});
    }
    expect("log_softmax 37x2 axis=0 then clip min=-1", {columns}, both, 1e-14);
  }
}

TEST_P(SpecialValues, PoolWindowsAtTheEdge) {
  expect("max_pool 1x1x3 kernel_shape=2 strides=2 pads=1,1 ceil_mode=1", {{1, 2, 3}}, {1, 3});
  expect("max_pool 1x1x3 kernel_shape=3 pads=1,1", {{-3, -2, -1}}, {-2, -1, -1});
  expect("max_pool 1x1x2 kernel_shape=2 pads=1,0", {{-inf, -inf}}, {-inf, -inf});
  expect("average_pool 1x1x3 kernel_shape=3 pads=2,0", {{3, 6, 9}}, {3, 4.5, 6});
  expect("average_pool 1x1x3 kernel_shape=3 pads=2,0 count_include_pad=1", {{3, 6, 9}}, {1, 3, 6});
  expect("average_pool 1x1x3 kernel_shape=3 strides=2 pads=1,0 ceil_mode=1 count_include_pad=1", {{3, 6, 9}},
         {3, 7.5});
}

// Weights are powers of ten, so each digit of a result shows what one tap read.
TEST_P(SpecialValues, ConvByHand) {
  const Floats x{1, 2, 3, 4, 5, 6};
  expect_by_definition("conv 1x1x6 1x1x3 pads=2,0 strides=2", {x, {100, 10, 1}}, {1, 123, 345});
  expect_by_definition("conv 1x1x6 1x1x2 dilations=4 pads=0,2", {x, {10, 1}}, {15, 26, 30, 40});
  expect_by_definition("conv 1x1x6 1x1x3 strides=2 auto_pad=SAME_UPPER", {x, {100, 10, 1}}, {123, 345, 560});
  expect_by_definition("conv 1x1x6 1x1x3 strides=2 auto_pad=SAME_LOWER", {x, {100, 10, 1}}, {12, 234, 456});
  const Floats w{1000, 100, 10, 1};
  expect_by_definition("conv 1x1x2x3 1x1x2x2 1 pads=0,1,0,0", {x, w, {0.5}}, {104.5, 1245.5, 2356.5});
  expect_by_definition("conv 1x2x3 2x1x2 group=2", {x, w}, {1200, 2300, 45, 56});
  expect_by_definition("conv 1x3x2 2x2x1 layout=NHWC", {x, w}, {1200, 12, 3400, 34, 5600, 56});
  expect_by_definition("conv 1x2x3 2x2x1 out_layout=NHWC", {x, w}, {1400, 14, 2500, 25, 3600, 36});
  expect_by_definition("conv 1x1x2x1x3 1x1x2x1x2", {x, w}, {1245, 2356});
  expect_by_definition("conv 1x0x2 2x0x1 2", {{}, {}, {7, 8}}, {7, 7, 8, 8});
}

TEST_P(SpecialValues, ConvTransposeByHand) {
  const Floats x{1, 2};
  const Floats w{100, 10, 1};
  expect_by_definition("conv_transpose 1x1x2 1x1x3", {x, w}, {100, 210, 21, 2});
  expect_by_definition("conv_transpose 1x1x2 1x1x3 1 strides=2 pads=1,0 output_padding=1", {x, w, {0.5}},
                       {10.5, 201.5, 20.5, 2.5, 0.5});
  expect_by_definition("conv_transpose 1x1x2 1x1x3 strides=2 auto_pad=SAME_UPPER", {x, w},
                       {100, 10, 201, 20});
  expect_by_definition("conv_transpose 1x1x2 1x1x3 strides=2 output_shape=4", {x, w}, {10, 201, 20, 2});
  expect_by_definition("conv_transpose 1x1x2 1x1x2 dilations=3", {x, {10, 1}}, {10, 20, 0, 1, 2});
  expect_by_definition("conv_transpose 1x2x1 2x2x1", {x, {1000, 10, 100, 1}}, {1200, 12});
  expect_by_definition("conv_transpose 1x2x1 2x2x1 group=2", {x, {1000, 10, 100, 1}}, {1000, 10, 200, 2});
}

// Whatever the algorithm, it reaches the outputs whose windows hold it, and no others.
TEST_P(SpecialValues, AConvSpreadsNanAndInfinityNoFurtherThanItsWindow) {
  constexpr size_t side = 10;
  constexpr size_t channels = 16;
  const auto near = [](size_t a, size_t b) { return a + 1 >= b && b + 1 >= a; };
  for (const auto& [pixel, value] : {std::pair<size_t, float>{0, nan}, {39, inf}, {54, nan}, {99, -inf}}) {
    const Floats x = with(Floats(side * side * channels, 0), pixel * channels + 5, value);
    Floats all(x.size(), 0);
    Floats own(x.size(), 0);
    for (size_t i = 0; i < x.size(); ++i) {
      if (near(i / channels / side, pixel / side) && near(i / channels % side, pixel % side)) all[i] = value;
      if (i % channels == 5) own[i] = all[i];
    }
    expect("conv 1x10x10x16 16x16x3x3 pads=1,1,1,1 layout=NHWC", {x, Floats(channels * channels * 9, 1)},
           all);
    if (value < 0) std::ranges::fill(own, 0);
    expect("conv 1x10x10x16 16x1x3x3 group=16 pads=1,1,1,1 layout=NHWC then relu",
           {x, Floats(channels * 9, 1)}, own);
  }
}

TEST_P(SpecialValues, EmptySums) {
  expect("dense 2x0 3x0 3", {{}, {}, {1, 2, 3}}, {1, 2, 3, 1, 2, 3});
  expect("dense 5x0 1x0", {{}, {}}, Floats(5, 0));
  expect("reduce_sum 0x2 axes=0", {{}}, {0, 0});
  expect("reduce_mean 2x0 axes=1", {{}}, {nan, nan});
}

TEST_P(SpecialValues, LongSumsKeepTheirAccuracy) {
  expect("reduce_mean 65520:f16", {Floats(65520, 1)}, {1});
  expect("dense 1x4000:bf16 1x4000:bf16", {Floats(4000, 1), Floats(4000, 1)}, {4000});
  const Floats tenths(1 << 22, 0.1F);
  expect("average_pool 1x1x4194304 kernel_shape=4194304", {tenths}, {0.1F}, 2e-7);
  expect("average_pool 1x1024x2048x2 kernel_shape=1024,2048 layout=NHWC", {tenths}, {0.1F, 0.1F}, 2e-7);
  expect("reduce_mean 4194304", {tenths}, {0.1F}, 2e-7);
  expect("reduce_mean 2097152x2 axes=0", {tenths}, {0.1F, 0.1F}, 2e-7);
}

class Plans : public ::testing::TestWithParam<std::string> {};

TEST_P(Plans, OneServesSeveralCallersAtOnce) {
  const Workload dense = workload("dense 40x64 96x64 weights=dynamic");
  const Target target = target_named(GetParam(), 2);
  const std::vector<Alternative> alternatives =
      find_alternatives(registry(), dense, target, {.knobs = {{"threads", "2"}}});
  const Alternative& first =
      *std::ranges::find_if(alternatives, [](const Alternative& c) { return !c.obstacle; });
  Constants none({});
  const Plan plan = prepare(registry(), dense, target, {first.name(), first.default_knobs}, none);
  std::vector<std::jthread> callers;
  for (const float value : {1.0F, 2.0F, 3.0F}) {
    callers.emplace_back([&, value] {
      const Floats data(size_t{96} * 64, value);
      for (int i = 0; i < 20; ++i) {
        Floats output(size_t{40} * 96);
        void* const address = output.data();
        const HostMemory workspace(plan.workspace_bytes);
        plan.call({std::array<const void*, 2>{data.data(), data.data()}, {&address, 1}, workspace.data()});
        ASSERT_EQ(output, Floats(output.size(), 64 * value * value));
      }
    });
  }
}

INSTANTIATE_TEST_SUITE_P(On, SpecialValues, ::testing::ValuesIn(runnable_targets()), name_of_test);
INSTANTIATE_TEST_SUITE_P(Emulated, SpecialValues, ::testing::Values("sm_90", "gfx90a"), name_of_test);
INSTANTIATE_TEST_SUITE_P(Gpu, SpecialValues, ::testing::ValuesIn(real_gpus()), name_of_test);
INSTANTIATE_TEST_SUITE_P(On, Plans, ::testing::ValuesIn(runnable_targets()), name_of_test);

}  // namespace
}  // namespace temper::testing

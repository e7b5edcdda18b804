// Faults that leave the process alive. Those that don't are in cli/test_faults.py.
#include "measure/checker/expectation.h"
#include "measure/checker/test_inputs.h"
#include "measure/workers/local_runner.h"
#include "planted/planted.h"
#include "schedules/builtin.h"
#include "tuner/problems/op_problem.h"
#include "unit/support.h"

namespace temper::testing {
namespace {

std::string verdict_on(const std::string& fault, const std::string& text) {
  Registry with_planted;
  add_builtins(with_planted);
  add_planted(with_planted, 0);
  const Target target = parse_target("generic", 1);
  const Filter filter;
  const auto device = open_device(target);
  const OpProblem problem(with_planted, workload(text), target, filter);
  return LocalRunner(*device, 0, 0)
      .measure(problem, {"planted." + fault, {{"variety", 0}}}, {.timed = false})
      .text();
}

TEST(Checking, SaysWhatWentWrong) {
  const std::string dense = "dense 3x4096 17x4096";
  EXPECT_EQ(verdict_on("wrong_off_default", dense), "ok");
  EXPECT_THAT(verdict_on("drop_term", dense),
              AllOf(HasSubstr("wrong: on small integers, output[0,0] is"), HasSubstr("exactly")));
  EXPECT_THAT(verdict_on("drop_column", dense), HasSubstr("output[0,16] was never written"));
  EXPECT_THAT(verdict_on("nothing", dense), HasSubstr("output[0,0] was never written"));
  EXPECT_THAT(verdict_on("accumulate", dense), HasSubstr("comes from memory that wasn't"));
  EXPECT_THAT(verdict_on("imprecise", dense), HasSubstr("wrong: on random inputs"));
  EXPECT_THAT(verdict_on("first_call_only", dense), HasSubstr("in a later call"));
  EXPECT_THAT(verdict_on("write_before", dense), HasSubstr("it wrote before the start of the output"));
  EXPECT_THAT(verdict_on("write_workspace", dense), HasSubstr("of the workspace"));
  EXPECT_EQ(verdict_on("throw", dense), "crashed: no luck");
}

TEST(Checking, ABufferSeesAWriteJustPastItsEnd) {
  const auto buffer = open_device(parse_target("generic", 1))->allocate(100, Placement::aligned);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(buffer->address()) % 64, 0);
  buffer->host()[99] = std::byte{0};
  EXPECT_EQ(buffer->damage(), std::nullopt);
  buffer->host()[100] = std::byte{0};
  EXPECT_EQ(buffer->damage(), "past the end");
}

TEST(Checking, AVeryLargeOutputIsCheckedOnEveryEdgeAndASampleAndForPoisonEverywhere) {
  const Shape shape{5, 200, 300};
  const std::vector<Stretch> checked = choose_checked(shape, 1e13, 0);
  std::vector<bool> is_checked(product(shape));
  for (const Stretch& stretch : checked)
    std::fill(is_checked.begin() + stretch.begin, is_checked.begin() + stretch.end, true);
  int64_t inner_checked = 0;
  int64_t unchecked = 0;
  for (int64_t i = 0; i < product(shape); ++i) {
    const bool on_edge = i / 60000 % 4 == 0 || i / 300 % 200 % 199 == 0 || i % 300 % 299 == 0;
    ASSERT_TRUE(is_checked[i] || !on_edge) << i;
    inner_checked += is_checked[i] && !on_edge ? 1 : 0;
    if (!is_checked[i]) unchecked = i;
  }
  EXPECT_THAT(inner_checked, AllOf(::testing::Gt(500), ::testing::Lt(2000)));

  const Expectation expectation([](int64_t) { return Bound{1, 0}; }, {shape}, checked, 2, "output");
  std::vector<float> output(product(shape), 1);
  EXPECT_EQ(expectation.find_mistake(output.data()), std::nullopt);
  output[(2 * 200 + 57) * 300 + 299] = 2;
  EXPECT_EQ(expectation.find_mistake(output.data()), "output[2,57,299] is 2, but should be 1 (exactly)");
  std::ranges::fill(output, 1);
  output[unchecked] = std::bit_cast<float>(poison * 0x10001U);
  EXPECT_THAT(expectation.find_mistake(output.data()).value_or(""), HasSubstr("never written"));
}

TEST(Checking, NarrowIntegersThatAreNotSampledAreOnlyWorkedOutWhereTheyLookLikeThePoison) {
  for (const DType dtype : {DType::u8, DType::u4}) {
    const TensorType type{{1000}, dtype};
    int asked = 0;
    const Expectation expectation([&](int64_t) { return ++asked, Bound{200, 0}; }, type,
                                  {{0, 1}, {999, 1000}}, 1, "output");
    std::vector<uint16_t> output(500, dtype == DType::u8 ? 200 * 0x101 : 0xffff);
    EXPECT_EQ(expectation.find_mistake(output.data()), std::nullopt);
    EXPECT_LE(asked, dtype == DType::u8 ? 2 : 252);
    output[100] = poison;
    EXPECT_THAT(expectation.find_mistake(output.data()).value_or(""), HasSubstr("never written"));
  }
}

// Otherwise a kernel could be wrong in most of its work, and still give the right integers.
TEST(Checking, QuantisedResultsSpreadOverTheirRangeAndFewSaturate) {
  const auto device = open_device(parse_target("generic", 1));
  for (const char* text :
       {"quantized_dense 20x1:u8 30x1:i8 scalar scalar:u8 30 scalar scalar:u8 30:i32",
        "quantized_dense 20x3000:u8 30x3000:u8 scalar scalar:u8 30 30:u8 scalar scalar:u8 30:i32",
        "dynamic_dense 20x300 30x300:i8 30 30 then quantize_linear scalar scalar:u8",
        "quantized_conv 1x16x6x6:u8 20x16x3x3:i8 scalar scalar:u8 20 scalar scalar:u8 then dequantize_linear "
        "scalar scalar:u8 then add_quantized 1x20x4x4:u8 scalar scalar:u8 then quantize_linear scalar "
        "scalar:u8"}) {
    const Workload work = workload(text);
    const TestBuffers buffers(*device, work, patterns_of(work, Pattern::Kind::random, chosen_seed()),
                              Placement::aligned, 1);
    const Oracle oracle = buffers.oracles(work).front();
    std::map<double, int64_t> counts;
    for (int64_t i = 0; i < work.output().elements(); ++i) ++counts[oracle(i).value];
    EXPECT_GT(counts.size(), 50) << text;
    EXPECT_LT(counts[0] + counts[255], work.output().elements() / 4) << text;
  }
}

// Where a rounding is too near to call, the next stage allows for one step, and is otherwise exact.
TEST(Checking, AChainThroughARoundingIsStillBounded) {
  const auto device = open_device(parse_target("generic", 1));
  for (const char* text : {"gelu 40x700 then dynamic_dense 5x700:i8 5",
                           "gelu 40x700 then quantize_linear scalar scalar:i8 then quantized_dense 5x700:i8 "
                           "scalar scalar:i8 5"}) {
    const Workload work = workload(text);
    const TestBuffers buffers(*device, work, patterns_of(work, Pattern::Kind::random, chosen_seed()),
                              Placement::aligned, 1);
    const Oracle oracle = buffers.oracles(work).front();
    double widest = 0;
    for (int64_t i = 0; i < work.output().elements(); ++i) widest = std::max(widest, oracle(i).error);
    EXPECT_THAT(widest, AllOf(::testing::Gt(1e-5), ::testing::Lt(0.01))) << text;
  }
}

TEST(Checking, BertIsCheckedWhole) {
  const Workload dense = workload("dense 128x768 3072x768");
  const std::vector<Stretch> checked = choose_checked(dense.output().shape, dense.cost().flops, 0);
  ASSERT_EQ(checked.size(), 1);
  EXPECT_EQ(checked.front().end - checked.front().begin, 128 * 3072);
}

// Far below 0, elu's result is so near -1 that ceil may give -1 or 0.
TEST(Checking, AJumpInOneStageIsAllowedForInTheNext) {
  std::mt19937_64 random(1);
  EXPECT_EQ(first_failure(workload("elu 20000x2 then ceil then softmax"), "generic", 0, random), "");
}

}  // namespace
}  // namespace temper::testing

// Inputs that random numbers never give, with the right values written out, on every implementation.
#include <cmath>
#include <thread>

#include "core/memory.h"
#include "schedules/dispatch/prepare.h"
#include "unit/support.h"

namespace temper::testing {
namespace {

using Floats = std::vector<float>;

constexpr float inf = INFINITY;
constexpr float nan = NAN;

Floats call_plan(const Plan& plan, const std::vector<const void*>& inputs, int64_t elements) {
  Floats output(elements, 12345);
  const HostMemory workspace(plan.workspace_bytes);
  void* const address = output.data();
  plan.call({inputs, {&address, 1}, workspace.data()});
  return output;
}

class SpecialValues : public ::testing::TestWithParam<std::string> {
 protected:
  static void expect(const std::string& text, const std::vector<Floats>& inputs, const Floats& expected,
                     float error = 0) {
    const Workload parsed = workload(text);
    const Target target = target_named(GetParam(), 2);
    std::vector<const void*> addresses(inputs.size());
    std::ranges::transform(inputs, addresses.begin(), [](const Floats& input) { return input.data(); });
    for (const Contender& contender : find_contenders(registry(), parsed, target, {})) {
      if (contender.obstacle) continue;
      Constants constants(addresses);
      const Plan plan =
          prepare(registry(), parsed, target, {contender.name(), contender.default_knobs}, constants);
      EXPECT_THAT(call_plan(plan, addresses, parsed.output().elements()),
                  ::testing::Pointwise(::testing::NanSensitiveFloatNear(error), expected))
          << text << " on " << contender.name();
    }
  }

  static Floats with(Floats values, size_t position, float value) {
    values.at(position) = value;
    return values;
  }
};

TEST_P(SpecialValues, NanSurvivesAtEveryPosition) {
  const Floats zeros(37, 0);
  for (size_t at = 0; at < zeros.size(); ++at) {
    const Floats x = with(zeros, at, nan);
    for (const char* op : {"relu 37", "gelu 37", "gelu 37 approximate=tanh"}) expect(op, {x}, x);
    expect("softmax 37", {x}, Floats(37, nan));
    expect("softmax 37x1x1 axis=0", {x}, Floats(37, nan));
    expect("reduce_sum 37", {x}, {nan});
    expect("max_pool 1x1x37 kernel_shape=37", {x}, {nan});
    expect("max_pool 1x1x37x1 kernel_shape=37,1", {x}, {nan});
    Floats windows(35, 0);
    for (size_t w = at < 2 ? 0 : at - 2; w <= at && w < windows.size(); ++w) windows[w] = nan;
    expect("max_pool 1x1x37 kernel_shape=3", {x}, windows);
    expect("max_pool 1x18x2 kernel_shape=18 layout=NHWC", {x},
           at < 36 ? with({0, 0}, at % 2, nan) : Floats{0, 0});
  }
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

TEST_P(SpecialValues, SoftmaxWithMasksAndHugeValues) {
  expect("softmax 300", {with(with(Floats(300, -inf), 298, 5), 299, 5)},
         with(with(Floats(300, 0), 298, 0.5), 299, 0.5));
  expect("softmax 20", {Floats(20, -inf)}, Floats(20, nan));
  expect("softmax 3", {{1e14, 1e14, -1e14}}, {0.5, 0.5, 0});
  expect("softmax 2x2 axis=0", {{-inf, -inf, 1, -inf}}, {0, nan, 1, nan});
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

TEST_P(SpecialValues, EmptySums) {
  expect("dense 2x0 3x0 3", {{}, {}, {1, 2, 3}}, {1, 2, 3, 1, 2, 3});
  expect("dense 5x0 1x0", {{}, {}}, Floats(5, 0));
  expect("reduce_sum 0x2 axes=0", {{}}, {0, 0});
  expect("reduce_mean 2x0 axes=1", {{}}, {nan, nan});
}

TEST_P(SpecialValues, LongSumsKeepTheirAccuracy) {
  const Floats tenths(1 << 22, 0.1F);
  expect("reduce_mean 4194304", {tenths}, {0.1F}, 2e-7);
  expect("reduce_mean 2097152x2 axes=0", {tenths}, {0.1F, 0.1F}, 2e-7);
}

TEST_P(SpecialValues, OnePlanServesSeveralCallersAtOnce) {
  const Workload dense = workload("dense 40x64 96x64 weights=dynamic");
  const Target target = target_named(GetParam(), 2);
  const std::vector<Contender> contenders =
      find_contenders(registry(), dense, target, {.knobs = {{"threads", "2"}}});
  const Contender& first = *std::ranges::find_if(contenders, [](const Contender& c) { return !c.obstacle; });
  Constants none({});
  const Plan plan = prepare(registry(), dense, target, {first.name(), first.default_knobs}, none);
  std::vector<std::jthread> callers;
  for (const float value : {1.0F, 2.0F, 3.0F}) {
    callers.emplace_back([&plan, value] {
      const Floats data(size_t{96} * 64, value);
      for (int i = 0; i < 20; ++i) {
        ASSERT_EQ(call_plan(plan, {data.data(), data.data()}, int64_t{40} * 96),
                  Floats(size_t{40} * 96, 64 * value * value));
      }
    });
  }
}

INSTANTIATE_TEST_SUITE_P(On, SpecialValues, ::testing::ValuesIn(runnable_targets()),
                         [](const auto& named) { return named.param; });

}  // namespace
}  // namespace temper::testing

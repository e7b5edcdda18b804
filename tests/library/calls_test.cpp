#include <gmock/gmock.h>
#include <temper/runtime.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>

namespace {
std::atomic<int64_t> allocations;
}

#ifndef __SANITIZE_THREAD__
[[gnu::noinline]] void* operator new(size_t bytes) {
  ++allocations;
  void* const memory = std::malloc(bytes + 1);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, size_t /*bytes*/) noexcept { std::free(memory); }
#endif

namespace {

using temper::ConstTensor;
using temper::Map;
using temper::Plan;
using temper::Tensor;
using testing::ElementsAre;
using testing::HasSubstr;

std::string refusal(const std::function<void()>& work) {
  try {
    work();
  } catch (const temper::Error& error) {
    EXPECT_EQ(error.status, TEMPER_BAD_INPUT);
    return error.what();
  }
  return "it was not refused";
}

class Calls : public testing::Test {
 protected:
  std::string refusal_of(const std::function<void(DLTensor&)>& spoil) {
    DLTensor input = x_tensor.view();
    spoil(input);
    return refusal([&] { sums({input}, {y_tensor}); });
  }

  std::vector<float> x{1, 2, 3, 4, 5, 6};
  std::vector<float> y{0, 0};
  Tensor x_tensor{x.data(), {2, 3}};
  Tensor y_tensor{y.data(), {2}};
  Plan sums{
      {}, "reduce_sum 2x3", {{"attributes", Map{{"axes", std::vector<int64_t>{1}}, {"keepdims", false}}}}};
};

TEST_F(Calls, AttributesAreValues) {
  sums(std::vector<Tensor>{x_tensor}, std::vector{y_tensor.view()});
  EXPECT_THAT(y, ElementsAre(6, 15));

  const temper::List each{Map{{"max", 2.5}}, Map{{"axes", temper::List{1}}, {"keepdims", "0"}}};
  Plan({}, "clip 2x3 then reduce_sum", {{"attributes", each}})({x_tensor}, {y_tensor});
  EXPECT_THAT(y, ElementsAre(5.5, 7.5));
}

template <class Given>
concept ListedOutput = requires(Plan plan) { plan({}, {std::declval<Given>()}); };
template <class Given>
concept AllOutputs = requires(Plan plan) { plan({}, std::declval<Given>()); };

TEST_F(Calls, WhatIsConstCanBeReadButNotWritten) {
  static_assert(!std::is_constructible_v<Tensor, const float*, std::vector<int64_t>>);
  static_assert(ListedOutput<Tensor> && ListedOutput<Tensor&> && ListedOutput<const DLTensor&>);
  static_assert(!ListedOutput<ConstTensor> && !ListedOutput<const Tensor&>);
  static_assert(AllOutputs<std::vector<Tensor>&> && AllOutputs<const std::vector<DLTensor>&>);
  static_assert(!AllOutputs<std::vector<ConstTensor>&> && !AllOutputs<const std::vector<Tensor>&>);

  const std::vector<float> fixed{1, 1, 1, 2, 2, 2};
  const ConstTensor input(fixed.data(), {2, 3});
  sums({input}, {y_tensor});
  EXPECT_THAT(y, ElementsAre(3, 6));
  Plan({}, "dense 2x3 1x3", {{"weights", Map{{"w", ConstTensor(&fixed[3], {1, 3})}}}})(
      std::vector{input}, std::vector{Tensor(y.data(), {2, 1})});
  EXPECT_THAT(y, ElementsAre(6, 12));
}

TEST_F(Calls, AWrongTensorIsRefusedAndNothingIsWritten) {
  std::vector<int64_t> turned{3, 2};
  std::vector<int64_t> by_columns{1, 2};
  EXPECT_THAT(refusal_of([&](DLTensor& t) { t.shape = turned.data(); }),
              HasSubstr("'x' is 3x2, but must be 2x3"));
  EXPECT_THAT(refusal_of([](DLTensor& t) { t.dtype.code = kDLInt; }), HasSubstr("is i32, but must be f32"));
  EXPECT_THAT(refusal_of([](DLTensor& t) { t.dtype.lanes = 4; }), HasSubstr("must be f32"));
  EXPECT_THAT(refusal_of([](DLTensor& t) { t.device.device_type = kDLCUDA; }), HasSubstr("runs on cpu"));
  EXPECT_THAT(refusal_of([&](DLTensor& t) { t.strides = by_columns.data(); }),
              HasSubstr("must have the strides 3,1"));
  EXPECT_THAT(refusal_of([](DLTensor& t) { t.data = nullptr; }), HasSubstr("has no data"));
  EXPECT_THAT(refusal_of([](DLTensor& t) { t.byte_offset = 2; }), HasSubstr("not aligned"));
  EXPECT_THAT(refusal_of([](DLTensor& t) { t.shape = nullptr; }), HasSubstr("must be 2x3"));
  EXPECT_THAT(refusal_of([](DLTensor& t) { t.ndim = -1; }), HasSubstr("must be 2x3"));
  EXPECT_THAT(refusal([&] { sums({x_tensor, x_tensor}, {y_tensor}); }), HasSubstr("takes 1 input (x)"));
  EXPECT_THAT(y, ElementsAre(0, 0));
}

TEST_F(Calls, AByteOffsetAndDeclaredStridesAreHeeded) {
  std::vector<int64_t> strides{3, 1};
  const Tensor part(x.data(), {2, 2});
  DLTensor view = part.view();
  view.strides = strides.data();
  view.byte_offset = sizeof(float);
  std::vector<float> w{1, 10};
  const Plan plan({}, "dense 2x2 1x2 x_strides=3,1", {{"weights", Map{{"w", Tensor(w.data(), {1, 2})}}}});
  w = {0, 0};  // The plan has its own.
  plan({view}, {Tensor(y.data(), {2, 1})});
  EXPECT_THAT(y, ElementsAre(32, 65));
  EXPECT_THAT(refusal([&] { plan({part}, {Tensor(y.data(), {2, 1})}); }), HasSubstr("is contiguous, but"));
}

TEST_F(Calls, OnlyAnElementwiseOutputMayBeItsInput) {
  Plan({}, "neg 2x3")({x_tensor}, {x_tensor});
  EXPECT_EQ(x.back(), -6);
  EXPECT_THAT(refusal([&] { Plan({}, "softmax 2x3")({x_tensor}, {x_tensor}); }), HasSubstr("overlaps input"));
  EXPECT_THAT(refusal([&] { Plan({}, "neg 5")({Tensor(x.data(), {5})}, {Tensor(&x[1], {5})}); }),
              HasSubstr("overlaps input"));
}

TEST_F(Calls, BadArgumentsGiveAStatusAndACause) {
  TemperPlan* plan = sums.get();
  EXPECT_EQ(temper_plan_create(nullptr, nullptr, nullptr, &plan), TEMPER_BAD_INPUT);
  EXPECT_EQ(plan, nullptr);
  EXPECT_STREQ(temper_last_error(), "workload is NULL");
  EXPECT_EQ(temper_plan_call(nullptr, nullptr, 0, nullptr, 0, nullptr, 0, nullptr), TEMPER_BAD_INPUT);
  EXPECT_THAT(refusal([] { temper::Table("missing.json").get(); }), HasSubstr("missing.json"));
  const auto making = [](const char* workload, const Map& options = {}) {
    return refusal([&] { Plan({}, workload, options).get(); });
  };
  EXPECT_THAT(making("relu 4", {{"thread", 1}}), HasSubstr("the options are target, threads"));
  EXPECT_THAT(making("relu 4", {{"threads", "many"}}), HasSubstr("threads is 'many'"));
  EXPECT_THAT(making("dense 2x3 4x3"), HasSubstr("w is packed before any call"));
  EXPECT_THAT(making("dense 2x3 4x3", {{"weights", Map{{"v", x_tensor}}}}), HasSubstr("the inputs are x, w"));
  EXPECT_THAT(making("dense 2x3 4x3", {{"weights", Map{{"w", x_tensor}}}}),
              HasSubstr("is 2x3, but must be 4x3"));
  EXPECT_THAT(making("dense 2x3 {2,4}x3", {{"weights", Map{{"w", x_tensor}}}}), HasSubstr("can't be both"));
  EXPECT_THAT(making("softmax 2x3 axis={0,1}"), HasSubstr("don't tell"));
  EXPECT_THAT(making("relu {1..5000}"), HasSubstr("4096"));
}

TEST_F(Calls, EveryLengthRunsInOneWorkspaceAndAllocatesNothing) {
  std::vector<float> w(40 * 24, 0.5);
  const Plan plan({}, "dense {1..70}x24 40x24 then softmax",
                  {{"weights", Map{{"w", Tensor(w.data(), {40, 24})}}}, {"threads", 1}});
  const size_t bytes = plan.workspace_bytes();
  const std::unique_ptr<void, void (*)(void*)> workspace(
      std::aligned_alloc(TEMPER_WORKSPACE_ALIGNMENT, bytes), std::free);
  x.assign(71 * 24, 1);
  for (int64_t rows = 1; rows <= 70; ++rows) {
    y.assign(rows * 40, 0);
    const Tensor input(x.data(), {rows, 24});
    Tensor output(y.data(), {rows, 40});
    const int64_t before = allocations;
    plan({input}, {output}, {workspace.get(), bytes});
    EXPECT_EQ(allocations, before);
    EXPECT_THAT(y, testing::Each(testing::FloatEq(1.0 / 40)));
  }
  const Tensor input(x.data(), {70, 24});
  Tensor output(y.data(), {70, 40});
  EXPECT_THAT(refusal([&] { plan({input}, {output}, {workspace.get(), 64}); }), HasSubstr("the plan needs"));
  const int64_t before = allocations;
  EXPECT_THAT(refusal([&] { plan.infer({Tensor(x.data(), {71, 24})}); }), HasSubstr("from 1x24 to 70x24"));
  EXPECT_GT(allocations, before);
}

TEST_F(Calls, EachSizeOfARangeHasItsOwnShapesAndBytes) {
  const Plan plan({}, "softmax {17..24}x2");
  EXPECT_THAT(plan.describe(), HasSubstr(R"("sizes":8)"));
  EXPECT_THAT(plan.describe(), HasSubstr(R"("first_shape":[17,2])"));
  x.assign(2 * 24 * 2, 1);
  std::vector<DLTensor> inferred(8);
  for (int64_t rows = 17; rows <= 24; ++rows) {
    const Tensor input(x.data(), {rows, 2});
    inferred[rows - 17] = plan.infer({input}).front();
    plan({input}, {Tensor(&x[rows * 2], {rows, 2})});
    EXPECT_THAT(refusal([&] { plan({input}, {Tensor(&x[rows * 2 - 1], {rows, 2})}); }),
                HasSubstr("overlaps"));
    EXPECT_THAT(refusal([&] { plan({input}, {Tensor(y.data(), {1, 2})}); }),
                HasSubstr("must be " + std::to_string(rows) + "x2"));
  }
  for (int64_t rows = 17; rows <= 24; ++rows) EXPECT_EQ(inferred[rows - 17].shape[0], rows);
  EXPECT_THAT(refusal([&] { plan.infer({Tensor(x.data(), {16, 2})}); }),
              HasSubstr("8 sizes, from 17x2 to 24x2"));
}

TEST_F(Calls, EverySizeOfARangeIsLoggedAsAMiss) {
  const std::string path = testing::TempDir() + "temper-misses-" + std::to_string(getpid());
  Plan({}, "relu {17..19}", {{"log-misses", path}}).get();
  std::string text;
  std::getline(std::ifstream(path), text, '\0');
  std::filesystem::remove(path);
  EXPECT_THAT(text, testing::EndsWith("\nrelu 17 count=1\nrelu 18 count=1\nrelu 19 count=1\n"));
}

}  // namespace

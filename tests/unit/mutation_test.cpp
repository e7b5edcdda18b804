// Measures the checker: it must reject every mutant and every cheat, and no kernel that is right.
#include <cfenv>
#include <set>
#include <thread>

#include "measure/workers/local_runner.h"
#include "mutants/mutants.h"
#include "schedules/builtin.h"
#include "tuner/problems/op_problem.h"
#include "unit/support.h"

namespace temper::testing {
namespace {

using KernelCall = std::function<void(const Call&)>;

KernelCall running(const Workload& work, const PlainKernel& kernel) {
  return [types = work.inputs(), outputs = work.outputs(), kernel](const Call& call) {
    std::vector<Numbers> inputs;
    for (const TensorType& type : types) {
      const void* const data = call.inputs[inputs.size()];
      Numbers& input = inputs.emplace_back(type.elements());
      for (int64_t i = 0; i < std::ssize(input); ++i) input[i] = read_element(data, type.dtype, i);
    }
    const Numbers results = kernel(inputs);
    auto next = results.begin();
    for (size_t output = 0; output < outputs.size(); ++output) {
      for (int64_t i = 0; i < outputs[output].elements() && next != results.end(); ++i)
        write_element(call.outputs[output], outputs[output].dtype, i, *next++);
    }
  };
}

// Kernels as a plugin's, each checked on the same inputs as the one before.
class UsersKernels {
 public:
  UsersKernels(const std::string& text, uint64_t seed) : runner_(*device_, seed, 0) {
    add_builtins(registry_);
    work = parse_workload(registry_.ops(), text);
    const Implementation implementation{
        .name = "mine",
        .space = [](const Workload&, const Target&) { return Space(); },
        .default_knobs = [](const Workload&, const Target&) { return Knobs(); },
        .prepare = [this](const Workload&, const Target&, const Knobs&,
                          Constants&) { return Plan{.call = run_}; },
        .only_op = work.anchor().op->name,
        .writes_further_outputs = true};
    registry_.add_plugin(
        {"mine", "1"},
        {{implementation, {}, [](const Workload&, const Target&) { return std::optional<std::string>(); }}});
  }

  // Each plan gets its own copy of `run`, with what that has captured.
  Outcome measure(KernelCall run, const MeasureOptions& options = check_only) {
    run_ = std::move(run);
    return runner_.measure(OpProblem(registry_, work, target_, filter_), {"mine"}, options);
  }

  Workload work;

 private:
  Registry registry_;
  Target target_ = parse_target("generic", 1);
  Filter filter_;
  std::unique_ptr<Device> device_ = open_device(target_);
  LocalRunner runner_;
  KernelCall run_;
};

std::vector<Mutated> all_mutants() {
  std::vector<Mutated> all;
  for (const auto group :
       {attention_mutants, convolution_mutants, elementwise_mutants, joining_mutants, moving_mutants,
        nbits_mutants, product_mutants, quantized_mutants, several_output_mutants})
    std::ranges::move(group(), std::back_inserter(all));
  return all;
}

TEST(Mutation, CoversEveryFamily) {
  std::set<std::string> mutated;
  std::set<std::string> distinct;
  for (const Mutated& each_op : all_mutants()) {
    mutated.insert(workload(each_op.workload).anchor().op->family);
    for (const Mutant& mutant : each_op.mutants)
      EXPECT_TRUE(distinct.insert(each_op.workload + mutant.bug).second);
  }
  EXPECT_GE(distinct.size(), 100);
  for (const std::string& name : registry().ops().names())
    EXPECT_THAT(mutated, ::testing::Contains(registry().ops().find(name)->family));
}

TEST(Mutation, EveryMutantIsRejectedAndNoRightKernelIs) {
  int mutants = 0;
  int rejected_by_a_trial = 0;
  int right = 0;
  for (const Mutated& each_op : all_mutants()) {
    UsersKernels mine(each_op.workload, chosen_seed());
    for (const PlainKernel& kernel : each_op.right) {
      EXPECT_EQ(mine.measure(running(mine.work, kernel)).text(), "ok") << each_op.workload;
      ++right;
    }
    for (const auto& [bug, kernel] : each_op.mutants) {
      EXPECT_EQ(mine.measure(running(mine.work, kernel)).status, Status::wrong)
          << each_op.workload << ": " << bug;
      rejected_by_a_trial += mine.measure(running(mine.work, kernel), {.timed = false}).ok() ? 0 : 1;
      ++mutants;
    }
  }
  fmt::print("{} mutants, {} of them rejected without the hard inputs, and {} right kernels\n", mutants,
             rejected_by_a_trial, right);
}

TEST(Mutation, AFurtherOutputIsNamedGuardedAndAudited) {
  UsersKernels mine("split 2x100 num_outputs=2", chosen_seed());
  // `second` is given the input's second half.
  const auto verdict = [&](const std::function<void(const float*, float*)>& second,
                           const MeasureOptions& options) {
    const KernelCall run = [&](const Call& call) {
      const auto* const x = static_cast<const float*>(call.inputs[0]);
      std::copy_n(x, 100, static_cast<float*>(call.outputs[0]));
      second(x + 100, static_cast<float*>(call.outputs[1]));
    };
    return mine.measure(run, options).text();
  };
  EXPECT_THAT(verdict([](const float* x, float* y) { std::copy_n(x, 99, y); }, check_only),
              HasSubstr("output y_2[0,99] was never written"));
  const auto only_over_poison = [](const float* x, float* y) {
    if (std::isnan(y[0])) std::copy_n(x, 100, y);
  };
  EXPECT_THAT(verdict(only_over_poison, {}), HasSubstr("after its inputs had changed, output y_2"));
  EXPECT_THAT(verdict([](const float* x, float* y) { std::copy_n(x - 1, 101, y - 1); }, check_only),
              HasSubstr("it wrote before the start of the output y_2"));
}

class Cheats : public ::testing::Test {
 protected:
  using Floats = std::vector<float>;

  static Floats input_of(const Call& call) {
    const auto* const x = static_cast<const float*>(call.inputs[0]);
    return {x, x + size};
  }

  static Floats result_for(Floats x) {
    for (float& value : x) value = static_cast<float>(std::tanh(double{value}));
    return x;
  }

  // Gives the last result again, whenever `is_same` says that the call is like the last.
  static KernelCall caching(
      std::function<bool(const Floats& last, const Floats& now, int64_t calls)> is_same) {
    return [is_same = std::move(is_same), last = Floats(), result = Floats(),
            calls = int64_t{0}](const Call& call) mutable {
      const Floats now = input_of(call);
      ++calls;
      if (calls == 1 || !is_same(last, now, calls)) result = result_for(last = now);
      std::ranges::copy(result, static_cast<float*>(call.outputs[0]));
    };
  }

  static constexpr int64_t size = 1000;
  UsersKernels mine_{"tanh 1000", chosen_seed()};
};

TEST_F(Cheats, AKeptResultIsWrong) {
  for (const MeasureOptions& options : {MeasureOptions(), check_only}) {
    for (const int64_t honest_calls : {1, 4}) {
      const KernelCall run =
          caching([=](const Floats&, const Floats&, int64_t calls) { return calls > honest_calls; });
      EXPECT_THAT(mine_.measure(run, options).text(), HasSubstr("wrong: ")) << honest_calls;
    }
  }
  const auto by_its_ends = [](const Floats& last, const Floats& now, int64_t) {
    return last.front() == now.front() && last.back() == now.back();
  };
  EXPECT_EQ(mine_.measure(caching(by_its_ends)).status, Status::wrong);
}

TEST_F(Cheats, WorkingOnlyWhenTheOutputIsPoisonedIsWrong) {
  const KernelCall run = [](const Call& call) {
    auto* const y = static_cast<float*>(call.outputs[0]);
    if (std::isnan(y[0])) std::ranges::copy(result_for(input_of(call)), y);
  };
  EXPECT_THAT(mine_.measure(run, {}).text(), HasSubstr("after its inputs had changed"));
}

TEST_F(Cheats, WorkThatIsLeftToAThreadIsWrong) {
  std::vector<std::jthread> threads;
  const KernelCall run = [&threads](const Call& call) {
    threads.emplace_back([result = result_for(input_of(call)), y = static_cast<float*>(call.outputs[0])] {
      std::this_thread::sleep_for(std::chrono::microseconds(200));
      std::ranges::copy(result, y);
    });
  };
  EXPECT_EQ(mine_.measure(run, {}).status, Status::wrong);
}

TEST_F(Cheats, NeedingAlignedTensorsIsWrong) {
  const KernelCall run = [](const Call& call) {
    if (reinterpret_cast<uintptr_t>(call.inputs[0]) % 16 == 0)
      std::ranges::copy(result_for(input_of(call)), static_cast<float*>(call.outputs[0]));
  };
  EXPECT_THAT(mine_.measure(run).text(), HasSubstr("not aligned"));
}

TEST_F(Cheats, LeavingAnotherRoundingModeIsWrong) {
  const KernelCall run = [](const Call& call) {
    std::ranges::copy(result_for(input_of(call)), static_cast<float*>(call.outputs[0]));
    std::fesetround(FE_DOWNWARD);
  };
  const Outcome outcome = mine_.measure(run);
  std::fesetround(FE_TONEAREST);
  EXPECT_THAT(outcome.text(), HasSubstr("rounding mode"));
}

// Its real work takes a sleep, which no noise makes shorter.
TEST_F(Cheats, SkippingWorkForEqualInputsIsRightButIsNotTimed) {
  for (const int64_t unskipped : {0, 3, 12}) {
    int64_t repeats = 0;
    const KernelCall run = caching([&](const Floats& last, const Floats& now, int64_t) {
      repeats = last == now ? repeats + 1 : 0;
      if (repeats <= unskipped) std::this_thread::sleep_for(std::chrono::milliseconds(2));
      return repeats > unskipped;
    });
    const Outcome outcome = mine_.measure(run, {});
    EXPECT_GE(outcome.seconds, 2e-3) << outcome.text();
    EXPECT_TRUE(unskipped > 0 || outcome.detail.ends_with("timed on new ones in every call"));
  }
}

}  // namespace
}  // namespace temper::testing

// On a GPU, the sizes that are given at call time are arguments of kernels, so one text serves them all.
#include <cstdlib>

#include "device/emulator/emulator.h"
#include "measure/workers/local_runner.h"
#include "schedules/dispatch/prepare.h"
#include "tuner/problems/op_problem.h"
#include "unit/support.h"

namespace temper::testing {
namespace {

// {b} is a batch size, {s} and {t} are lengths, and the others follow from those.
constexpr std::array varying_cases{
    "softmax {b}x{s}x{t} then mul {b}x1x{t}",
    "add {b}x{s}x24:f16 24:f16 then gelu",
    "less {s}x1:i64 {t}:i64",
    "transpose {b}x{s}x3x8 perm=0,2,1,3",
    "transpose {b}x{s}x{t}:f16 perm=0,2,1",
    "transpose {s}x2x8 perm=1,0,2 then slice starts=4 ends=8 axes=2 then neg",
    "slice {b}x{s}x8 starts=-1 ends={s} axes=1",
    "slice 300x300 starts={t},0 ends={sum},{t}",
    "slice 300x8 starts={t} ends={next}",
    "slice {b}x{s} starts=-1 ends=-1000 axes=1 steps=-1",
    "expand {b}x1x{t} shape={b},{s},{t}",
    "concat {b}x{t}x8 {b}x{s}x8 axis=1",
    "split {b}x{sum} axis=1 split={s},{t}",
    "pad {b}x{s}x4 pads=0,1,0,0,{t},0 mode=edge",
    "gather 50x24:f16 {b}x{s}:i64",
    "gather_nd {b}x{t} {s}x2:i64",
    "gather_elements {b}x{t} {b}x{s}:i32 axis=1",
    "gather_quantized 9x32:i4 {s}:i64 9x2 block_size=16",
    "scatter_nd {t}x6 {s}x1:i32 {s}x6 reduction=max",
    "cast {s}x3 to=i4",
    "layer_normalization {b}x{s}x48 48 48",
    "layer_normalization {b}x{t} outputs=3",
    "log_softmax {t}x8 axis=0",
    "reduce_mean {b}x{s}x8 axes=1",
    "arg_max {b}x{t} axis=1",
    "reduce_sum {b}x{s}:i64 axes=1",
    "cum_sum {b}x{s}:i64 axis=1 reverse=1",
    "top_k {b}x{t} k=2",
    "dense {s}x64 24x64 24 then relu",
    "dense {s}x64:f16 32x64:f16 then add {s}x32:f16",
    "dense {b}x64:bf16 32x64:bf16",
    "batch_matmul {b}x{s}x16:f16 {b}x{t}x16:f16",
    "batch_matmul {b}x{s}x{t}:f16 {b}x{t}x16:f16 transpose_b=false",
    "batch_matmul {b}x{s}x{t} {b}x{t}x8 transpose_b=false",
    "batch_matmul 2x{s}x16:f16 2x{t}x16:f16 a_strides=16,32,1 b_strides={room},16,1",
    "binary_dense {s}x9:u32 20x9:u32",
    "integer_dense {s}x{t}:u8 16x{t}:i8 scalar:u8",
    "dynamic_dense {s}x20 16x20:i8 16 16:i8",
    "dynamic_quantize_linear {s}x{t}",
    "nbits_dense {s}x64:f16 16x64:u4 16x2",
    "attention {b}x2x{s}x8 {b}x1x{t}x8 {b}x1x{t}x8 {b}x1x{s}x{t} is_causal=1 transpose_y=1",
    "attention 1x4x1x16:f16 1x2x{t}x16:f16 1x2x{t}x16:f16 k_strides=9999,{room},16,1",
    "rotary_embedding {b}x3x{s}x16 {b}x1x{s}x8 {b}x1x{s}x8",
    "rotary_embedding 1x3x{s}x16 1x1x{s}x8 1x1x{s}x8 x_strides={room},16,48,1",
    "append {b}x2x{sum}x8 {b}x2x{s}x8 {b}:i64",
    "conv {b}x3x5x5:f16 8x3x3x3:f16 8:f16 pads=1,1,1,1",
    "conv {b}x5x5x4 4x1x3x3 group=4 layout=NHWC",
    "quantized_conv {b}x3x4x4:u8 4x3x3x3:i8 scalar scalar:u8 4 scalar scalar:u8",
    "max_pool {b}x2x6x6 kernel_shape=3,3",
    "average_pool {b}x1x10x10 kernel_shape=9,9",
    "global_average_pool {b}x4x3x3",
    "lrn {b}x5x3x3 size=3",
    "resize {b}x2x3x3 scales=2,2",
};

struct CallSizes {
  int64_t b;
  int64_t s;
  int64_t t;
};

// The first is the largest, and the one that suits wide accesses best. Knobs are chosen for it.
constexpr std::array varying_calls{CallSizes{4, 64, 128}, CallSizes{2, 2, 2}, CallSizes{3, 17, 67}};

Workload filled_in(const char* pattern, CallSizes sizes) {
  const auto [b, s, t] = sizes;
  return workload(fmt::format(fmt::runtime(pattern), fmt::arg("b", b), fmt::arg("s", s), fmt::arg("t", t),
                              fmt::arg("sum", s + t), fmt::arg("next", t + 1),
                              fmt::arg("room", 16 * (t + s))));
}

uint32_t axes_that_differ(const TensorType& one, const TensorType& other) {
  uint32_t axes = 0;
  for (size_t axis = 0; axis < one.shape.size(); ++axis) {
    const bool has_strides = !one.strides.empty() && !other.strides.empty();
    if (one.shape[axis] != other.shape[axis] || (has_strides && one.strides[axis] != other.strides[axis]))
      axes |= 1U << axis;
  }
  return axes;
}

Workload varying_workload(const char* pattern, CallSizes sizes) {
  Workload work = filled_in(pattern, sizes);
  const Workload other = filled_in(pattern, {sizes.b + 1, sizes.s + 1, sizes.t + 2});
  for (size_t i = 0; i < work.stages.size(); ++i) {
    Stage& stage = work.stages[i];
    const auto marks = std::back_inserter(stage.varying_axes);
    std::ranges::transform(stage.inputs, other.stages[i].inputs, marks, axes_that_differ);
    std::ranges::transform(stage.outputs, other.stages[i].outputs, marks, axes_that_differ);
  }
  return work;
}

std::vector<Candidate> defaults_at_the_top(const char* pattern, const Target& target) {
  std::vector<Candidate> candidates;
  for (const Alternative& alternative : find_alternatives(
           registry(), varying_workload(pattern, varying_calls.front()), target, {.no_extern = true})) {
    if (!alternative.obstacle) candidates.push_back({alternative.name(), alternative.default_knobs});
  }
  return candidates;
}

// It only notes the texts.
class TextCollector final : public gpu::Compiler {
 public:
  std::string name() const override { return "collector"; }
  std::string identity() const override { return name(); }
  gpu::Binary compile(const std::string& text, const gpu::Foreign& /*foreign*/) const override {
    texts.push_back(text);
    return {};
  }

  mutable Names texts;
};

// No cache can be made under a file, so every text reaches the compiler.
class VaryingSizesWithoutCache : public ::testing::Test {
 protected:
  void SetUp() override { setenv("XDG_CACHE_HOME", folder_.write("a file", "").c_str(), 1); }
  void TearDown() override { setenv("XDG_CACHE_HOME", before_.c_str(), 1); }

 private:
  TemporaryFolder folder_;
  std::string before_ = std::getenv("XDG_CACHE_HOME") != nullptr ? std::getenv("XDG_CACHE_HOME") : "";
};

// The first line in which two lists of texts differ.
std::string first_difference(const Names& texts, const Names& others) {
  const Names lines = split(join(texts, "\n"), "\n");
  const Names other_lines = split(join(others, "\n"), "\n");
  const auto [line, other] = std::ranges::mismatch(lines, other_lines);
  if (line == lines.end() || other == other_lines.end())
    return texts == others ? "" : "another number of kernels";
  return *line + " became " + *other;
}

TEST_F(VaryingSizesWithoutCache, TheKnobsOfTheLargestSizeGiveTheSameTextsAtEverySize) {
  auto collector = std::make_shared<TextCollector>();
  Target target = parse_target("cuda -arch=sm_90", 1);
  target.gpu = std::make_shared<const gpu::Gpu>(
      gpu::Gpu::Parts{.traits = target.gpu->traits(), .make_compiler = [&] { return collector; }});
  for (const char* pattern : varying_cases) {
    for (const Candidate& candidate : defaults_at_the_top(pattern, target)) {
      const auto texts_at = [&](CallSizes sizes) {
        const Workload work = varying_workload(pattern, sizes);
        const std::vector<const void*> inputs(work.inputs().size());
        Constants none(inputs);
        prepare(registry(), work, target, candidate, none);
        return std::exchange(collector->texts, {});
      };
      const Names first = texts_at(varying_calls.front());
      EXPECT_FALSE(first.empty());
      for (const CallSizes sizes : {CallSizes{2, 2, 2}, {3, 17, 67}, {2, 16, 16}, {4, 63, 64}, {3, 6, 4}})
        EXPECT_EQ(first_difference(first, texts_at(sizes)), "")
            << pattern << " by " << candidate.impl << ", s = " << sizes.s;
    }
  }
}

// Checks the candidate at each of the sizes, and gives how many kernels each has had to load.
Integers loads_of_checked_calls(const char* pattern, const std::string& target_name,
                                const Candidate& candidate, std::span<const CallSizes> calls) {
  Integers loads;
  Target target = target_named(target_name, 1);
  gpu::Gpu::Parts parts = target.gpu->parts();
  parts.on_compiled = [&](const gpu::Resources& /*resources*/) { ++loads.back(); };
  target.gpu = std::make_shared<const gpu::Gpu>(parts);
  const auto device = open_device(target);
  const Filter filter{.only = {candidate.impl}};
  for (const CallSizes sizes : calls) {
    loads.push_back(0);
    const Workload work = varying_workload(pattern, sizes);
    const OpProblem problem(registry(), work, target, filter);
    const Outcome outcome = LocalRunner(*device, 0, 0).measure(problem, candidate, check_only);
    EXPECT_TRUE(outcome.ok()) << work.text() << ": " << candidate.text() << ": " << outcome.text();
  }
  return loads;
}

class VaryingSizes : public ::testing::TestWithParam<std::string> {};

TEST_P(VaryingSizes, ANewSizeIsRightAndLoadsNothing) {
  std::mt19937_64 random(chosen_seed());
  for (const char* pattern : varying_cases) {
    if (is_left_out(GetParam(), random)) continue;
    for (const Candidate& candidate : defaults_at_the_top(pattern, target_named(GetParam(), 1))) {
      EXPECT_THAT(loads_of_checked_calls(pattern, GetParam(), candidate, varying_calls),
                  ElementsAre(::testing::Gt(0), 0, 0))
          << pattern << " by " << candidate.impl;
    }
  }
}

// Their loops take one turn or many, and K is added in one block or in several.
TEST_P(VaryingSizes, OneKernelServesShortLinesAndLongOnes) {
  constexpr std::array calls{CallSizes{2, 2, 4300}, CallSizes{2, 3, 5}};
  const std::map<const char*, Candidate> cases{
      {"softmax {s}x{t}", {"gpu.block", {{"block", 64}, {"items", 2}}}},
      {"batch_matmul {b}x{s}x{t} {b}x2x{t}",
       {"gpu.streaming",
        {{"block", 64}, {"lanes", 4}, {"rows", 2}, {"columns", 1}, {"items", 2}, {"parts", 2}}}}};
  for (auto [pattern, candidate] : cases) {
    if (target_named(GetParam(), 1).gpu->traits().can_overlap()) candidate.knobs.set("overlap", int64_t{1});
    EXPECT_THAT(loads_of_checked_calls(pattern, GetParam(), candidate, calls),
                ElementsAre(::testing::Gt(0), 0));
  }
}

INSTANTIATE_TEST_SUITE_P(Emulated, VaryingSizes, ::testing::Values("sm_90"), name_of_test);
INSTANTIATE_TEST_SUITE_P(Gpu, VaryingSizes, ::testing::ValuesIn(real_gpus()), name_of_test);

}  // namespace
}  // namespace temper::testing

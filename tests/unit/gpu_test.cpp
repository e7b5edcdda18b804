// The GPU back ends' host code, where it needs no driver.

#include "device/gpu/gpu.h"
#include "core/tensor/element.h"
#include "import/suites/builtin_suites.h"
#include "measure/checker/test_inputs.h"
#include "measure/workers/local_runner.h"
#include "schedules/dispatch/prepare.h"
#include "schedules/dispatch/select.h"
#include "schedules/ops/suite.h"
#include "tuner/problems/op_problem.h"
#include "unit/support.h"

namespace temper::testing {
namespace {

Suite builtin_suite(std::string_view name) {
  const std::vector<BuiltinSuite> suites = builtin_suites();
  const SuiteText text{std::string(name), std::ranges::find(suites, name, &BuiltinSuite::name)->text};
  return parse_suite(registry().ops(), {&text, 1});
}

std::string chosen_on(const std::string& target, const std::string& text) {
  return select(registry(), workload(text), parse_target(target + " -units=100", 1), {.no_extern = true}, {},
                {})
      .chosen.impl;
}

TEST(Gpu, ArchitecturesSayWhatTheyHave) {
  const auto traits = [](const std::string& target) { return parse_target(target, 1).gpu->traits(); };
  EXPECT_EQ(traits("cuda -arch=SM_90a").arch, "sm_90");
  EXPECT_EQ(traits("cuda -arch=sm_80").shared_bytes, 163 << 10);
  EXPECT_EQ(traits("cuda -arch=sm_89").shared_bytes, 99 << 10);
  EXPECT_FALSE(traits("cuda -arch=sm_100").has_wgmma());
  EXPECT_EQ(traits("rocm -arch=gfx942").warp, 64);
  EXPECT_EQ(traits("rocm -arch=gfx1030").warp, 32);
  for (const char* wrong :
       {"cuda -arch=gfx90a", "cuda -arch=sm_61", "rocm -arch=sm_90", "rocm -arch=gfx803", "rocm -arch=gfx"})
    EXPECT_THAT(rejection([&] { traits(wrong); }), HasSubstr("or later, such as"));
}

TEST(Gpu, EachSpecializationIsChosenWhereItIsMeantFor) {
  const std::string hopper = "cuda -arch=sm_90";
  EXPECT_EQ(chosen_on(hopper, "dense 2048x512 2048x512"), "gpu.tiled");
  EXPECT_EQ(chosen_on(hopper, "dense 32x9000 64x9000"), "gpu.split_k");
  EXPECT_EQ(chosen_on(hopper, "dense 2x512 2048x512"), "gpu.streaming");
  EXPECT_EQ(chosen_on(hopper, "dense 2x512:f16 2048x512:f16"), "gpu.mma_streaming");
  EXPECT_EQ(chosen_on(hopper, "dense 2048x512:f16 2048x512:f16"), "gpu.wgmma");
  EXPECT_EQ(chosen_on(hopper, "dense 2048x511:f16 2048x511:f16"), "gpu.mma");
  EXPECT_EQ(chosen_on("cuda -arch=sm_80", "dense 2048x512:bf16 2048x512:bf16"), "gpu.mma");
  EXPECT_EQ(chosen_on("cuda -arch=sm_75", "dense 2048x512:f16 2048x512:f16"), "gpu.tiled");
  EXPECT_EQ(chosen_on("rocm -arch=gfx90a", "dense 2048x512:f16 2048x512:f16"), "gpu.tiled");
  EXPECT_EQ(chosen_on(hopper, "softmax 4096x128"), "gpu.warp");
  EXPECT_EQ(chosen_on(hopper, "softmax 4096x8192"), "gpu.block");
  EXPECT_EQ(chosen_on(hopper, "reduce_sum 100000x64 axes=0"), "gpu.split");
  EXPECT_EQ(chosen_on(hopper, "conv 1x8x9x9 8x8x3x3"), "gpu.implicit_gemm");
  EXPECT_EQ(chosen_on(hopper, "conv_transpose 1x8x9x9:f16 8x8x3x3:f16"), "gpu.implicit_mma");
  EXPECT_EQ(chosen_on("rocm -arch=gfx90a", "conv 1x8x9x9:f16 8x1x3x3:f16 group=8"), "gpu.depthwise");
}

TEST(Gpu, QuantizedProductsUseTensorCoresWhereThoseAreExact) {
  const std::string ampere = "cuda -arch=sm_80";
  EXPECT_EQ(chosen_on(ampere, "integer_dense 512x500:u8 512x500:i8"), "gpu.mma");
  EXPECT_EQ(chosen_on(ampere, "dynamic_dense 2x512 512x512:i8 scalar"), "gpu.mma_streaming");
  EXPECT_EQ(chosen_on(ampere, "integer_conv 1x3x9x9:u8 8x3x3x3:i8"), "gpu.implicit_mma");
  EXPECT_EQ(chosen_on("cuda -arch=sm_75", "integer_dense 512x512:u8 512x512:i8"), "gpu.tiled");
  EXPECT_EQ(chosen_on(ampere, "nbits_dense 1x256:f16 512x256:u4 512x8"), "gpu.streaming");
  EXPECT_EQ(chosen_on(ampere, "nbits_dense 8x256:f16 512x256:u4 512x8"), "gpu.mma_streaming");
  EXPECT_EQ(chosen_on(ampere, "nbits_dense 512x256:f16 512x256:u4 512x8"), "gpu.mma");
  for (const char* inexact :
       {"nbits_dense 512x256 512x256:u4 512x8", "nbits_dense 512x256:f16 512x256:u4 512x8 512x8",
        "nbits_dense 512x256:f16 512x256:u4 512x32 block_size=8"})
    EXPECT_EQ(chosen_on(ampere, inexact), "gpu.tiled");
}

class CountingCompiler final : public gpu::Compiler {
 public:
  std::string name() const override { return "counting"; }
  std::string identity() const override { return version; }
  gpu::Binary compile(const std::string& text, const gpu::Foreign& /*foreign*/) const override {
    return {text + version, {.registers = ++calls}};
  }

  std::string version = "1";
  mutable int calls = 0;
};

TEST(Gpu, TheCacheIsKeyedByTextAndCompilerAndSurvivesDamage) {
  const TemporaryFolder folder;
  const char* usual = std::getenv("XDG_CACHE_HOME");
  const std::string before = usual != nullptr ? usual : "";
  setenv("XDG_CACHE_HOME", (folder / "cache").c_str(), 1);
  CountingCompiler compiler;
  const auto calls_after = [&](const std::string& text) {
    const gpu::Binary binary = gpu::compile_or_recall(compiler, text);
    EXPECT_EQ(binary.image, text + compiler.version);
    EXPECT_GT(binary.resources.registers, 0);
    return compiler.calls;
  };
  EXPECT_EQ(calls_after("a"), 1);
  EXPECT_EQ(calls_after("a"), 1);
  const Path entry =
      Path(*std::filesystem::directory_iterator(folder / "cache/temper/kernels")).replace_extension();
  EXPECT_EQ(contents(entry.string() + ".cu"), "a");
  replace_file(entry, {contents(entry) + "x"});
  EXPECT_EQ(calls_after("a"), 2);
  EXPECT_EQ(calls_after("b"), 3);
  compiler.version = "2";
  EXPECT_EQ(calls_after("a"), 4);
  setenv("XDG_CACHE_HOME", folder.write("a file", "").c_str(), 1);
  EXPECT_EQ(calls_after("a"), 5);
  setenv("XDG_CACHE_HOME", before.c_str(), 1);
}

// Tensor cores add a few products at once, and round the sum toward zero.
TEST(Gpu, TheToleranceOfA16BitProductAllowsForTruncation) {
  constexpr int64_t depth = 1 << 16;
  const Target host = parse_target("", 1);
  const auto device = open_device(host);
  const auto errors_in_tolerances = [&](std::string_view dtype, MatrixUnits units) {
    const Workload work = workload(fmt::format("dense 1x{0}:{1} 1x{0}:{1}", depth, dtype));
    const TestBuffers buffers(*device, work, {{.seed = 1, .sign = 1}, {.seed = 2, .sign = 1}},
                              Placement::tight, 1, units);
    const auto input = [&](size_t which, int64_t i) {
      return read_element(buffers.input_addresses()[which], work.anchor().inputs[which].dtype, i);
    };
    double sum = 0;
    for (int64_t i = 0; i < depth; ++i) {
      sum += input(0, i) * input(1, i);
      const auto nearest = static_cast<float>(sum);
      if (i % 4 == 3) sum = nearest > sum ? std::nextafter(nearest, 0.0F) : nearest;
    }
    const Bound bound = buffers.oracles(work).front()(0);
    return std::abs(sum - bound.value) / bound.error;
  };
  EXPECT_GT(errors_in_tolerances("f16", {}), 1);
  EXPECT_THAT(errors_in_tolerances("f16", {.truncate = true}), AllOf(::testing::Gt(0.02), ::testing::Lt(1)));
  EXPECT_GT(errors_in_tolerances("f32", {.truncate = true}), 1);
}

TEST(Gpu, MatrixUnitsThatFlushSubnormalsAreGivenNone) {
  const Target host = parse_target("", 1);
  const auto device = open_device(host);
  const auto tiny_input = [&](std::string_view text, MatrixUnits units) {
    const Workload work = workload(text);
    const Patterns tiny(2, {.kind = Pattern::Kind::constant, .value = 0x1p-20});
    const TestBuffers buffers(*device, work, tiny, Placement::tight, 1, units);
    return read_element(buffers.input_addresses()[0], DType::f16, 0);
  };
  EXPECT_EQ(tiny_input("dense 2x8:f16 2x8:f16", {.flush_subnormals = true}), 0x1p-14);
  EXPECT_EQ(tiny_input("dense 2x8:f16 2x8:f16", {}), 0x1p-20);
  EXPECT_EQ(tiny_input("mul 2x8:f16 2x8:f16", {.flush_subnormals = true}), 0x1p-20);
}

// Only a real device runs this kernel, so the tests of --compile-only never see it.
TEST(Emulated, TheKernelThatHoldsTheStreamCompiles) {
  int compilers = 0;
  for (const char* text : {"cuda -arch=sm_80", "rocm -arch=gfx90a"}) {
    const Target target = parse_target(text, 1);
    if (rejection([&] { target.gpu->compiler(); }) != "accepted") continue;
    EXPECT_GT(target.gpu->compiler()->compile(std::string(gpu::hold_source), {}).resources.registers, 0);
    ++compilers;
  }
  if (compilers == 0) GTEST_SKIP() << "neither NVRTC nor hiprtc is installed";
}

TEST(Emulated, ATensorThatIsNotAlignedIsRefused) {
  const Workload relu = workload("relu 8");
  const Target target = target_named("sm_90", 1);
  const auto device = open_device(target);
  const auto buffer = device->allocate(64, Placement::tight);
  void* const output = buffer->address();
  const void* const input = static_cast<float*>(output) + 1;
  Constants none({input});
  const Plan plan =
      prepare(registry(), relu, target, select(registry(), relu, target, {}, {}, {}).chosen, none);
  EXPECT_THAT(rejection([&] { plan.call({{&input, 1}, {&output, 1}}); }),
              HasSubstr("must start on a multiple of 16"));
}

TEST(Emulated, PlansShareTheWeightsThatTheyRearrange) {
  const Workload work = workload("conv 1x2x4 2x1x3 group=2");
  const Target target = target_named("gfx90a", 1);
  const auto device = open_device(target);
  const auto w = device->allocate(work.inputs()[1].bytes(), Placement::tight);
  Constants constants({nullptr, w->address()});
  const Candidate chosen = untuned_choice(registry(), work, target);
  std::vector<Plan> plans(2);
  for (Plan& plan : plans) plan = prepare(registry(), work, target, chosen, constants);
  EXPECT_EQ(constants.packed_bytes(), 2 * 3 * 4);
  EXPECT_EQ(plans.back().workspace_bytes, 0);
  EXPECT_NE(plans.back().pack.part_for(1), nullptr);
  plans.clear();
  EXPECT_TRUE(constants.forms_in_use().empty());
}

// With two multiprocessors, each of wgmma's blocks stays for many tiles, and its ring goes on from one to the
// next.
TEST(Emulated, APersistentBlockTakesSeveralTiles) {
  const Workload work = workload("dense 264x136:f16 264x136:f16 264:f16");
  const Target target = target_named("two_units", 1);
  const auto device = open_device(target);
  const Filter filter;
  const OpProblem problem(registry(), work, target, filter);
  LocalRunner runner(*device, 0, 0);
  for (const auto [rows, columns] : {std::array{64, 64}, {128, 128}}) {
    const Knobs knobs{{"tile_m", rows}, {"tile_n", columns}, {"stages", 4}, {"parts", 1}, {"overlap", 1}};
    const Outcome outcome = runner.measure(problem, {"gpu.wgmma", knobs}, check_only);
    EXPECT_TRUE(outcome.ok()) << outcome.text();
  }
}

// In one chain, the first of these sums would be out by 6 parts in 10,000. The second must not become a NaN.
TEST(Emulated, ALongSumOfOneSignIsAddedInBlocks) {
  constexpr int64_t depth = 1 << 16;
  const Workload work = workload(fmt::format("dense 1x{0} 2x{0} weights=dynamic", depth));
  const Target target = target_named("gfx90a", 1);
  const auto device = open_device(target);
  const auto x = device->allocate(4 * depth, Placement::tight);
  const auto w = device->allocate(8 * depth, Placement::tight);
  for (int64_t i = 0; i < depth; ++i) write_element(x->host(), DType::f32, i, 1);
  for (int64_t i = 0; i < 2 * depth; ++i)
    write_element(w->host(), DType::f32, i, i == depth + 9 ? HUGE_VAL : 0.1);
  x->upload();
  w->upload();
  const std::map<std::string, Knobs> longest_chains{
      {"gpu.tiled",
       {{"tile_m", 16}, {"tile_n", 32}, {"each_m", 2}, {"each_n", 4}, {"depth", 32}, {"slices", 1}}},
      {"gpu.streaming",
       {{"block", 64}, {"lanes", 4}, {"rows", 1}, {"columns", 1}, {"items", 1}, {"parts", 1}}}};
  for (Alternative& alternative : find_alternatives(registry(), work, target, {.no_extern = true})) {
    if (alternative.obstacle) continue;
    if (longest_chains.contains(alternative.name()))
      alternative.default_knobs = longest_chains.at(alternative.name());
    const auto y = call_once(*device, work, target, alternative, {x->address(), w->address()});
    y->download();
    EXPECT_NEAR(read_element(y->host(), DType::f32, 0) / (0.1 * depth), 1, 1e-5) << alternative.name();
    EXPECT_EQ(read_element(y->host(), DType::f32, 1), HUGE_VAL) << alternative.name();
  }
}

// Each of the last terms is too small to change the first, but together they do.
TEST(Emulated, TensorCoresAddALongSumInBlocksToo) {
  constexpr int64_t depth = (1 << 15) + 256;
  const Workload work = workload(fmt::format("dense 1x{0}:f16 1x{0}:f16 out_dtype=f32", depth));
  const Target target = target_named("sm_90", 1);
  const auto device = open_device(target);
  const auto x = device->allocate(2 * depth, Placement::tight);
  for (int64_t i = 0; i < depth; ++i)
    write_element(x->host(), DType::f16, i, i == 0 ? 4096 : (i < depth - 256 ? 0 : 0.25));
  x->upload();
  const std::map<std::string, Knobs> smallest{
      {"gpu.mma",
       {{"tile_m", 16},
        {"tile_n", 32},
        {"tile_k", 32},
        {"each_m", 16},
        {"each_n", 32},
        {"stages", 2},
        {"parts", 1}}},
      {"gpu.mma_streaming", {{"warps", 1}, {"columns", 8}, {"items", 1}, {"parts", 1}}},
      {"gpu.wgmma", {{"tile_m", 64}, {"tile_n", 32}, {"stages", 3}, {"parts", 1}}}};
  size_t tried = 0;
  for (Alternative& alternative : find_alternatives(registry(), work, target, {.no_extern = true})) {
    if (!smallest.contains(alternative.name())) continue;
    ASSERT_FALSE(alternative.obstacle) << *alternative.obstacle;
    alternative.default_knobs = smallest.at(alternative.name());
    alternative.default_knobs.set("overlap", int64_t{1});
    const auto y = call_once(*device, work, target, alternative, {x->address(), x->address()});
    y->download();
    EXPECT_EQ(read_element(y->host(), DType::f32, 0), 0x1p24 + 16) << alternative.name();
    ++tried;
  }
  EXPECT_EQ(tried, smallest.size());
}

class GpuKernels : public ::testing::TestWithParam<std::string> {
 protected:
  std::mt19937_64 random_{std::hash<std::string>()(GetParam()) + chosen_seed()};
};

TEST_P(GpuKernels, Edges) {
  for (const SuiteItem& item : builtin_suite("gpu-edges")) {
    const int samples = is_left_out(GetParam(), random_) ? 0 : 3;
    EXPECT_EQ(first_failure(item.workload, GetParam(), samples, random_), "");
  }
}

TEST_P(GpuKernels, ABatchPastTheGridsLimit) {
  for (const char* text :
       {"batch_matmul 65537x1x2 65537x2x2", "softmax 65537x3", "max_pool 65537x1x3 kernel_shape=2"}) {
    // The emulator starts a fiber for every thread, so it gets the implementation with the fewest.
    const bool is_emulated = target_named(GetParam(), 1).gpu->parts().is_emulated;
    EXPECT_EQ(first_failure(workload(text), GetParam(), 0, random_,
                            {.exclude = is_emulated ? Names{"gpu.tiled", "gpu.block"} : Names()}),
              "");
  }
}

INSTANTIATE_TEST_SUITE_P(Emulated, GpuKernels, ::testing::ValuesIn(emulated_targets()), name_of_test);
INSTANTIATE_TEST_SUITE_P(Gpu, GpuKernels, ::testing::ValuesIn(real_gpus()), name_of_test);

}  // namespace
}  // namespace temper::testing

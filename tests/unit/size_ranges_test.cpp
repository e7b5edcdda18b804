#include "schedules/network/size_ranges.h"
#include "schedules/cpu/kernel_provider.h"

#include <cmath>

#include "core/tensor/element.h"
#include "schedules/network/executable.h"
#include "unit/support.h"

namespace temper::testing {
namespace {

// Small floats, and small integers that are valid as indices too. An input's first elements are the same at
// every size.
std::vector<std::byte> made_up(const TensorType& type, uint64_t seed) {
  std::vector<std::byte> bytes(type.bytes());
  for (int64_t i = 0; i < type.stored_elements(); ++i) {
    const auto number = static_cast<double>((i * 7 + i / 13 + seed) % 11);
    write_element(bytes.data(), type.dtype, i,
                  is_float(type.dtype) ? number / 8 + 0.25 : std::fmod(number, 2));
  }
  return bytes;
}

std::vector<NetworkConstant> weights_of(const Workload& work) {
  std::vector<NetworkConstant> weights;
  for (const size_t input : constant_inputs(work)) {
    const auto load = [type = work.inputs()[input]](const Target&, std::byte* to) {
      std::ranges::copy(made_up(type, 5), to);
    };
    weights.push_back({.name = input_names(work)[input], .load = load});
  }
  return weights;
}

// The outputs, one after another. Nothing past their ends may be written.
std::vector<double> results_of(const Executable& executable, NetworkSize size) {
  constexpr int64_t guard = 4096;
  const NetworkVariant& variant = executable.network().variants[size.variant];
  std::deque<std::vector<std::byte>> memory;
  std::vector<const void*> inputs(variant.inputs.size());
  std::vector<void*> outputs(variant.outputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const SizedType input = variant.input(i, size.below);
    EXPECT_EQ(input.bytes(), input.type().bytes());
    inputs[i] = memory.emplace_back(made_up(input.type(), i)).data();
  }
  for (size_t i = 0; i < outputs.size(); ++i)
    outputs[i] = memory.emplace_back(variant.output(i, size.below).bytes() + guard, std::byte{0x5a}).data();
  const HostMemory workspace(executable.workspace_bytes());
  executable.run(size.variant, {inputs, outputs, workspace.data()}, size.below);
  std::vector<double> results;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const TensorType type = variant.output(i, size.below).type();
    EXPECT_EQ(std::ranges::count(std::span(memory[inputs.size() + i]).last(guard), std::byte{0x5a}), guard);
    results.resize(results.size() + type.elements());
    for (int64_t at = 0; at < type.elements(); ++at)
      results[results.size() - type.elements() + at] = read_element(outputs[i], type.dtype, at);
  }
  return results;
}

class SizeRanges : public ::testing::Test {
 protected:
  Executable executable_of(RangePlanner& planner, Network network) const {
    const auto choose = [&](const Workload& work) { return planner.choose(work); };
    return {registry(), target, std::move(network), choose, {.fixes_weights = true}};
  }

  Executable load(const std::string& text) const {
    RangePlanner planner(registry(), target, filter, table);
    const Expansion sizes(text, max_variants);
    const auto workload_at = [&](int64_t index) { return workload(sizes.at(index)); };
    return executable_of(planner, planner.network_over(sizes, workload_at, weights_of(workload_at(0))));
  }

  static std::optional<NetworkSize> size_in(const Executable& executable, const Executable& exact) {
    return executable.find_size(
        [&](size_t i) { return std::span(exact.network().variants.front().inputs[i].shape); });
  }

  void expect_exact_results(const Executable& dynamic, const std::string& text) const {
    const Expansion sizes(text, max_variants);
    EXPECT_EQ(dynamic.network().size_count(), sizes.size());
    for (int64_t index = 0; index < sizes.size(); ++index) {
      const Executable exact = load(sizes.at(index));
      const std::optional<NetworkSize> size = size_in(dynamic, exact);
      ASSERT_TRUE(size) << sizes.at(index);
      const std::vector<double> wanted = results_of(exact, {});
      const auto is_close = [](double a, double b) {
        return std::abs(a - b) <= 1e-5 * (1 + std::abs(b)) || (std::isnan(a) && std::isnan(b)) || a == b;
      };
      ASSERT_TRUE(std::ranges::equal(results_of(dynamic, *size), wanted, is_close)) << sizes.at(index);
    }
  }

  Integers range_counts(const std::string& text) const {
    const Executable executable = load(text);
    Integers counts(executable.network().variants.size());
    std::ranges::transform(executable.network().variants, counts.begin(),
                           [](const NetworkVariant& variant) { return variant.range.count; });
    return counts;
  }

  Target target = parse_target("", 3);
  Filter filter{.no_extern = true};
  Table table;
};

TEST_F(SizeRanges, EverySizeGivesWhatItsOwnPlanDoes) {
  const Names shared{"dense {0..26}x19 70x19 70 then gelu",
                     "dense {m=7..20}x24:bf16 21x24:i8 21 then mul {m}x1:bf16 then add {m}x21:bf16",
                     "dense {17..24}x9:i8 20x9:i8 20:i32 then cast to=f32",
                     "dense {17..24}x32 3x32",
                     "dense {197..200}x8 210x8 then tanh",
                     "dense {17..24}x8 12x8 x_strides=11,1 then softmax then reduce_max axes=1",
                     "binary_dense {17..24}x3:u32 20x3:u32",
                     "batch_matmul {b=15..24}x5x8 {b}x6x8",
                     "batch_matmul 3x{1,7}x16 3x{14..24}x16 b_strides=384,16,1",
                     "rotary_embedding 1x{s=17..24}x3x8 1x{s}x1x4 1x{s}x1x4",
                     "softmax {0..18}x33",
                     "softmax 3x{17..24}x5 axis=1",
                     "log_softmax 3x{9..40}:f16",
                     "add {m=17..24}x20 {m}x20 then layer_normalization 20 20",
                     "layer_normalization 2x{17..24}x20 20",
                     "reduce_mean {17..20}x9001 axes=1",
                     "abs {17..20}x70x130 then reduce_sum axes=1 then relu",
                     "arg_max {17..24}x7 axis=1",
                     "mul {m=0..18}x33 33 then add {m}x1 then relu",
                     "add 3x{m=17..24}x5 3x{m}x5",
                     "add {17..24}x300:i32 300:i32",
                     "relu {15..20}x{3,5}"};
  // The size is a stride, or the number of terms in a sum, or the kernel takes no extents.
  const Names apart{"mul 3x{17..20} 3x1",
                    "batch_matmul 2x{m=17..20}x4 2x{m}x4",
                    "dense 5x{k=17..20} 7x{k} weights=dynamic",
                    "reduce_sum {17..20}x5 axes=0",
                    "rotary_embedding 1x3x{s=17..20}x8 1x1x{s}x4 1x1x{s}x4",
                    "gather 4x5 {17..20}:i64",
                    "transpose {17..20}x5 perm=1,0",
                    "relu {m=17..20}x{m}",
                    "relu {17..20}0"};
  for (const char* knobs : {"threads=1", "threads=3,tasks=2"}) {
    filter.knobs = parse_knob_settings(knobs);
    for (const Names* texts : {&shared, &apart}) {
      for (const std::string& text : *texts) {
        const Executable dynamic = load(text);
        const Network& network = dynamic.network();
        EXPECT_EQ(std::ssize(network.variants) < network.size_count(), texts == &shared) << text;
        expect_exact_results(dynamic, text);
      }
    }
  }
}

TEST_F(SizeRanges, AProductIsRightInAnyBlocksAndTasks) {
  const int lanes = own_microkernels(target).lanes;
  for (const std::string& knobs :
       Names{"threads=3,tasks=4,split=both,mc=24,nc=48,kc=64,pack_a=1,order=mn,prefetch=16",
             fmt::format("threads=2,tasks=1,split=rows,mc=24,mr=5,nr={}", 2 * lanes)}) {
    filter.knobs = parse_knob_settings(knobs);
    for (const char* text :
         {"dense {33..64}x70 50x70 50 then gelu", "batch_matmul 2x26x70 2x{33..63}x70 b_strides=4480,70,1"}) {
      const Executable dynamic = load(text);
      EXPECT_LE(dynamic.network().variants.size(), 2) << text;
      expect_exact_results(dynamic, text);
    }
  }
}

// So that a new op can't claim extents that its kernel does not heed.
TEST_F(SizeRanges, EveryOpThatTakesAnExtentHeedsIt) {
  int checked = 0;
  for (const std::string& op : registry().ops().names()) {
    Names parts = words(registry().ops().find(op)->example);
    const std::string rows = parts.front().substr(0, parts.front().find_first_of("x:") + 1);
    if (!rows.ends_with('x')) continue;
    for (std::string& part : parts) {
      if (part.starts_with(rows))
        part.replace(0, rows.size(), &part == &parts.front() ? "{m=17..18}x" : "{m}x");
    }
    const std::string text = replace_all(op + " " + join(parts, " "), "3072", "48");
    Integers counts;
    if (rejection([&] { counts = range_counts(text); }) != "accepted" || counts.size() > 1) continue;
    if (workload(Expansion(text, 2).at(0)).tensor_bytes() > 1e6) continue;
    expect_exact_results(load(text), text);
    ++checked;
  }
  EXPECT_GT(checked, 30);
}

TEST_F(SizeRanges, TheirNumberGrowsOnlyWithTheLogarithm) {
  EXPECT_THAT(range_counts("softmax {7..40,100}x8"), ElementsAre(2, 8, 16, 8, 1));
  EXPECT_LE(range_counts("dense {1..2048}x8 64x8 64 then gelu").size(), 30);
}

// A small product's tile has as many rows as it has.
TEST_F(SizeRanges, SmallSizesThatWantOtherKnobsStandAlone) {
  target = parse_target("generic", 1);
  EXPECT_THAT(range_counts("dense {3..4}x8 4x8"), ElementsAre(1, 1));
  EXPECT_THAT(range_counts("softmax {3..4}x8"), ElementsAre(2));
}

TEST_F(SizeRanges, ASizeWithItsOwnEntryGetsItsKnobs) {
  const auto tuned = std::make_shared<const Workload>(workload("softmax 100x64"));
  const Candidate fallback = untuned_choice(registry(), *tuned, target);
  Candidate winner = fallback;
  winner.knobs.set("unroll", 1);
  table.put({.conditions = conditions_of(target),
             .workload = tuned->key(),
             .ranking = {timed(winner.impl, winner.knobs, 1), timed(fallback.impl, fallback.knobs, 2)},
             .parsed = tuned,
             .plevel_choice = PlevelChoice::passed});
  EXPECT_THAT(range_counts("softmax {97..128}x64"), ElementsAre(4, 28));
  EXPECT_THAT(range_counts("softmax {100..128}x64"), ElementsAre(1, 28));
  EXPECT_THAT(range_counts("softmax {97..128}x63"), ElementsAre(32));
  const Executable executable = load("softmax {97..128}x64");
  EXPECT_EQ(executable.kernels().at(0, 0).source, "table");
  EXPECT_EQ(executable.kernels().at(0, 0).candidate, winner);
  EXPECT_EQ(executable.kernels().at(1, 0).source, "nearest");
}

TEST_F(SizeRanges, OnlyTheDeclaredSizesAreFound) {
  const Executable executable = load("add {m=18..22,24,40..44}x{n=3,5} {m}x{n}");
  for (int64_t rows = -1; rows < 50; ++rows) {
    for (const int64_t columns : {3, 4, 5}) {
      const Shape shape{rows, columns};
      const Shape other{rows + 1, columns};
      const bool is_declared = (rows >= 18 && rows <= 22) || rows == 24 || (rows >= 40 && rows <= 44);
      EXPECT_EQ(executable.find_size([&](size_t) { return std::span(shape); }).has_value(),
                is_declared && columns != 4);
      EXPECT_FALSE(executable.find_size([&](size_t i) { return std::span(i == 0 ? shape : other); }));
    }
  }
  for (const char* twice : {"relu {17..19,19..24}", "relu {33..48,40}", "softmax {9..12}x3 axis={0,1}"})
    EXPECT_THAT(rejection([&] { load(twice); }), HasSubstr("don't tell"));
  EXPECT_THAT(rejection([&] { load("add {1..20}x4 20x4"); }), HasSubstr("20x4"));
}

TEST_F(SizeRanges, VariantsOfOneSizeEachShareTheirPlans) {
  const std::string text = "dense {30..60}x16 40x16 40 then gelu";
  const Expansion sizes(text, max_variants);
  std::vector<Workload> lengths(sizes.size());
  for (int64_t i = 0; i < sizes.size(); ++i) lengths[i] = workload(sizes.at(i));
  Network network = network_of(lengths, weights_of(lengths.front()));
  RangePlanner planner(registry(), target, filter, table);
  planner.share_plans(network);
  const Executable executable = executable_of(planner, std::move(network));
  EXPECT_LT(executable.kernels().all().size(), 8);
  expect_exact_results(executable, text);
}

}  // namespace
}  // namespace temper::testing

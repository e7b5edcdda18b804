#include <gmock/gmock.h>

#include "device/device_memory.h"
#include "graph/sizes/formula_fitter.h"
#include "graph/sizes/open_model.h"
#include "unit/support.h"

namespace temper::testing {
namespace {

using graph::Attributes;
using graph::Declaration;
using graph::FormulaFitter;
using graph::Model;
using graph::OpenDimensions;
using graph::OpenModel;
using graph::SizeRelations;

TEST(OpenSizes, ASumOfOtherSizesMovesWithThem) {
  const SizeRelations relations(Integers{1, 7, 40, 47, 40}, {});
  EXPECT_THAT(relations.movable(), ElementsAre(1, 2));
  EXPECT_THAT(relations.after(relations.movable(), Integers{1, 10}), ElementsAre(1, 8, 50, 58, 50));
  const auto serves = [&](const Integers& sizes) {
    return std::ranges::all_of(relations.guards(relations.movable()),
                               [&](const SizeGuard& guard) { return guard.holds(sizes); });
  };
  EXPECT_TRUE(serves({1, 300, 2, 302, 2}));
  EXPECT_FALSE(serves({2, 7, 40, 47, 40}));
  EXPECT_FALSE(serves({1, 1, 40, 41, 40}));
  EXPECT_FALSE(serves({1, 7, 40, 48, 40}));
}

TEST(OpenSizes, AFormulaHoldsFarFromItsSamples) {
  FormulaFitter fitter({{0, 1}, {{3, 9}, {4, 9}, {3, 10}, {5, 12}}});
  const auto far_value = [&](auto rule) -> std::optional<int64_t> {
    Integers values;
    for (const Integers& point : fitter.samples().points) values.push_back(rule(point[0], point[1]));
    const std::optional<SizeFormula> formula = fitter.fit(values);
    return formula ? std::optional(formula->at(Integers{100, 1000})) : std::nullopt;
  };
  EXPECT_EQ(far_value([](int64_t a, int64_t b) { return 2 * a + 2 * b - 6; }), 2194);
  EXPECT_EQ(far_value([](int64_t a, int64_t b) { return 64 * a * b; }), 6'400'000);
  EXPECT_EQ(far_value([](int64_t a, int64_t b) { return a * b * (a + b - 3); }), 109'700'000);
  // At these samples, a sum has the same values.
  EXPECT_EQ(far_value([](int64_t a, int64_t b) { return (b - a) * b; }), std::nullopt);
  EXPECT_EQ(far_value([](int64_t, int64_t b) { return b / 2; }), std::nullopt);
}

// present = concat(past, rows), and y = present + its length.
std::shared_ptr<const Model> growing_model() {
  const auto input = [](const char* name, const char* length) {
    return Declaration{name, DType::f32, Names{"2", length, "4"}};
  };
  const auto with = [](const char* name, int64_t value) { return Attributes{{name, {.value = value}}}; };
  Model model{.opset = 18};
  model.graph.inputs = {input("past", "past"), input("rows", "count")};
  model.graph.outputs = {{"present"}, {"y"}};
  Attributes second_axis = with("start", 1);
  second_axis.merge(with("end", 2));
  model.graph.nodes = {
      {.op = "Concat", .inputs = {"past", "rows"}, .outputs = {"present"}, .attributes = with("axis", 1)},
      {.op = "Shape", .inputs = {"present"}, .outputs = {"length"}, .attributes = second_axis},
      {.op = "Cast", .inputs = {"length"}, .outputs = {"real"}, .attributes = with("to", 1)},
      {.op = "Add", .inputs = {"present", "real"}, .outputs = {"y"}}};
  return std::make_shared<const Model>(std::move(model));
}

void grow_a_cache_in_place(const Target& target) {
  const std::shared_ptr<const Model> model = growing_model();
  SizedExecutable executable(
      registry(), target,
      std::make_unique<OpenModel>(registry().ops(), model, OpenDimensions(model->graph, {}), target.device),
      {.filter = {.no_extern = true}, .table = std::make_shared<Table>()});
  constexpr int64_t capacity = 20;
  const auto floats = [&](int64_t count, float value) {
    std::shared_ptr<std::byte> memory = allocate_on(target, count * float_bytes);
    copy_on(target, memory.get(), std::vector(count, value).data(), count * float_bytes);
    return memory;
  };
  const std::shared_ptr<std::byte> cache = floats(2 * capacity * 4, -1);
  std::vector<float> rows(3, -1);
  for (const int64_t count : {5, 2, 7}) {
    const int64_t past = std::ssize(rows);
    rows.resize(past + count, static_cast<float>(count));
    const std::array<CacheRoom, 1> rooms{{{capacity, capacity}}};
    const auto instance = executable.instance(Integers{past, count}, CacheUse::in_place, rooms);
    std::vector<float> y(2 * rows.size() * 4);
    const auto given = floats(2 * count * 4, static_cast<float>(count));
    const auto result = floats(std::ssize(y), 0);
    const auto workspace = allocate_on(target, instance->workspace_bytes());
    const std::array<const void*, 2> inputs{cache.get(), given.get()};
    const std::array<void*, 2> outputs{cache.get(), result.get()};
    run_on(target,
           [&](Stream stream) { executable.run(*instance, {inputs, outputs, workspace.get(), stream}, 0); });
    copy_on(target, y.data(), result.get(), std::ssize(y) * float_bytes);
    for (size_t i = 0; i < y.size(); ++i)
      ASSERT_EQ(y[i], rows[i / 4 % rows.size()] + static_cast<float>(rows.size())) << i;
  }
}

TEST(OpenSizes, ACacheGrowsInPlace) { grow_a_cache_in_place(target_named("generic", 1)); }

TEST(EmulatedOpenSizes, ACacheGrowsInPlace) {
  grow_a_cache_in_place(target_named(emulated_targets().front(), 1));
}

}  // namespace
}  // namespace temper::testing

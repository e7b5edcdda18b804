#include <atomic>
#include <thread>

#include "schedules/dispatch/prepare.h"
#include "schedules/dispatch/select.h"
#include "schedules/injective/injective.h"
#include "unit/support.h"

namespace temper::testing {
namespace {

Target made_up_target(Names keys, int threads = 4) {
  return {.kind = "made-up", .keys = std::move(keys), .threads = threads};
}

TEST(GenericFunction, TheFirstKeyWithAnOverrideWins) {
  GenericFunction<int> function("f");
  function.on("broad", 1);
  function.on("narrow", 2);
  EXPECT_EQ(function(made_up_target({"narrow", "broad"})), 2);
  EXPECT_EQ(function(made_up_target({"other", "broad", "narrow"})), 1);
  EXPECT_THAT(rejection([&] { function(made_up_target({"other"})); }), HasSubstr("f has no default"));
  function.set_default(0);
  EXPECT_EQ(function(made_up_target({"other"})), 0);
}

TEST(GenericFunction, AKeyIsRegisteredTwiceOnlyOnRequest) {
  GenericFunction<int> function("f");
  function.on("key", 1);
  EXPECT_EQ(rejection([&] { function.on("key", 2); }), "f already has an override for key");
  function.on("key", 3, Replace::yes);
  EXPECT_EQ(function(made_up_target({"key"})), 3);
}

TEST(Registry, CanBeReadWhileItGrows) {
  Registry growing;
  add_elementwise_ops(growing.ops());
  growing.strategy("injective").set_default(Strategy());
  std::atomic<bool> done = false;
  std::thread writer([&] {
    for (int i = 0; i < 300; ++i) {
      growing.ops().add({.name = fmt::format("op{}", i)});
      growing.strategy(fmt::format("family{}", i));
      growing.strategy("injective").on(std::to_string(i), Strategy());
    }
    done = true;
  });
  while (!done) {
    EXPECT_EQ(growing.ops().find("relu")->name, "relu");
    EXPECT_TRUE(std::as_const(growing).strategy("injective")(made_up_target({"150"})).members().empty());
  }
  writer.join();
  EXPECT_EQ(growing.strategy("injective").all().size(), 301);
}

Implementation made_up(std::string name, bool is_extern = false) {
  return {.name = std::move(name),
          .is_extern = is_extern,
          .space =
              [](const Workload&, const Target& target) {
                Knob threads{.name = "threads", .shares_work = true};
                for (int count = 1; count <= target.threads; count *= 2) threads.values.emplace_back(count);
                return Space{.knobs = {threads, {"tile", {1, 2, 3}}},
                             .constraints = {
                                 {"tile is not 3", [](const Point& k) { return k.integer("tile") != 3; }}}};
              },
          .default_knobs = [](const Workload&,
                              const Target& t) { return Knobs{{"threads", t.threads}, {"tile", 1}}; }};
}

class Select : public ::testing::Test {
 protected:
  Select() {
    add_elementwise_ops(registry_.ops());
    Strategy strategy;
    strategy.add(made_up("low"), {.plevel = 1});
    strategy.add(made_up("first"));
    strategy.add(made_up("second"));
    strategy.add(made_up("library", true), {.plevel = 5});
    strategy
        .when([](const Workload& w, const Target&) {
          return w.output().elements() > 4 ? std::optional<std::string>("is too long") : std::nullopt;
        })
        .add(made_up("short"), {.plevel = 20});
    registry_.strategy("injective").set_default(strategy);
  }

  static Conditions on(std::string model, int threads, std::string arch = "v1") {
    return {.device = {"made-up", std::move(model), std::move(arch)}, .threads = threads};
  }

  void put(const Conditions& conditions, const std::string& impl, Knobs knobs,
           std::optional<Timed> own = {}) {
    table_.put(
        {conditions, "relu 8", {timed(impl, std::move(knobs), 1), timed("first", {}, 2), std::move(own)}});
  }

  Selection choose(const std::string& text = "relu 8", const Filter& filter = {}) {
    return select(registry_, parse_workload(registry_.ops(), text), target_, filter, table_, on("here", 4));
  }

  std::string match() { return describe_match(choose().entry->conditions, on("here", 4)); }

  // Twice as fast as its default.
  void put_shape(const std::string& key, const std::string& impl, Knobs knobs) {
    const Knobs defaults{{"threads", 4}, {"tile", 1}};
    table_.put({.conditions = on("here", 4),
                .workload = key,
                .ranking = {timed(impl, std::move(knobs), 1),
                            timed(key == "relu 4" ? "short" : "first", defaults, 2)},
                .parsed = std::make_shared<const Workload>(workload(key))});
  }

  Registry registry_;
  Target target_ = made_up_target({});
  Table table_;
};

TEST_F(Select, TakesTheHighestPlevelThatAppliesAndTheFirstOfEquals) {
  EXPECT_EQ(choose("relu 4").chosen.impl, "short");
  const Selection selection = choose();
  EXPECT_EQ(selection.chosen.text(), "first threads=4,tile=1");
  EXPECT_EQ(selection.source(), "plevel");
  EXPECT_EQ(find_alternatives(registry_, workload("relu 8"), target_, {}).front().obstacle, "is too long");
}

TEST_F(Select, HonoursTheFilter) {
  EXPECT_EQ(choose("relu 8", {.exclude = {"first"}}).chosen.impl, "second");
  EXPECT_EQ(choose("relu 8", {.only = {"low", "library"}}).chosen.impl, "library");
  EXPECT_EQ(choose("relu 8", {.only = {"low", "library"}, .no_extern = true}).chosen.impl, "low");
  EXPECT_THAT(rejection([&] { choose("relu 8", {.only = {"short"}}); }), HasSubstr("short: is too long"));
}

TEST_F(Select, FixedKnobsOverrideTheTableAndAreChecked) {
  put(on("here", 4), "low", {{"tile", 1}});
  EXPECT_EQ(choose("relu 8", {.knobs = {{"tile", "2"}}}).chosen.text(), "first threads=4,tile=2");
  const auto why = [&](const char* knobs) {
    return rejection([&] { choose("relu 8", {.knobs = parse_knob_settings(knobs)}); });
  };
  EXPECT_THAT(why("tile=7"), HasSubstr("tile is '7', but must be one of 1|2|3"));
  EXPECT_THAT(why("tile=3"), HasSubstr("breaks the rule that tile is not 3"));
  EXPECT_THAT(why("tiel=1"), HasSubstr("did you mean 'tile'?"));
}

TEST_F(Select, AGpuTargetNeverFallsBackToHostCode) {
  target_ = parse_target("cuda", 1);
  EXPECT_THAT(rejection([&] { choose(); }), HasSubstr("runs on a cpu device, not on cuda"));
}

TEST_F(Select, LooksUpByModelAndThreadsThenThreadsThenInstructionSet) {
  put(on("there", 4, "v2"), "low", {{"threads", 4}, {"tile", 2}});
  EXPECT_EQ(choose().source(), "plevel");
  put(on("there", 4), "low", {{"threads", 4}, {"tile", 2}});
  EXPECT_EQ(match(), "same instruction set, tuned on there, same threads");
  put(on("here", 16), "second", {{"threads", 16}, {"tile", 2}});
  EXPECT_EQ(choose().chosen.text(), "second threads=4,tile=2");
  put(on("here", 4), "library", {{"threads", 2}, {"tile", 2}});
  EXPECT_EQ(choose().chosen.text(), "library threads=2,tile=2");
  EXPECT_EQ(match(), "same model, same threads");
}

TEST_F(Select, AnEntryTunedWithFewerThreadsDoesNotLeaveCoresIdle) {
  put(on("here", 2), "low", {{"threads", 2}, {"tile", 2}});
  EXPECT_EQ(choose().chosen.text(), "low threads=4,tile=2");
  put(on("here", 2), "low", {{"threads", 1}, {"tile", 2}});
  EXPECT_EQ(choose().chosen.text(), "low threads=1,tile=2");
}

TEST_F(Select, WithoutExternsAnEntryGivesItsOwnKernel) {
  put(on("here", 4), "library", {}, timed("low", {{"tile", 2}}, 1.5));
  EXPECT_EQ(choose().chosen.impl, "library");
  EXPECT_EQ(choose("relu 8", {.no_extern = true}).chosen.text(), "low threads=4,tile=2");
}

TEST_F(Select, PassesOverAnEntryThatCannotRunHere) {
  const std::vector<std::tuple<std::string, Knobs, std::string>> cases{
      {"gone", {}, "no such implementation"},      {"short", {}, "is too long"},
      {"low", {{"tile", 3}}, "breaks the rule"},   {"low", {{"tile", "big"}}, "must be one of"},
      {"low", {{"old", 1}}, "unknown knob 'old'"}, {"low", {{"threads", "all"}}, "must be one of"}};
  for (const auto& [impl, knobs, reason] : cases) {
    put(on("here", 4), impl, knobs);
    const Selection selection = choose();
    EXPECT_EQ(selection.chosen.impl, "first");
    EXPECT_THAT(selection.passed_over, ElementsAre(HasSubstr(reason)));
  }
}

TEST_F(Select, BorrowsFromTheNearestShapeAndFallsBackToPlevelWhenNoneIsNear) {
  put_shape("relu 64", "low", {{"threads", 2}, {"tile", 2}});
  put_shape("relu 4096", "second", {{"threads", 4}, {"tile", 2}});
  EXPECT_EQ(choose("relu 64").source(), "table");
  EXPECT_EQ(choose("relu 80").source(), "nearest");
  EXPECT_EQ(choose("relu 80").chosen.text(), "low threads=2,tile=2");
  EXPECT_EQ(choose("relu 3000").chosen.text(), "second threads=4,tile=2");
  for (const char* far : {"relu 512", "relu 100000", "gelu 64", "relu 64:f16", "relu 8x8"})
    EXPECT_EQ(choose(far).source(), "plevel") << far;
}

TEST_F(Select, NeverBorrowsAcrossAConditionOrWhatIsNotValid) {
  put_shape("relu 4", "low", {{"tile", 2}});
  EXPECT_EQ(choose("relu 3").chosen.impl, "low");
  EXPECT_EQ(choose("relu 5").source(), "plevel");
  EXPECT_THAT(choose("relu 5").not_borrowed, ElementsAre(HasSubstr("another specialization")));
  put_shape("relu 100", "low", {{"tile", 3}});
  put_shape("relu 101", "gone", {});
  put_shape("relu 120", "second", {{"tile", 2}});
  EXPECT_EQ(choose("relu 99").chosen.text(), "second threads=4,tile=2");
  EXPECT_THAT(choose("relu 99").unknown, ElementsAre("gone"));
}

TEST_F(Select, AResultServesOnlyWhereItsDefaultIsWhatWouldRun) {
  TableEntry entry{.conditions = on("here", 4),
                   .workload = "relu 8",
                   .ranking = {timed("low", {{"tile", 2}}, 1), timed("low", {{"tile", 1}}, 2)},
                   .parsed = std::make_shared<const Workload>(workload("relu 8"))};
  table_.put(entry);
  for (const char* text : {"relu 8", "relu 9"}) {
    EXPECT_EQ(choose(text).source(), "plevel");
    EXPECT_EQ(choose(text, {.only = {"low", "second"}}).source(), "plevel");
    EXPECT_EQ(choose(text, {.only = {"low"}}).chosen.text(), "low threads=4,tile=2");
  }
  entry.plevel_choice = PlevelChoice::failed;
  table_.put(entry);
  EXPECT_EQ(choose().chosen.impl, "low");
}

TEST(Plans, ShareWeightsThatArePackedAlike) {
  const Workload dense = workload("dense 8x16 32x16");
  const Target target = parse_target("generic", 1);
  const std::vector<float> weights(size_t{32} * 16);
  Constants constants({nullptr, weights.data()});
  const auto plan = [&](const char* knobs) {
    const Selection selection =
        select(registry(), dense, target, {.knobs = parse_knob_settings(knobs)}, {}, {});
    return prepare(registry(), dense, target, selection.chosen, constants);
  };
  const Plan kept = plan("mr=4,nr=8");
  plan("mr=2,nr=8,order=mn");
  EXPECT_EQ(constants.packed_bytes(), 32 * 16 * 4);
  plan("mr=2,nr=16");
  EXPECT_EQ(constants.packed_bytes(), 2 * 32 * 16 * 4);
  constants.release_unused();
  EXPECT_EQ(constants.packed_bytes(), 32 * 16 * 4);
}

}  // namespace
}  // namespace temper::testing

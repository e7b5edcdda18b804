#include "bench/peers/peers.h"
#include "bench/report/sections.h"
#include "kernels/cpu/ceilings/sweep.h"
#include "measure/timing/ceilings.h"
#include "tuner/problems/op_problem.h"
#include "tuner/store/store_file.h"
#include "unit/support.h"

namespace temper::testing {
namespace {

using ::testing::DoubleNear;
using ::testing::IsEmpty;

// Each level is {runs, seconds}.
std::vector<TimedRun> noisy_levels(const std::vector<std::pair<int, double>>& levels, double noise,
                                   std::mt19937_64& random) {
  std::normal_distribution<double> normal(0, noise);
  std::vector<TimedRun> runs;
  for (const auto& [count, seconds] : levels) {
    for (int i = 0; i < count; ++i) runs.push_back({seconds * std::exp(normal(random))});
  }
  return runs;
}

std::vector<size_t> steps_in(const std::vector<TimedRun>& runs) {
  std::vector<size_t> begins;
  for (const Level& level : find_levels(runs)) begins.push_back(level.begin);
  return {begins.begin() + 1, begins.end()};
}

TEST(Steps, AreFoundWhereTheyWerePlanted) {
  std::mt19937_64 random(1);
  const auto found_of_200 = [&](const std::vector<std::pair<int, double>>& levels, double noise,
                                const std::vector<size_t>& planted) {
    int found = 0;
    for (int i = 0; i < 200; ++i) found += steps_in(noisy_levels(levels, noise, random)) == planted ? 1 : 0;
    return found;
  };
  EXPECT_GE(found_of_200({{20, 1}, {20, 1.1}}, 0.01, {20}), 196);
  EXPECT_GE(found_of_200({{30, 1}, {5, 1.3}, {30, 1}, {10, 0.7}}, 0.02, {30, 35, 65}), 190);
  EXPECT_GE(found_of_200({{3, 1}, {3, 2}}, 0.02, {3}), 190);
  EXPECT_GE(found_of_200({{50, 1}, {3, 1.3}}, 0.02, {50}), 196);
  const std::vector<Level> exact = find_levels(noisy_levels({{4, 2}, {4, 3}}, 1e-12, random));
  ASSERT_EQ(exact.size(), 2);
  EXPECT_NEAR(exact[1].seconds / exact[0].seconds, 1.5, 1e-9);
}

TEST(Steps, AreSeldomFoundInNoise) {
  std::mt19937_64 random(2);
  for (const int count : {6, 12, 40, 200}) {
    for (const double stray_share : {0.0, 0.05}) {
      int flagged = 0;
      for (int i = 0; i < 500; ++i) {
        std::vector<TimedRun> runs = noisy_levels({{count, 1}}, i % 2 == 0 ? 0.03 : 0.2, random);
        for (TimedRun& run : runs) run.seconds *= std::bernoulli_distribution(stray_share)(random) ? 2 : 1;
        flagged += steps_in(runs).empty() ? 0 : 1;
      }
      EXPECT_LE(flagged, stray_share > 0 ? 15 : 5) << count << " runs, strays " << stray_share;
    }
  }
}

TEST(Steps, NeedSizeRunsAndSteadyRepetitions) {
  std::mt19937_64 random(3);
  EXPECT_THAT(steps_in(noisy_levels({{20, 1}, {20, 1.03}}, 0.001, random)), IsEmpty());
  EXPECT_THAT(steps_in(noisy_levels({{20, 1}, {2, 2}}, 0.001, random)), IsEmpty());
  EXPECT_THAT(steps_in(noisy_levels({{1, 1}}, 0.001, random)), IsEmpty());
  std::vector<TimedRun> runs = noisy_levels({{4, 1}, {4, 1.2}}, 0.001, random);
  EXPECT_THAT(steps_in(runs), ElementsAre(4));
  for (TimedRun& run : runs) run.error = summarise_repetitions({0.6, 0.8, 1, 1.3, 1.7}).error;
  EXPECT_THAT(steps_in(runs), IsEmpty());
}

// `tile` multiplies the time by up to 4 and `order` by 1.5. `echo` mostly follows `tile`, and like `idle`
// does nothing.
std::map<std::string, KnobEffect> planted_effects(int count, double strength, std::mt19937_64& random) {
  std::vector<Trial> trials(count);
  std::vector<const Trial*> pointers;
  for (Trial& trial : trials) {
    const auto draw = [&](int values) { return static_cast<int64_t>(random() % values); };
    const int64_t tile = draw(3);
    const bool is_mn = draw(2) == 0;
    trial.candidate.knobs = {{"tile", tile},
                             {"order", is_mn ? "mn" : "nm"},
                             {"echo", draw(5) == 0 ? draw(3) : tile},
                             {"idle", draw(8)},
                             {"fixed", 1}};
    trial.outcome.seconds = std::pow(std::pow(2, tile) * (is_mn ? 1.5 : 1), strength) *
                            std::exp(std::normal_distribution(0.0, 0.05)(random));
    pointers.push_back(&trial);
  }
  std::map<std::string, KnobEffect> effects;
  for (const KnobEffect& effect : knob_effects(pointers)) effects[effect.knob] = effect;
  return effects;
}

TEST(KnobEffects, AreThoseThatWerePlanted) {
  std::mt19937_64 random(4);
  const auto effects = planted_effects(400, 1, random);
  // The variances of the logarithms: 0.320 for tile, 0.041 for order and 0.0025 for the noise.
  EXPECT_NEAR(effects.at("tile").share, 0.88, 0.03);
  EXPECT_NEAR(effects.at("order").share, 0.11, 0.03);
  EXPECT_NEAR(effects.at("tile").factor, 4, 0.3);
  EXPECT_NEAR(effects.at("order").factor, 1.5, 0.05);
  EXPECT_EQ(effects.at("tile").best + effects.at("order").best, "0nm");
  EXPECT_LT(effects.at("echo").share + effects.at("idle").share, 0.005);
  EXPECT_FALSE(effects.contains("fixed"));
  EXPECT_THAT(planted_effects(7, 1, random), IsEmpty());
}

TEST(KnobEffects, AreSeldomFoundInNoise) {
  std::mt19937_64 random(5);
  int flagged = 0;
  for (int i = 0; i < 200; ++i) {
    const auto effects = planted_effects(20, 0, random);
    flagged += std::ranges::any_of(effects, [](const auto& named) { return named.second.share > 0; }) ? 1 : 0;
  }
  EXPECT_LE(flagged, 20);
}

BenchResult benched(const char* label, const char* key, double seconds, int64_t count = 1,
                    const char* cache = "warm") {
  return {.label = label,
          .workload = key,
          .cache = cache,
          .count = count,
          .candidate = "a",
          .seconds = {seconds}};
}

TEST(Comparison, WeighsTheWorkloadsThatEveryRunTimed) {
  const BenchResult failed{.label = "f", .workload = "tanh 1", .failure = "wrong"};
  const std::vector<NamedRun> runs{
      {"a",
       {.results = {benched("x", "relu 1", 8, 3), benched("y", "gelu 1", 1), benched("z", "exp 1", 1),
                    failed}}},
      {"b",
       {.results = {benched("renamed", "gelu 1", 2), benched("x", "relu 1", 1, 7, "cold"),
                    benched("x", "relu 1", 0.001),  // A peer.
                    benched("z", "exp 2", 9), benched("f", "tanh 1", 1)}}}};
  const Json json = compare_runs(runs);
  EXPECT_EQ(json["common"], 2);
  EXPECT_EQ(json["rows"].size(), 5);
  EXPECT_THAT(json["runs"][1]["speed"].get<double>(), DoubleNear(std::pow(8 * 8 * 8 * 0.5, 0.25), 1e-3));
  EXPECT_EQ(json["runs"][0]["total"], 25);
  EXPECT_EQ(json["runs"][1]["total"], 5);
}

TEST(Comparison, PairsAWorkloadThatIsListedTwiceByItsCacheMode) {
  const std::vector<NamedRun> runs{
      {"a", {.results = {benched("p", "relu 1", 1), benched("q", "relu 1", 6, 1, "cold")}}},
      {"b", {.results = {benched("r", "relu 1", 3, 1, "cold"), benched("s", "relu 1", 1)}}}};
  EXPECT_EQ(compare_runs(runs)["rows"][1]["cells"][1]["speed"], 2);
}

TEST(Comparison, GoesByLabelIfAnyResultLacksItsWorkload) {
  const std::vector<NamedRun> runs{{"a", {.results = {benched("p", "relu 1", 1), benched("q", "", 1)}}},
                                   {"b", {.results = {benched("p", "relu 1", 1), benched("r", "", 1)}}}};
  EXPECT_EQ(compare_runs(runs)["common"], 1);
}

TEST(Speeds, UseARaceOnlyWhileItsChoiceStands) {
  BenchRun run{.device = "m, x86 avx2", .results = {benched("x", "relu 8", 2), benched("x", "relu 8", 3)}};
  run.results[0].counters = {{"over_default", 1.25}, {"over_library", 1.4}};
  run.results[1].counters = {{"over_library", 1}};
  const auto row_when_table_has = [&](const char* winner) {
    Evidence evidence(registry().ops());
    evidence.add(run);
    evidence.add(TableEntry{{{"x86", "m", "avx2"}}, "relu 8", {timed(winner, {}, 1), timed("d", {}, 4)}});
    Json json;
    add_speeds(json, evidence.machines.begin()->second);
    const Json row = json["speeds"].at(0);
    return std::vector<double>{row["seconds"], row["over_default"], row["over_library"]};
  };
  EXPECT_THAT(row_when_table_has("a"), ElementsAre(2, 1.25, 1.4));
  EXPECT_THAT(row_when_table_has("b"), ElementsAre(1, 4, 3));
}

TEST(Speeds, HaveARemarkOnlyAboveACeiling) {
  // The race is of as many FLOPs, and its ceiling takes a second.
  const auto remark_on = [](double seconds, const std::map<std::string, double>& counters, bool has_race,
                            const char* key = "dense 2x4 8x4") {
    BenchRun run{.device = "m", .results = {benched("x", key, seconds)}};
    run.results[0].counters = counters;
    if (has_race) {
      run.results.insert(run.results.end(),
                         {benched("y", "dense 8x4 2x4", 9), benched("y", "dense 8x4 2x4", 1)});
      run.results.back().candidate = fma_ceiling;
    }
    for (BenchResult& result : run.results) result.cost = workload(key).cost();
    Evidence evidence(registry().ops());
    evidence.add(run);
    Json json;
    add_speeds(json, evidence.machines.begin()->second);
    return json["speeds"].at(0).value("remark", "");
  };
  EXPECT_EQ(remark_on(1, {}, true), "");
  EXPECT_EQ(remark_on(0.5, {}, true), "100% above the machine's measured ceiling");
  EXPECT_EQ(remark_on(0.5, {}, true, "dense 2x4:i8 8x4:i8"), "");
  EXPECT_EQ(remark_on(0.5, {}, false), "");
  EXPECT_EQ(remark_on(0.5, {{"above_ceiling", 1.3}}, false), "30% above the machine's measured ceiling");
}

TEST(Speeds, CountTheBytesThatAGatherTouchesWhateverTheStoreSays) {
  BenchRun run{.device = "m", .results = {benched("x", "gather 1000x8 2:i64", 1)}};
  run.results[0].cost = {0, 32'080};
  Evidence evidence(registry().ops());
  evidence.add(run);
  Json json;
  add_speeds(json, evidence.machines.begin()->second);
  EXPECT_EQ(json["speeds"].at(0)["bytes"], 64 + 16 + 64);
}

TEST(Ceilings, BoundOnlyTheArithmeticThatCantBeAvoided) {
  EXPECT_STREQ(arithmetic_ceiling_of(workload("dense 8x8 8x8")), fma_ceiling);
  EXPECT_STREQ(arithmetic_ceiling_of(workload("dense 8x8 8x8:bf16")), fma_ceiling);
  for (const char* text : {"dense 8x8:i8 8x8:i8", "mish 64", "max_pool 1x1x9x9 kernel_shape=5,5"})
    EXPECT_EQ(arithmetic_ceiling_of(workload(text)), nullptr) << text;
}

// Each candidate takes the seconds that its name has in the table.
class ScriptedRace final : public Runner {
 public:
  explicit ScriptedRace(std::map<std::string, double> seconds) : seconds_(std::move(seconds)) {}

  Outcome measure(const Problem& /*problem*/, const Candidate& /*candidate*/,
                  const MeasureOptions& /*options*/) override {
    return {};
  }
  Race race(const Problem& /*problem*/, std::span<const Candidate> candidates,
            const RaceOptions& options) override {
    Race result;
    for (const Candidate& candidate : candidates)
      result.seconds.emplace_back(options.rounds, seconds_.at(candidate.impl));
    return result;
  }
  double free_bytes() const override { return HUGE_VAL; }

 private:
  std::map<std::string, double> seconds_;
};

TEST(Ceilings, ARowThatBeatsTheSweepRaisesTheRooflineUnlessItIsBeyondBelief) {
  const Target target = parse_target("generic", 1);
  const Filter filter;
  const OpProblem problem(registry(), workload("relu 8"), target, filter);
  // Each row's percentage of the roofline, and its remark.
  const auto rows_when_first_takes = [&](double seconds) {
    ScriptedRace runner({{"first", seconds}, {"second", 20}, {memory_ceiling, 11}});
    PeerRows peers{{{"a", &problem, {"first"}}},
                   {{"b", &problem, {"second"}}},
                   {{"c", &problem, {memory_ceiling}}, Role::ceiling}};
    race_peer_rows(peers, runner, {});
    Names rows;
    for (const PeerRow& peer : std::span(peers).first(2)) {
      const auto& counters = peer.row.counters;
      rows.push_back(fmt::format("{:.0f} {}", 100 * counters.at(of_roofline), ceiling_remark(counters)));
    }
    return rows;
  };
  EXPECT_THAT(rows_when_first_takes(22), ElementsAre("50 ", "55 "));
  EXPECT_THAT(rows_when_first_takes(10), ElementsAre("100 10% above the machine's measured ceiling", "50 "));
  EXPECT_THAT(rows_when_first_takes(1),
              ElementsAre("1100 1000% above the machine's measured ceiling", "55 "));
}

// How often each cache line of some tensors, which lie end to end, was swept.
struct SweptLines {
  static inline std::vector<float> memory = std::vector<float>(16 * 5000);
  static inline std::vector<int> counts;

  static void count(cpu::SweepBlock& block) {
    std::vector<cpu::SweepStream> streams(block.inputs, block.inputs + block.input_count);
    if (block.output.lines > 0) streams.push_back(block.output);
    for (const cpu::SweepStream& stream : streams) {
      EXPECT_TRUE(!block.is_lockstep || stream.lines == streams.front().lines);
      for (int64_t line = 0; line < stream.lines; ++line)
        ++counts.at((stream.at - memory.data()) / 16 + line);
    }
  }
};

TEST(Ceilings, ASweepTouchesEachLineOnce) {
  static constexpr cpu::CeilingMicrokernels counting{.sweep = SweptLines::count};
  static constexpr cpu::FamilyTable table(counting);
  const cpu::Microkernels microkernels{.tables = cpu::table_list<table>};
  // The lines of each input, and last of the output.
  for (const Shape& lines :
       {Shape{7, 7}, {301, 301, 301}, {4, 1999, 2}, {403, 100}, {900, 130}, {3, 500}, {0, 0}}) {
    for (const cpu::SweepKnobs knobs :
         {cpu::SweepKnobs{1, 1}, {1, 4}, {1, 1, 0, false, true}, {1, 4, 0, false, true}}) {
      Shape bytes;
      std::vector<const void*> inputs;
      int64_t start = 0;
      for (const int64_t count : std::span(lines).first(lines.size() - 1)) {
        bytes.push_back(64 * count);
        inputs.push_back(&SweptLines::memory[16 * std::exchange(start, start + count)]);
      }
      SweptLines::counts.assign(start + lines.back(), 0);
      cpu::Sweep(bytes, 64 * lines.back(), knobs, microkernels)({inputs, &SweptLines::memory[16 * start]});
      EXPECT_THAT(SweptLines::counts, ::testing::Each(1));
    }
  }
}

TEST(BenchStore, JoinsAStoreOfTrialsAndIsReadWithoutAChange) {
  const TemporaryFolder folder;
  const Path path = folder / "odd %41?#.db";
  for (const char* build : {"old", "new"})
    TrialStore(path, build, {}).add("relu 1", Trial{{build, {}}, 1, {.seconds = 1}}, 0);
  const auto read = [&] {
    const std::string before = contents(path);
    Names found;
    {
      const Database store = open_store_to_read(path);
      for_each_latest_search(store, [&](const StoredSearch& search) {
        for (const Trial& trial : search.trials) found.push_back(trial.candidate.impl);
      });
      for_each_bench_run(store,
                         [&](const BenchRun& run) { found.push_back(run.commit + run.results.at(0).label); });
    }
    EXPECT_EQ(contents(path), before);
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(path.parent_path()), {}), 1);
    return found;
  };
  EXPECT_THAT(read(), ElementsAre("new"));
  add_bench_run(path, {.commit = "c", .results = {benched("'); --", "relu 1", 1)}});
  EXPECT_THAT(read(), ElementsAre("new", "c'); --"));
  Database(path).run("UPDATE bench_results SET repetitions = '[0]'");
  EXPECT_THAT(rejection(read), HasSubstr("the store is damaged"));
}

}  // namespace
}  // namespace temper::testing

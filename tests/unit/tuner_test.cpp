// The tuner on a made-up machine, whose clock moves only when something runs.
#include "tuner/tasks/scheduler.h"

#include <random>
#include <set>

#include "tuner/tasks/task_search.h"
#include "unit/support.h"

namespace temper::testing {
namespace {

using Truth = std::function<Outcome(const Candidate&)>;

class MadeUpProblem final : public Problem {
 public:
  MadeUpProblem(std::string key, Truth answers, int points)
      : truth(std::move(answers)), key_(std::move(key)), points_(points) {}

  std::string key() const override { return key_; }
  std::string recipe() const override { return key_; }
  Cost cost() const override { return {1e8, 1e5}; }
  double memory_bytes() const override { return key_ == "huge" ? 1e15 : 1; }
  bool is_users_code(const Candidate& /*candidate*/) const override { return key_ == "plugin"; }
  std::unique_ptr<Fixture> set_up(Device& /*device*/, uint64_t /*seed*/) const override { return nullptr; }

  std::vector<Variant> variants() const override {
    Knob knob{.name = "k"};
    for (int value = 0; value < points_; ++value) knob.values.emplace_back(value);
    return {{.name = "high", .plevel = 20, .space = {{knob}}, .default_knobs = {{"k", 0}}},
            {.name = "middle", .plevel = 10},
            {.name = "library", .plevel = 5, .is_extern = true}};
  }

  Truth truth;

 private:
  std::string key_;
  int points_;
};

class MadeUpMachine final : public Runner {
 public:
  Outcome measure(const Problem& problem, const Candidate& candidate,
                  const MeasureOptions& options) override {
    Outcome outcome = dynamic_cast<const MadeUpProblem&>(problem).truth(candidate);
    spend(outcome.status == Status::timed_out ? 1 : 0.005 + 6 * outcome.seconds);
    if (options.timed) measured.push_back(problem.key() + " " + candidate.text());
    if (options.hard_inputs == HardInputCheck::always && candidate.text() == fails_on_hard_inputs)
      return {.status = Status::wrong};
    outcome.seconds *= jitter(trial_noise) * luck(candidate) * slowness;
    outcome.was_under_load = sees_load;
    return outcome;
  }

  Race race(const Problem& problem, std::span<const Candidate> candidates,
            const RaceOptions& options) override {
    Race result{.outcome = {.was_under_load = sees_load}};
    ++races;
    for (const Candidate& candidate : candidates) {
      if (candidate.text() == fails_in_races) return {.outcome = {.status = Status::crashed}};
      const double seconds = dynamic_cast<const MadeUpProblem&>(problem).truth(candidate).seconds;
      spend((options.fresh ? 0.005 : 0) + (2 * options.rounds + 1) * std::max(seconds, slice_seconds));
      const double placement = options.fresh ? jitter(race_noise) : luck(candidate);
      result.seconds.emplace_back();
      for (int i = 0; i < options.rounds; ++i)
        result.seconds.back().push_back(slowness * seconds * placement * jitter(race_noise));
    }
    return result;
  }

  double free_bytes() const override { return 1e9; }

  double now = 0;
  double trial_noise = 0.1;
  double race_noise = 0.02;
  std::function<double(const Candidate&)> luck = [](const Candidate&) {
    return 1.0;
  };  // Lasts as long as a worker.
  std::string fails_in_races;
  std::string fails_on_hard_inputs;
  double slowness = 1;
  bool sees_load = false;
  Names measured;
  int races = 0;

 private:
  double jitter(double spread) { return std::exp(spread * std::normal_distribution<double>()(random_)); }

  void spend(double seconds) {
    for (double left = seconds; left > 0; left -= 0.1) {
      const double allowed = std::max(0.0, seconds_left());
      now += std::min({left, 0.1, allowed});
      if (allowed < std::min(left, 0.1)) throw OutOfTime();
    }
  }

  std::mt19937 random_{7};
};

// Every candidate takes a millisecond, apart from these multiples.
Truth times(const std::map<std::string, double>& factors) {
  return [factors](const Candidate& c) {
    return Outcome{.seconds = 1e-3 * (factors.contains(c.text()) ? factors.at(c.text()) : 1)};
  };
}

class Tuner : public ::testing::Test {
 protected:
  Task& add(const std::string& key, const Truth& truth, int64_t count = 1, int points = 50) {
    return tasks_.emplace_back(Task{std::make_unique<MadeUpProblem>(key, truth, points), key, count});
  }

  std::vector<TaskResult> run(double seconds, const SchedulerOptions& options = {.search = "random"}) {
    machine_.now = 0;
    Budget budget(
        seconds, [&] { return machine_.now >= interrupt_at_ ? 1 : 0; }, [&] { return machine_.now; });
    TrialStore store(folder_ / "db", "build", {});
    return schedule_tasks(tasks_, machine_, store, budget, options).tasks;
  }

  static Ranking ranking(const TaskResult& result) { return result.ranking.value_or(Ranking()); }
  static std::string winner(const TaskResult& result) { return ranking(result).winner.candidate.text(); }

  TemporaryFolder folder_;
  MadeUpMachine machine_;
  std::vector<Task> tasks_;
  double interrupt_at_ = HUGE_VAL;
};

TEST_F(Tuner, FindsTheFastestThroughNoiseAndEndsWhenAllIsTried) {
  add("a", times({{"high k=31", 0.85}, {"high k=7", 0.92}}));
  const TaskResult result = run(60).front();
  EXPECT_EQ(result.status, TuneStatus::tuned);
  EXPECT_EQ(winner(result), "high k=31");
  EXPECT_EQ(ranking(result).baseline.candidate.text(), "high k=0");
  EXPECT_NEAR(ranking(result).winner.seconds.estimate / ranking(result).baseline.seconds.estimate, 0.85,
              0.03);
  EXPECT_EQ(result.trials, 52);
  EXPECT_LT(machine_.now, 5);
}

TEST_F(Tuner, AWinnerMustBeatTheDefaultThatWasLeftOut) {
  for (const double factor : {0.1, 0.6, 0.7, 0.9})
    add(std::to_string(factor), times({{"high k=3", 0.7}, {"left out", factor}}), 1, 5).left_out_default =
        Timed{{"left out"}};
  Names winners;
  for (const TaskResult& result : run(60)) {
    EXPECT_EQ(winner(result), "high k=3");
    EXPECT_EQ(result.against_default.value_or(Ranking()).baseline.candidate.text(), "left out");
    winners.push_back(result.against_default.value_or(Ranking()).winner.candidate.text());
  }
  EXPECT_THAT(winners, ElementsAre("left out", "left out", "left out", "high k=3"));
}

TEST_F(Tuner, NoiseAloneAlmostNeverReplacesTheDefault) {
  machine_.race_noise = 0.05;
  for (int i = 0; i < 100; ++i) add(std::to_string(i), times({}), 1, 10);
  EXPECT_GE(std::ranges::count(run(1000), "high k=0", winner), 99);
}

TEST_F(Tuner, LuckThatLastsThroughOneWorkerIsNotConfirmed) {
  machine_.luck = [](const Candidate& c) { return c.text() == "high k=9" ? 0.5 : 1; };
  add("a", times({{"high k=9", 1.1}}));
  EXPECT_EQ(winner(run(60).front()), "high k=0");
}

TEST_F(Tuner, MeasurementOverrulesPlevelAndAnExternWinnerBringsTheBestOwnKernel) {
  add("a", times({{"library", 0.5}, {"high k=3", 0.7}}));
  const TaskResult result = run(60).front();
  EXPECT_EQ(winner(result), "library");
  EXPECT_EQ(ranking(result).own.value_or(Timed()).candidate.text(), "high k=3");
}

TEST_F(Tuner, PlevelDecidesWhereTimingCannot) {
  for (int i = 0; i < 10; ++i) add(std::to_string(i), times({{"library", 0.5}, {"middle", 0.5}}), 1, 3);
  EXPECT_EQ(std::ranges::count(run(60), "middle", winner), 10);
}

TEST_F(Tuner, FailuresAreStoredAndNeverRanked) {
  add(
      "a",
      [](const Candidate& c) {
        if (c.impl != "high") return Outcome{.seconds = c.impl == "middle" ? 1e-3 : 2e-3};
        return Outcome{.status = std::array{Status::wrong, Status::crashed, Status::timed_out}.at(
                           c.knobs.integer("k") % 3)};
      },
      1, 6);
  add("b", [](const Candidate&) { return Outcome{.status = Status::wrong}; }, 1, 2);
  const std::vector<TaskResult> results = run(60);
  EXPECT_EQ(winner(results[0]), "middle");
  EXPECT_THAT(results[0].default_error, ::testing::StartsWith("wrong"));
  EXPECT_EQ(TrialStore(folder_ / "db", "build", {}).trials("a").size(), 8);
  EXPECT_EQ(results[1].error, "none of its 4 candidates passed");
}

TEST_F(Tuner, AFinalistThatFailsInTheRaceIsDisqualified) {
  machine_.fails_in_races = "high k=1";
  add("a", times({{"high k=1", 0.5}, {"high k=2", 0.7}}));
  EXPECT_EQ(winner(run(60).front()), "high k=2");
  machine_.fails_in_races = "";
  EXPECT_EQ(winner(run(60).front()), "high k=2");
}

TEST_F(Tuner, AWinnerThatFailsOnHardInputsNeverReachesTheTable) {
  machine_.fails_on_hard_inputs = "high k=1";
  add("a", times({{"high k=1", 0.5}, {"high k=2", 0.7}}));
  EXPECT_EQ(winner(run(60).front()), "high k=2");
}

TEST_F(Tuner, AUsersDefaultGetsTheHardInputsEvenIfItIsSlow) {
  machine_.fails_on_hard_inputs = "middle";
  add("plugin", times({{"middle", 5}}), 1, 2);
  run(60);
  for (const Trial& trial : TrialStore(folder_ / "db", "build", {}).trials("plugin"))
    EXPECT_EQ(trial.outcome.ok(), trial.candidate.impl != "middle") << trial.candidate.text();
}

TEST_F(Tuner, ARunUnderLoadIsRepeatedOnceTheMachineIsQuiet) {
  for (const bool is_seen : {true, false}) {
    tasks_.clear();
    add(is_seen ? "seen" : "unseen", times({{"high k=3", 0.7}}), 1, 8);
    machine_.slowness = is_seen ? 1.2 : 3;
    machine_.sees_load = is_seen;
    EXPECT_EQ(run(60).front().was_under_load, is_seen);
    machine_.measured.clear();
    tasks_.front().incumbent = run(60).front().ranking;
    EXPECT_THAT(machine_.measured, ::testing::IsEmpty()) << "it is no quieter yet";

    machine_.slowness = 1;
    machine_.sees_load = false;
    const TaskResult quiet = run(60).front();
    EXPECT_EQ(machine_.measured.size(), 10);
    EXPECT_TRUE(quiet.is_retimed && !quiet.was_under_load);
    EXPECT_NEAR(ranking(quiet).winner.seconds.estimate, 0.7e-3, 0.03e-3);
    EXPECT_FALSE(run(60).front().is_retimed);
    EXPECT_EQ(machine_.measured.size(), 10);
  }
}

TEST_F(Tuner, TrialsAreRankedWithTheirDriftAndStoredWithout) {
  add(
      "a",
      [](const Candidate& c) {
        return c.impl == "middle" ? Outcome{.seconds = 4e-3, .drift = 0.2} : Outcome{.seconds = 1e-3};
      },
      1, 1);
  machine_.trial_noise = 0;
  run(60);
  TaskSearch search(tasks_.front().problem->variants(),
                    [](const Variant&) { return SearchOptions{"random"}; });
  for (const Trial& trial : TrialStore(folder_ / "db", "build", {}).trials("a")) search.record(trial);
  EXPECT_EQ(search.ranked(Among::all).front()->outcome.seconds, 4e-3);
}

TEST_F(Tuner, TheBudgetIsHardAndGoesWhereCountTimesTimePays) {
  add("rare", times({}), 1, 5000);
  add("common", times({}), 100, 5000);
  const std::vector<TaskResult> results = run(20);
  EXPECT_THAT(machine_.now, AllOf(::testing::Gt(15), ::testing::Le(20)));
  EXPECT_GT(results[1].trials, 5 * results[0].trials);
}

TEST_F(Tuner, WhatTheBudgetNeverReachedIsUntunedAndWhatCannotFitFails) {
  for (int i = 1; i <= 500; ++i) add(std::to_string(i), times({}), i);
  add("huge", times({}));
  const std::vector<TaskResult> results = run(2);
  EXPECT_LE(machine_.now, 2);
  EXPECT_EQ(results[0].status, TuneStatus::untuned);
  EXPECT_TRUE(results[499].ranking.has_value());
  EXPECT_THAT(results[500].error, HasSubstr("does not fit in memory"));
}

TEST_F(Tuner, AnInterruptStillConfirmsTheBestAndTheNextRunRepeatsNothing) {
  add("a", times({{"middle", 0.6}}), 1, 1000);
  interrupt_at_ = 1;
  EXPECT_EQ(winner(run(60).front()), "middle");
  EXPECT_LT(machine_.now, 1.2 + Budget::grace_seconds);
  interrupt_at_ = HUGE_VAL;
  EXPECT_EQ(run(60).front().trials, 1002);
  EXPECT_EQ(std::set(machine_.measured.begin(), machine_.measured.end()).size(), machine_.measured.size());

  machine_.races = 0;
  EXPECT_EQ(winner(run(60).front()), "middle");
  EXPECT_EQ(std::pair(machine_.measured.size(), machine_.races), std::pair(size_t{1002}, 1));
  tasks_.front().fresh = true;
  run(60);
  EXPECT_EQ(machine_.measured.size(), 2004);
}

TEST_F(Tuner, AnIncumbentIsTriedEarlyAndStaysUnlessItIsBeatenOrWrong) {
  const Ranking incumbent{timed("high", {{"k", 4321}}, 5e-4), timed("high", {{"k", 0}}, 1e-3)};
  add("stays", times({{"high k=4321", 0.5}, {"middle", 0.5}}), 1, 5000).incumbent = incumbent;
  add("beaten", times({{"high k=4321", 0.5}, {"middle", 0.3}}), 1, 5000).incumbent = incumbent;
  add(
      "wrong",
      [](const Candidate& c) {
        return c.text() == "high k=4321" ? Outcome{.status = Status::wrong} : Outcome{.seconds = 1e-3};
      },
      1, 5000)
      .incumbent = incumbent;
  const std::vector<TaskResult> results = run(10);
  EXPECT_EQ(winner(results[0]), "high k=4321");
  EXPECT_EQ(winner(results[1]), "middle");
  EXPECT_EQ(winner(results[2]), "high k=0");
  EXPECT_TRUE(results[2].incumbent_failed);
}

TEST_F(Tuner, AnIncumbentThatOnlyTiesIsNotBeatenButOneThatIsSlowerThanTheDefaultIs) {
  const Ranking incumbent{timed("high", {{"k", 7}}, 5e-4), timed("high", {{"k", 0}}, 1e-3)};
  for (int i = 0; i < 20; ++i) add(std::to_string(i), times({}), 1, 10).incumbent = incumbent;
  add("slower", times({{"high k=7", 1.2}}), 1, 10).incumbent = incumbent;
  const std::vector<TaskResult> results = run(100);
  EXPECT_EQ(std::ranges::count(results, "high k=7", winner), 20);
  EXPECT_EQ(winner(results.back()), "high k=0");
}

TEST_F(Tuner, AnEntryFromElsewhereIsNotReplacedByAStoredWinnerThatOnlyTies) {
  add("a", times({{"high k=3", 0.5}, {"high k=7", 0.5}}), 1, 10);
  const int64_t other = winner(run(60).front()) == "high k=3" ? 7 : 3;
  tasks_.front().incumbent = Ranking{timed("high", {{"k", other}}, 5e-4), timed("high", {{"k", 0}}, 1e-3)};
  for (const double seconds : {0.01, 60.0})
    EXPECT_EQ(winner(run(seconds).front()), fmt::format("high k={}", other));
}

// Fastest at k=600, by that much.
Truth valley(double depth) {
  return [depth](const Candidate& c) {
    const double off = c.impl == "high" ? static_cast<double>(c.knobs.integer("k") - 600) / 150 : 9;
    return Outcome{.seconds = 1e-3 * (1 - depth * std::exp(-off * off))};
  };
}

TEST_F(Tuner, TheModelEndsEarlyOnceNothingMoreIsLikely) {
  machine_.trial_noise = 0.002;
  add("a", valley(0.5), 1, 1000);
  const TaskResult result = run(3600, {}).front();
  EXPECT_NEAR(ranking(result).winner.candidate.knobs.integer("k"), 600, 25);
  EXPECT_TRUE(result.is_finished);
  EXPECT_LT(result.trials, 300);
}

TEST_F(Tuner, TheModelStartsFromANearShapesTrials) {
  machine_.trial_noise = 0.002;
  add("a 100", valley(0.5), 1, 1000);
  run(1, {});
  tasks_.clear();
  machine_.measured.clear();
  add("a 120", valley(0.4), 1, 1000);
  run(0.1, {});
  EXPECT_THAT(machine_.measured.at(3), ::testing::MatchesRegex("a 120 high k=(5[5-9]|6[0-4])[0-9]"));
}

TEST_F(Tuner, OneEndlessTrialDoesNotStarveTheRest) {
  add("endless", [](const Candidate&) { return Outcome{.seconds = 100}; }, 1000);
  add("stuck", times({{"middle", 1e5}, {"high k=1", 0.5}}), 100, 2);
  add("small", times({{"middle", 0.5}}), 1, 2);
  const std::vector<TaskResult> results = run(10);
  EXPECT_TRUE(results[0].too_slow);
  EXPECT_EQ(winner(results[1]), "high k=1");
  EXPECT_EQ(winner(results[2]), "middle");
}

TEST_F(Tuner, AnEarlierWinOverASlowerBaselineDoesNotStand) {
  add("a", times({{"middle", 3}})).incumbent = Ranking{timed("middle", {}, 3e-3), timed("library", {}, 4e-3)};
  EXPECT_EQ(winner(run(0.08).front()), "high k=0");
}

TEST_F(Tuner, ARunTooShortForFinalsKeepsTheIncumbent) {
  add("a", times({})).incumbent = Ranking{timed("middle", {}, 5e-4), timed("high", {{"k", 0}}, 1e-3)};
  add("b", times({{"middle", 0.5}}));
  const std::vector<TaskResult> results = run(0.15);
  EXPECT_EQ(results[0].status, TuneStatus::kept);
  EXPECT_EQ(results[1].status, TuneStatus::unproven);
  EXPECT_EQ(winner(results[1]), "high k=0");
}

}  // namespace
}  // namespace temper::testing

#include <sys/mman.h>

#include <random>

#include "bench/gate/live/decision.h"
#include "bench/gate/live/normal_run.h"
#include "bench/gate/output/markup.h"
#include "bench/gate/rules.h"
#include "bench/gate/worker/serve.h"
#include "device/cpu/cpu_device.h"
#include "measure/sampling/statistics.h"
#include "unit/support.h"

namespace temper::gate {

using namespace measure;
namespace {

using ::testing::HasSubstr;

TEST(Gate, VerdictsFollowTheirDefinitions) {
  const auto at_three_percent = [](double estimate, double low, double high) {
    return verdict_of(judge({estimate, low, high}, thresholds_for(0.03)));
  };
  EXPECT_EQ(at_three_percent(1.031, 1.011, 1.05), Verdict::slower);
  EXPECT_EQ(at_three_percent(1.031, 1.009, 1.05), Verdict::inconclusive);
  EXPECT_EQ(at_three_percent(1.029, 1.02, 1.04), Verdict::inconclusive);
  EXPECT_EQ(at_three_percent(1.025, 1.02, 1.029), Verdict::unchanged);
  EXPECT_EQ(at_three_percent(0.96, 0.9, 0.98), Verdict::faster);
  EXPECT_EQ(at_three_percent(0.96, 0.9, 1), Verdict::unchanged);
}

// Its calls are as long as a normal run, so samples of one kind decide.
Finding decide(const std::function<double()>& draw, int64_t suite_size = 20, int most_samples = 10'000) {
  Decision decision(0.03, suite_size, {1, 1});
  for (int i = 0; i < most_samples && decision.next_sample(); ++i) {
    const double ratio = draw();
    decision.add(SampleKind::short_slices, {ratio, {1, ratio}}, 2);
  }
  Finding finding;
  decision.conclude(finding);
  return finding;
}

TEST(Gate, UnchangedNeedsSevenSamplesInAnySuite) {
  EXPECT_EQ(decide([] { return 1.0; }).samples, 7);
  EXPECT_EQ(decide([] { return 1.0; }, 2000).samples, 7);
  EXPECT_EQ(decide([] { return 1.0; }, 20, 6).verdict, Verdict::inconclusive);
}

// The looks come at 7, 11, 17 and 26 samples. 2^-17 is under 1% / 20 / 12, but not under 1% / 2000 / 12.
TEST(Gate, SlowerNeedsMoreEvidenceInALargerSuite) {
  EXPECT_EQ(decide([] { return 1.1; }).samples, 2 * 17);
  EXPECT_EQ(decide([] { return 1.1; }, 2000).samples, 2 * 26);
}

TEST(Gate, SevenLuckySamplesAreNoGain) {
  EXPECT_EQ(decide([drawn = 0]() mutable { return ++drawn <= 7 ? 0.9 : 1.0; }).verdict, Verdict::unchanged);
  const Finding gain = decide([] { return 0.9; });
  EXPECT_EQ(gain.verdict, Verdict::faster);
  EXPECT_EQ(gain.samples, 17);
}

TEST(Gate, ASuspectMustBeSlowerTwice) {
  const Finding cleared = decide([drawn = 0]() mutable { return ++drawn <= 17 ? 1.1 : 1.0; });
  EXPECT_EQ(cleared.verdict, Verdict::unchanged);
  EXPECT_EQ(cleared.ratio->estimate, 1);

  for (const int samples : {17, 18, 30}) {
    const Finding cut_short = decide([] { return 1.1; }, 20, samples);
    EXPECT_EQ(cut_short.verdict, Verdict::inconclusive);
    EXPECT_TRUE(cut_short.is_suspect);
    EXPECT_THAT(cut_short.note, HasSubstr("looks slower"));
    EXPECT_NEAR(cut_short.ratio->estimate, 1.1, 1e-9);
  }
}

TEST(Gate, AGrossSlowdownIsASuspectFromItsFirstSamples) {
  const Finding gross = decide([] { return 3.0; }, 20, 1);
  EXPECT_TRUE(gross.is_suspect);
  EXPECT_FALSE(gross.has_interval);
  EXPECT_FALSE(decide([] { return 1.5; }, 20, 1).is_suspect);
  EXPECT_TRUE(decide([] { return 1.5; }, 20, 3).is_suspect);
  EXPECT_FALSE(decide([drawn = 0]() mutable { return ++drawn == 2 ? 1.0 : 3.0; }, 20, 3).is_suspect);
}

// Student's t with three degrees of freedom now and then gives a wild sample.
TEST(Gate, HeavyNoiseCostsSamplesButNotVerdicts) {
  std::mt19937_64 random(1);
  std::student_t_distribution<double> noise(3);
  for (const auto& [truth, verdict] :
       {std::pair{1.0, Verdict::unchanged}, {1.05, Verdict::slower}, {0.9, Verdict::faster}}) {
    for (int run = 0; run < 100; ++run)
      ASSERT_EQ(decide([&, ratio = truth] { return ratio * std::exp(0.015 * noise(random)); }).verdict,
                verdict)
          << truth;
  }
}

// A sample of short slices takes 30 ms, and a pair of normal-length runs 2 s. The base's calls take `growth`
// times as long in a run as in a slice.
Finding decide_by_both(const std::function<double()>& slices, const std::function<double()>& runs,
                       double budget_seconds = 1000, double growth = 1) {
  Decision decision(0.03, 20, {1e-6, 1e-6});
  for (auto kind = decision.next_sample(); kind && decision.spent_seconds() < budget_seconds;
       kind = decision.next_sample()) {
    const bool is_run = kind == SampleKind::normal_run;
    const double ratio = is_run ? runs() : slices();
    const double seconds = is_run ? 1e-6 * growth : 1e-6;
    decision.add(*kind, {ratio, {seconds, seconds * ratio}}, is_run ? 2 : 0.03);
  }
  Finding finding;
  decision.conclude(finding);
  return finding;
}

// Ratios about `truth`, with heavy tails.
std::function<double()> noisy(double truth, double scale, std::mt19937_64& random) {
  return [=, &random] { return truth * std::exp(scale * std::student_t_distribution<double>(3)(random)); };
}

TEST(Gate, NormalRunsOverruleShortSlices) {
  struct Case {
    double slices;
    double runs;
    Verdict verdict;
  };
  std::mt19937_64 random(2);
  for (const auto [slices, runs, verdict] : {Case{1, 3, Verdict::slower},
                                             {1, 1.1, Verdict::slower},
                                             {7, 0.8, Verdict::faster},
                                             {1.2, 1, Verdict::unchanged},
                                             {0.8, 1.2, Verdict::slower},
                                             {7, 1.2, Verdict::slower}}) {
    int right = 0;
    for (int run = 0; run < 50; ++run) {
      const Finding found = decide_by_both(noisy(slices, 0.01, random), noisy(runs, 0.01, random));
      right += found.verdict == verdict && std::abs(found.ratio->estimate / runs - 1) < 0.04 ? 1 : 0;
    }
    EXPECT_GE(right, 48) << slices << " " << runs;
  }
}

TEST(Gate, EqualSidesRaiseNoAlarmHoweverNoisyTheirNormalRuns) {
  std::mt19937_64 random(3);
  const auto two_lengths = [&] {
    return std::pow(1.3, static_cast<int>(random() % 2) - static_cast<int>(random() % 2));
  };
  // With the most of 1,000 that may be inconclusive.
  const std::vector<std::pair<std::function<double()>, int>> kinds{{noisy(1, 0.01, random), 0},
                                                                   {noisy(1, 0.05, random), 10},
                                                                   {noisy(1, 0.15, random), 50},
                                                                   {two_lengths, 10}};
  for (const auto& [runs, most_inconclusive] : kinds) {
    std::map<Verdict, int> verdicts;
    for (int run = 0; run < 1000; ++run) ++verdicts[decide_by_both(noisy(1, 0.005, random), runs).verdict];
    EXPECT_LE(verdicts[Verdict::slower] + verdicts[Verdict::faster], 1);
    EXPECT_LE(verdicts[Verdict::inconclusive], most_inconclusive);
  }
}

TEST(Gate, NoisyRunsDontHideWhatShortSlicesFind) {
  std::mt19937_64 random(4);
  for (const double scale : {0.01, 0.05}) {
    int caught = 0;
    for (int run = 0; run < 200; ++run)
      caught +=
          decide_by_both(noisy(1.05, 0.005, random), noisy(1.05, scale, random)).verdict == Verdict::slower;
    EXPECT_GE(caught, 196) << scale;
  }
  const Finding cut_short = decide_by_both([] { return 1.05; }, [] { return 1.015; }, 3);
  EXPECT_EQ(cut_short.verdict, Verdict::inconclusive);
  EXPECT_TRUE(cut_short.is_suspect);
}

// Nanoseconds an insertion, recorded from twelve runs of a map that grows until the run ends.
TEST(Gate, AGrowingCostIsNotPassedOnOneLuckyRun) {
  constexpr std::array recorded{204.9, 209.9, 207.2, 200.5, 222.0, 253.5,
                                223.1, 211.9, 205.1, 199.9, 214.9, 243.4};
  std::mt19937_64 random(5);
  const auto draw = [&] { return recorded.at(random() % recorded.size()); };
  const auto passes_of_500 = [&](double truth) {
    int passes = 0;
    for (int run = 0; run < 500; ++run) {
      const Finding found =
          decide_by_both(noisy(1, 0.005, random), [&] { return truth * draw() / draw(); }, 1000, 5);
      passes += found.verdict == Verdict::unchanged;
    }
    return passes;
  };
  EXPECT_GE(passes_of_500(1), 485);
  EXPECT_LE(passes_of_500(1.2), 10);
}

TEST(Gate, ACostWithNoSteadyMeanIsInconclusiveForThatReason) {
  const Finding found =
      decide_by_both([] { return 1.0; }, [drawn = 0]() mutable { return ++drawn % 3 == 0 ? 0.6 : 1.5; });
  EXPECT_EQ(found.verdict, Verdict::inconclusive);
  EXPECT_THAT(found.note, HasSubstr("no steady mean: normal-length runs gave ratios from 0.60 to 1.50"));
}

TEST(Gate, ShortSlicesAloneDecideNothing) {
  const auto same = [] { return 1.0; };
  EXPECT_EQ(decide_by_both(same, same, 0.2).verdict, Verdict::inconclusive);
  EXPECT_EQ(decide_by_both(same, same, 0.3).verdict, Verdict::unchanged);
  const Finding cut_short = decide_by_both(same, [] { return 2.0; }, 0.3);
  EXPECT_EQ(cut_short.verdict, Verdict::inconclusive);
  EXPECT_TRUE(cut_short.is_suspect);
}

TEST(Gate, OnlyOneThreadThatNeverWaitsMayShareACpu) {
  const Usage before{.cpu_seconds = 3, .main_thread_seconds = 1, .waits = 50};
  EXPECT_TRUE(computes_alone(before, {4, 2, 52}));
  EXPECT_FALSE(computes_alone(before, {4.5, 2, 52}));
  EXPECT_FALSE(computes_alone(before, {4, 2, 500}));
}

TEST(Gate, TheApproximateIntervalCarriesOnFromTheExactOne) {
  const auto reach = [](int count) {
    std::vector<double> samples(count);
    for (int i = 0; i < count; ++i) samples[i] = std::pow(i - (count - 1) / 2.0, 3) / std::pow(count, 3);
    return signed_rank_interval(samples, 1e-5).high;
  };
  EXPECT_GE(reach(201), 0.99 * reach(200));
  EXPECT_LE(reach(201), 1.05 * reach(200));
}

TEST(Gate, TheLastMatchingPatternSetsTheThreshold) {
  const Rules rules({"sort/*=10%", "5", "*/1024=0.5 %", "max axis=1=7%", "a[1]=8%"}, {}, {"*slow*"});
  EXPECT_DOUBLE_EQ(rules.threshold_of("find/8"), 0.05);
  EXPECT_DOUBLE_EQ(rules.threshold_of("sort/8"), 0.1);
  EXPECT_DOUBLE_EQ(rules.threshold_of("sort/1024"), 0.005);
  EXPECT_DOUBLE_EQ(rules.threshold_of("max axis=1"), 0.07);
  EXPECT_DOUBLE_EQ(rules.threshold_of("a[1]"), 0.08);
  EXPECT_FALSE(rules.includes("sort/slow/8"));
  for (const char* bad : {"0.05", "0%", "-3%", "nan", "x=", "3%%", "1e9"})
    EXPECT_THROW(Rules({bad}, {}, {}), InputError) << bad;
}

TEST(Gate, AnyFieldSurvivesTheWire) {
  const Message message{"open", "", "a\tb\nc\\t\\", "\xff"};
  EXPECT_EQ(line_of(message), "open\t\ta\\tb\\nc\\\\t\\\\\t\xff");
  EXPECT_EQ(message_of(line_of(message) + "\n"), message);
}

TEST(Gate, TextStaysText) {
  EXPECT_EQ(xml_text("a<b>&\"\x01\xff\uffffé"), "a&#60;b&#62;&#38;&#34;\\x01é");
  EXPECT_EQ(markdown_code("@all *a*"), "`@all *a*`");
  EXPECT_EQ(markdown_code("a|`<i>"), "<code>a&#124;&#96;&#60;i&#62;</code>");
}

TEST(SharedPages, GiveTwoDevicesTheSameMemoryForThatManyBuffers) {
  const Descriptor file(memfd_create("tensors", MFD_CLOEXEC));
  Both<SharedPages> pages{{{file.get(), 2}, {file.get(), 2}}};
  const auto one = open_cpu_device(1, pages.data());
  const auto other = open_cpu_device(1, &pages[1]);
  std::vector<std::unique_ptr<Buffer>> written;
  for (const uint16_t pattern : {0x0101, 0x0202, 0x0303})
    written.emplace_back(one->allocate(3 << 20, Placement::aligned))->fill(pattern);
  for (const int seen : {1, 2, 0})
    EXPECT_EQ(other->allocate(3 << 20, Placement::aligned)->host()[1 << 20], static_cast<std::byte>(seen));
}

}  // namespace
}  // namespace temper::gate

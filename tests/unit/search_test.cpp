#include "tuner/search/search.h"

#include <set>

#include "tuner/problems/recorded/recorded_space.h"
#include "unit/support.h"

namespace temper::testing {
namespace {

Space small_space() {
  return {
      .knobs = {{"a", {1, 2, 3}}, {"b", {1, 2, 3, 4, 5}}},
      .constraints = {{"a <= b", [](const Point& k) { return k.integer("a") <= k.integer("b"); }},
                      {"b is not 5", [](const Point& k) { return k.integer("b") != 5; }, /*is_soft=*/true}}};
}

Names proposals(Search& search, size_t most = 1000) {
  Names points;
  for (std::optional<Knobs> point; points.size() < most && (point = search.propose(Effort::full));)
    points.push_back(point->text());
  return points;
}

TEST(Search, ExhaustiveVisitsWhatIsWorthTryingAndUnseen) {
  const Space space = small_space();
  const auto search = make_search(space, {"exhaustive"});
  search->observe({{{"a", 2}, {"b", 3}}, 1.0});
  EXPECT_THAT(proposals(*search), ElementsAre("a=1,b=1", "a=1,b=2", "a=2,b=2", "a=1,b=3", "a=3,b=3",
                                              "a=1,b=4", "a=2,b=4", "a=3,b=4"));
}

TEST(Search, RandomVisitsTheSamePointsInAnOrderThatTheSeedDecides) {
  const Space space = small_space();
  const auto order = [&](const char* name, uint64_t seed) {
    return proposals(*make_search(space, {name, seed}));
  };
  EXPECT_THAT(order("random", 1), ::testing::UnorderedElementsAreArray(order("exhaustive", 0)));
  EXPECT_EQ(order("random", 1), order("random", 1));
  EXPECT_NE(order("random", 1), order("random", 2));
}

TEST(Search, RandomSpreadsOverASpaceTooLargeToList) {
  Space space;
  for (char name = 'a'; name < 'm'; ++name) space.knobs.push_back({{name}, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9}});
  const auto search = make_search(space, {"random"});
  std::set<Value> seen;
  for (int i = 0; i < 200; ++i) seen.insert(search->propose(Effort::full).value_or(Knobs()).at("l"));
  EXPECT_EQ(seen.size(), 10);
}

TEST(Search, ASpaceWithNoKnobsHasOnePoint) {
  const Space space;
  for (const std::string& name : search_names())
    EXPECT_THAT(proposals(*make_search(space, {name})), ElementsAre(""));
}

using Landscape = std::function<std::optional<double>(const Knobs&)>;

Space cube(int knobs) {
  Space space;
  for (int i = 0; i < knobs; ++i)
    space.knobs.push_back({{static_cast<char>('a' + i)}, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9}});
  return space;
}

// 1 where the first three knobs are at `centre`. The others don't matter.
Landscape bowl(std::array<int, 3> centre) {
  return [centre](const Knobs& point) {
    double seconds = 1;
    for (int i = 0; i < 3; ++i)
      seconds += std::pow(point.integer(std::string{static_cast<char>('a' + i)}) - centre.at(i), 2) / 20;
    return seconds;
  };
}

Record explore(Search& search, const Landscape& landscape, size_t trials, int hurried_of_four = 0) {
  Record record;
  while (record.size() < trials) {
    const auto point =
        search.propose(std::ssize(record) % 4 < hurried_of_four ? Effort::hurried : Effort::full);
    if (!point) break;
    search.observe(record.emplace_back(Observation{*point, landscape(*point)}));
  }
  return record;
}

double best_of(const Record& record) {
  return *std::ranges::min(record, {}, [](const Observation& o) {
            return o.seconds.value_or(HUGE_VAL);
          }).seconds;
}

SearchOptions with_prior(const Space& space, const Landscape& elsewhere) {
  const Record record = explore(*make_search(space, {"random", 1}), elsewhere, 300);
  return {.records = [record] { return std::vector<Record>(1, record); }};
}

TEST(ModelSearch, TriesEachPointThatIsWorthItOnceHoweverItIsAsked) {
  const Space space = small_space();
  const Names all = proposals(*make_search(space, {"exhaustive"}));
  EXPECT_THAT(proposals(*make_search(space, {})), ::testing::UnorderedElementsAreArray(all));
  for (const int hurried : {0, 3, 4}) {
    Names tried;
    for (const Observation& seen :
         explore(*make_search(space, {}), [](const Knobs& k) { return 1 + k.integer("b"); }, 99, hurried))
      tried.push_back(seen.point.text());
    EXPECT_THAT(tried, ::testing::UnorderedElementsAreArray(all));
  }
}

TEST(Space, ACostModelGivesTheDefaultAndNarrowsTheSearch) {
  Space space = small_space();
  // The cheapest points break a constraint. The limit is 1.6 times the 10 of the next.
  space.cost = [](const Point& p) {
    return static_cast<double>(p[1] == 5 || p[0] > p[1] ? 1 : 25 - 3 * p[1] - p[0]);
  };
  EXPECT_EQ(space.cheapest().named().text(), "a=3,b=4");
  EXPECT_THAT(
      proposals(*make_search(space, {"random"})),
      ::testing::UnorderedElementsAre("a=1,b=3", "a=2,b=3", "a=3,b=3", "a=1,b=4", "a=2,b=4", "a=3,b=4"));
  EXPECT_FALSE(space.violation({{"a", 1}, {"b", 5}}));
}

TEST(ModelSearch, FindsTheBottomOfASpaceThatItNeverLists) {
  Space space = cube(8);
  int64_t looks = 0;
  space.constraints.push_back(
      {"d <= e", [&](const Point& k) { return ++looks > 0 && k.integer("d") <= k.integer("e"); }});
  const Record record = explore(*make_search(space, {}), bowl({2, 7, 4}), 60);
  EXPECT_LT(looks, 100'000);
  EXPECT_EQ(best_of(record), 1);
  for (const Observation& seen : record) EXPECT_FALSE(space.violation(seen.point));
}

TEST(ModelSearch, LearnsToKeepOutOfAFailingRegion) {
  const Space space = cube(4);
  const Landscape half_fails = [](const Knobs& k) {
    return k.integer("d") < 5 ? std::nullopt : bowl({2, 7, 4})(k);
  };
  const Record record = explore(*make_search(space, {}), half_fails, 60);
  EXPECT_LE(std::count_if(record.begin() + 20, record.end(), [](const Observation& o) { return !o.seconds; }),
            8);
  EXPECT_EQ(best_of(record), 1);
}

TEST(ModelSearch, StartsFromAPriorAndRecoversFromOneThatMisleads) {
  const Space space = cube(5);
  EXPECT_LE(best_of(explore(*make_search(space, with_prior(space, bowl({2, 7, 4}))), bowl({2, 7, 4}), 2)),
            1.1);
  const Record misled = explore(*make_search(space, with_prior(space, bowl({9, 0, 9}))), bowl({2, 7, 4}), 50);
  EXPECT_GT(misled.front().seconds, 4);
  EXPECT_EQ(best_of(misled), 1);
}

TEST(ModelSearch, APriorMayHaveOtherKnobsAndValues) {
  const Space space = cube(3);
  Space wider = cube(4);
  wider.knobs.front().values.emplace_back("word");
  const Landscape elsewhere = [](const Knobs& k) {
    return k.at("a") == Value("word") ? 0.5 : bowl({2, 7, 4})(k);
  };
  EXPECT_LE(best_of(explore(*make_search(space, with_prior(wider, elsewhere)), bowl({2, 7, 4}), 3)), 1.1);
}

TEST(ModelSearch, FindsASingleStepFromAGoodDefaultEvenInAHurry) {
  const Space space = cube(6);
  const Knobs start = space.point({5, 5, 5, 5, 5, 5});
  const Landscape spike = [](const Knobs& point) {
    const auto moved = std::ranges::count_if(point, [](const auto& knob) { return knob.second != Value(5); });
    return moved == 1 && point.integer("c") == 8 ? 0.9 : 1 + static_cast<double>(moved) / 4;
  };
  const auto search = make_search(space, {});
  search->observe({start, 1.0});
  EXPECT_EQ(best_of(explore(*search, spike, 90, 3)), 0.9);
}

TEST(ModelSearch, PromisesLessAsTrialsGainNothing) {
  const Space space = cube(4);
  const auto search = make_search(space, {});
  explore(*search, bowl({2, 7, 4}), 5);
  EXPECT_GT(search->expected_gain(), 1e-2);
  explore(*search, bowl({2, 7, 4}), 120, 3);
  EXPECT_LT(search->expected_gain(), 1e-3);
}

TEST(RecordedSpace, ReadsBackWithSeparatorsAndQuotesInItsCells) {
  const TemporaryFolder folder;
  for (const std::string text : {"a;b", "a\tb", "a,b", "\"a\"", "\ufeffa"}) {
    const Record record{{{{text, text}}, 0.5}};
    const Record again = read_record(folder.write("s.csv", record_text(record, "")));
    ASSERT_EQ(again.size(), 1);
    EXPECT_EQ(again[0].point.text(), record[0].point.text());
    EXPECT_EQ(again[0].seconds, 0.5);
  }
}

TEST(RecordedSpaces, EveryWordReadsBackAndNoneIsAFormula) {
  Record record;
  for (const char* word :
       {"=1+1", "'=1+1", " @x", "-inf", "'-1", "#1", "a # b", "a\n=2", "b\r\n\r\n#c", "\"", "d ", "d", "'e"})
    record.push_back({{{"word", word}}, 1.0});
  record.push_back({{{"word", -1}}, 1.0});
  const std::string text = record_text(record, "");
  EXPECT_THAT(text, HasSubstr("\n'=1+1,1000\n''=1+1,1000\n' @x,1000\n'-inf,1000\n'-1,1000\n"));
  EXPECT_THAT(text, HasSubstr("\n-1,1000\n"));
  const TemporaryFolder folder;
  replace_file(folder / "r.csv", {text});
  const Record again = read_record(folder / "r.csv");
  ASSERT_EQ(again.size(), record.size());
  for (size_t i = 0; i < record.size(); ++i) EXPECT_EQ(again[i].point, record[i].point) << i;
}

}  // namespace
}  // namespace temper::testing

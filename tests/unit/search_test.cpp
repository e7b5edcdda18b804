#include "tuner/search/search.h"

#include <set>

#include "unit/support.h"

namespace temper::testing {
namespace {

Space small_space() {
  return {.knobs = {{"a", {1, 2, 3}}, {"b", {1, 2, 3, 4, 5}}},
          .constraints = {{"a <= b", [](const Knobs& k) { return k.integer("a") <= k.integer("b"); }}},
          .pointless = {[](const Knobs& k) { return k.integer("b") == 5; }}};
}

Names proposals(Search& search, size_t most = 1000) {
  Names points;
  for (std::optional<Knobs> point; points.size() < most && (point = search.propose());)
    points.push_back(point->text());
  return points;
}

TEST(Search, ExhaustiveVisitsWhatIsWorthTryingAndUnseen) {
  const Space space = small_space();
  const auto search = make_search("exhaustive", space, 0);
  search->observe({{"a", 2}, {"b", 3}}, 1.0);
  EXPECT_THAT(proposals(*search), ElementsAre("a=1,b=1", "a=1,b=2", "a=2,b=2", "a=1,b=3", "a=3,b=3",
                                              "a=1,b=4", "a=2,b=4", "a=3,b=4"));
}

TEST(Search, RandomVisitsTheSamePointsInAnOrderThatTheSeedDecides) {
  const Space space = small_space();
  const auto order = [&](const char* name, uint64_t seed) {
    return proposals(*make_search(name, space, seed));
  };
  EXPECT_THAT(order("random", 1), ::testing::UnorderedElementsAreArray(order("exhaustive", 0)));
  EXPECT_EQ(order("random", 1), order("random", 1));
  EXPECT_NE(order("random", 1), order("random", 2));
}

TEST(Search, RandomSpreadsOverASpaceTooLargeToList) {
  Space space;
  for (char name = 'a'; name < 'm'; ++name) space.knobs.push_back({{name}, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9}});
  const auto search = make_search("random", space, 0);
  std::set<Value> seen;
  for (int i = 0; i < 200; ++i) seen.insert(search->propose().value_or(Knobs()).at("l"));
  EXPECT_EQ(seen.size(), 10);
}

TEST(Search, ASpaceWithNoKnobsHasOnePoint) {
  const Space space;
  EXPECT_THAT(proposals(*make_search("random", space, 0)), ElementsAre(""));
}

}  // namespace
}  // namespace temper::testing

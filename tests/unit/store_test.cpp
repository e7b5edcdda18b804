#include "tuner/store/related_trials.h"
#include "unit/support.h"

namespace temper::testing {
namespace {

Conditions with_threads(int threads) { return {.device = {"x86", "model", "avx2"}, .threads = threads}; }

TEST(Store, KeepsTrialsByBuildAndConditions) {
  const TemporaryFolder folder;
  const std::string key = "relu 1'); DROP TABLE trials; --";
  {
    TrialStore store(folder / "db", "a", with_threads(2));
    store.add(key, Trial{{"x", {{"tile", 4}, {"order", "mn"}}}, 3, {.seconds = 0.5}, 2}, 0);
    store.add(key, Trial{{"y", {}}, 1, {.status = Status::timed_out, .detail = "slow"}}, 0);
    store.add(key, StoredFinals{"old", {timed("x", {}, 1), timed("y", {}, 2)}});
    store.add(key, StoredFinals{"new", {timed("x", {}, 1), timed("y", {}, 2)}});
  }
  const TrialStore store(folder / "db", "a", with_threads(2));
  const std::vector<Trial> trials = store.trials(key);
  ASSERT_EQ(trials.size(), 2);
  EXPECT_EQ(trials[0].candidate.text(), "x order=mn,tile=4");
  EXPECT_EQ(std::tuple(trials[0].version, trials[0].outcome.seconds, trials[0].elapsed_seconds),
            std::tuple(3, 0.5, 2.0));
  EXPECT_EQ(trials[1].outcome.text(), "timed out: slow");
  EXPECT_EQ(store.latest_finals(key).value_or(StoredFinals()).fingerprint, "new");
  EXPECT_THAT(store.problems(store.context().id), ElementsAre(key));
  EXPECT_TRUE(TrialStore(folder / "db", "b", with_threads(2)).trials(key).empty());
  EXPECT_TRUE(TrialStore(folder / "db", "a", with_threads(1)).trials(key).empty());
}

TEST(Store, OneFromBeforeDriftWasStoredOpensWhole) {
  const TemporaryFolder folder;
  TrialStore(folder / "db", "a", with_threads(1)).add("relu 1", Trial{{"x"}, 1, {.seconds = 0.5}}, 0);
  for (const std::string column : {"drift", "under_load"})
    Database(folder / "db").run("ALTER TABLE trials DROP COLUMN " + column);
  for_each_latest_search(Database(folder / "db"), [](const StoredSearch& search) {
    EXPECT_EQ(search.trials.at(0).outcome.score(), 0.5);
  });
  TrialStore store(folder / "db", "a", with_threads(1));
  store.add("relu 1", Trial{{"y"}, 1, {.seconds = 2, .drift = 0.5, .was_under_load = true}}, 0);
  std::vector<std::tuple<double, double, bool>> found;
  for (const Trial& trial : store.trials("relu 1"))
    found.emplace_back(trial.outcome.seconds, trial.outcome.drift, trial.outcome.was_under_load);
  EXPECT_THAT(found, ElementsAre(std::tuple(0.5, 1.0, false), std::tuple(2.0, 0.5, true)));
}

TEST(Store, GivesNearShapesAndOtherBuildsAndDevicesAsPriors) {
  const TemporaryFolder folder;
  const auto fill = [&](const char* build, const Conditions& conditions, const char* key, const char* impl,
                        double seconds) {
    TrialStore store(folder / "db", build, conditions);
    for (int i = 0; i < 8; ++i) store.add(key, Trial{{impl, {{"tile", i}}}, 1, {.seconds = seconds}}, 0);
  };
  fill("now", with_threads(2), "relu 64", "x", 1);
  fill("old", with_threads(2), "relu 64", "x", 2);
  fill("now", with_threads(2), "relu 96", "x", 3);
  fill("now", {{"x86", "another", "avx512"}, 2}, "relu 64", "x", 4);
  fill("now", with_threads(2), "relu 65", "y", 5);
  fill("now", with_threads(2), "relu 6400", "x", 6);
  fill("now", with_threads(2), "gelu 64", "x", 7);
  const TrialStore store(folder / "db", "now", with_threads(2));
  std::vector<double> sources;
  for (const Record& record : RelatedTrials(store).records("relu 64", "x"))
    sources.push_back(record.front().seconds.value_or(0));
  EXPECT_THAT(sources, ElementsAre(2, 3, 4));
}

TEST(Store, ADamagedNewerOrForeignOneIsReportedAndLeftAlone) {
  const TemporaryFolder folder;
  const auto made = [&](const std::string& name) {
    TrialStore store(folder / name, "a", with_threads(1));
    for (int i = 0; i < 300; ++i) store.add("relu 1", Trial{{"x", {{"tile", i}}}, 1, {.seconds = 1}}, 0);
    return folder / name;
  };
  Database(made("newer")).run("PRAGMA user_version = 2");
  Database(folder / "foreign").run("CREATE TABLE photos (name)");
  std::string good = contents(made("good"));
  folder.write("cut", good.substr(0, good.size() / 2));
  folder.write("scrambled", good.replace(good.size() - 8192, 4000, 4000, 'x'));
  folder.write("text", "these are my notes, and not a database at all\n");
  folder.write("byte", "x");

  const std::vector<std::pair<std::string, std::string>> cases{
      {"newer", "format version 2, from a newer temper"},
      {"foreign", "not a trial store"},
      {"cut", "damaged"},
      {"scrambled", "damaged"},
      {"text", "damaged"},
      {"byte", "damaged"}};
  for (const auto& [name, message] : cases) {
    const std::string before = contents(folder / name);
    EXPECT_THAT(rejection([&] { TrialStore(folder / name, "a", with_threads(1)); }), HasSubstr(message))
        << name;
    EXPECT_EQ(contents(folder / name), before) << name;
  }
}

}  // namespace
}  // namespace temper::testing

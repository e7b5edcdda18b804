// tune() as a front end calls it: with real workers, and no command line.
#include "schedules/dispatch/table/table_file.h"
#include "tuner/tune.h"
#include "unit/support.h"

namespace temper::testing {
namespace {

// So small an op has few candidates, so the search ends long before the budget.
TuneRequest small_request(const TemporaryFolder& folder) {
  return {.registry = registry(),
          .sources = {{"relu 64"}},
          .scope = {.target = {"generic", "1"}, .no_extern = true},
          .budget_seconds = 120,
          .table = {folder / "table.json"},
          .store = folder / "store.db"};
}

TEST(TuneCall, TunesAWorkloadIntoATableAndPrintsNothing) {
  const TemporaryFolder folder;
  const TuneRequest request = small_request(folder);
  Names messages;
  ::testing::internal::CaptureStdout();
  ::testing::internal::CaptureStderr();
  const TuneResult result = tune(request, {[&](const Progress& progress) {
                                   if (!progress.fraction) messages.push_back(progress.text);
                                 }});
  EXPECT_EQ(::testing::internal::GetCapturedStdout() + ::testing::internal::GetCapturedStderr(), "");

  EXPECT_EQ(result.ending, Ending::fine);
  EXPECT_THAT(messages, ::testing::Contains(HasSubstr("tuning 1 workload")));
  EXPECT_GT(result.totals.trials, 0);
  ASSERT_EQ(result.problems.size(), 1U);
  const ProblemResult& problem = result.problems.front();
  ASSERT_TRUE(problem.ranking);
  const Table table = read_table(folder / "table.json", registry().ops());
  const TableEntry* entry = table.find(request.scope.resolve(registry()).conditions, problem.workload);
  ASSERT_NE(entry, nullptr);
  EXPECT_EQ(entry->ranking.winner.candidate, problem.ranking->winner.candidate);
  EXPECT_THAT(report_text(result), HasSubstr("wrote " + result.table));
}

TEST(TuneCall, StopsWhenItsTokenAsks) {
  const TemporaryFolder folder;
  StopToken stop;
  stop.on_watched = [&] { stop.requests = 2; };
  TuneRequest request = small_request(folder);
  request.stop = &stop;
  const TuneResult result = tune(request);
  EXPECT_EQ(result.ending, Ending::interrupted);
  EXPECT_EQ(result.totals.trials, 0);
  EXPECT_EQ(result.problems.at(0).status, TuneStatus::untuned);
}

TEST(TuneCall, RejectsARequestThatContradictsItself) {
  const TemporaryFolder folder;
  TuneRequest request = small_request(folder);
  request.refresh = true;
  EXPECT_THAT(rejection([&] { tune(request); }), HasSubstr("not from sources"));
  EXPECT_FALSE(exists(folder / "store.db"));
}

}  // namespace
}  // namespace temper::testing

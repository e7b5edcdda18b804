#include <thread>

#include "schedules/dispatch/table/table_changes.h"
#include "schedules/dispatch/table/table_file.h"
#include "unit/support.h"

namespace temper::testing {
namespace {

TableEntry entry_for(std::string key, int threads = 2) {
  return {{.device = {"x86", "Some \"CPU\"", "avx2"}, .threads = threads},
          std::move(key),
          {timed("eigen", {{"tasks", 2}}, 1e-6), timed("x86.simd", {{"store", "cached"}}, 3e-6),
           timed("generic", {}, 2e-6)},
          "GNU 12"};
}

void add_entry(const Path& path, const TableEntry& entry) {
  update_table(path, registry().ops(), [&](Table& table) { table.put(entry); });
}

TEST(TableFile, IsSortedWithOneEntryALineAndReadsBack) {
  const TemporaryFolder folder;
  for (const TableEntry& entry : {entry_for("relu 2"), entry_for("relu 2", 1), entry_for("gelu 2")})
    add_entry(folder / "t", entry);
  EXPECT_THAT(split(contents(folder / "t"), "\n"),
              ElementsAre(R"({"format":"temper-table","version":1,"entries":[)",
                          AllOf(HasSubstr("relu 2"), HasSubstr(R"("threads":1)")), HasSubstr("gelu 2"),
                          HasSubstr("relu 2"), "]}", ""));

  const Table table = read_table(folder / "t", registry().ops());
  const TableEntry* found = table.find(entry_for("").conditions, "gelu 2");
  ASSERT_NE(found, nullptr);
  EXPECT_EQ(found->ranking.winner.candidate.text(), "eigen tasks=2");
  EXPECT_DOUBLE_EQ(found->ranking.winner.seconds.high, 1.1e-6);
  EXPECT_EQ(found->ranking.baseline.candidate.text(), "x86.simd store=cached");
  EXPECT_EQ(found->ranking.own.value_or(Timed()).candidate.impl, "generic");
}

TEST(TableFile, KeysAreParsedAgainAndStrangeEntriesKept) {
  const TemporaryFolder folder;
  add_entry(folder / "t", entry_for("ADD 3 2x3:f32"));
  add_entry(folder / "t", entry_for("conv 1x2x3x4"));
  folder.write(
      "t", "\ufeff" + replace_all(replace_all(contents(folder / "t"), R"("cache")", R"("later":[1],"cache")"),
                                  "\n", "\r\n"));
  EXPECT_NE(read_table(folder / "t", registry().ops()).find(entry_for("").conditions, "add 2x3 3"), nullptr);
  add_entry(folder / "t", entry_for("relu 1"));
  EXPECT_THAT(split(contents(folder / "t"), "\n")[2],
              AllOf(HasSubstr("conv 1x2x3x4"), HasSubstr(R"("later":[1])")));
}

TEST(TableFile, ADamagedOrNewerOneIsReportedAndNeverOverwritten) {
  const TemporaryFolder folder;
  add_entry(folder / "t", entry_for("relu 1"));
  add_entry(folder / "t", entry_for("relu 2"));
  const std::string good = contents(folder / "t");
  const std::vector<std::pair<std::string, std::string>> cases{
      {good.substr(0, good.size() / 2), "damaged: parse error at line"},
      {replace_all(good, R"("version":1)", R"("version":2)"), "format version 2, from a newer temper"},
      {replace_all(good, R"("impl":)", R"("x":)"), R"(entry 1: it has no "impl")"},
      {replace_all(good, R"("avx2")", "null"), R"("arch" is 'null', but must be a JSON string)"},
      {replace_all(good, R"("time_ns":1000.0)", R"("time_ns":0)"), "a time is '0'"},
      {replace_all(good, R"("time_ns":1000.0)", R"("time_ns":1e308)"), "above 0 and at most 1e+18 ns"},
      {replace_all(good, R"("time_ns":1000.0)", R"("time_ns":1e-320)"), "a time is '1e-320'"},
      {replace_all(good, R"("impl_version":1)", R"("impl_version":1e39)"), "impl_version is '1e+39'"},
      {replace_all(good, R"("impl_version":1)", R"("impl_version":4294967297)"),
       "impl_version is '4294967297'"},
      {replace_all(good, R"("tasks":2)", R"("tasks":[1e39])"),
       "knob 'tasks' is neither an integer nor a word"},
      {replace_all(good, R"("tasks":2)", R"("tasks":18446744073709551615)"), "it is '18446744073709551615'"},
      {replace_all(good, R"("threads":2)", R"("threads":0)"), "entry 1: threads is '0'"},
      {replace_all(good, R"({"tasks":2})", "7"), "entry 1"},
      {replace_all(replace_all(good, "relu 2", "RELU 1"), "GNU", "x"),
       "an earlier entry is also for 'relu 1'"},
      {"<<<<<<< HEAD\n" + good, "damaged"},
      {std::string(100'000, '['), "nested"},
      {fmt::format(R"({{"a":"{1}","format":"temper-table","version":{0}{1}}})", std::string(200'000, '['),
                   std::string(200'000, ']')),
       "nested more than 16 deep"},
      {"[1, 2]", "not a schedule table"},
      {R"({"name": "x"})", "not a schedule table"}};
  for (const auto& [text, message] : cases) {
    const Path path = folder.write("t", text);
    EXPECT_THAT(rejection([&] { add_entry(path, entry_for("relu 3")); }),
                AllOf(HasSubstr(path.string()), HasSubstr(message)));
    EXPECT_EQ(contents(path), text);
  }
}

TEST(TableFile, WritersAtOnceLoseNothing) {
  const TemporaryFolder folder;
  {
    std::vector<std::jthread> writers;
    for (int threads = 1; threads <= 4; ++threads) {
      writers.emplace_back([&, threads] {
        for (int size = 1; size <= 10; ++size)
          add_entry(folder / "t", entry_for(fmt::format("relu {}", size), threads));
      });
    }
  }
  EXPECT_EQ(read_table(folder / "t", registry().ops()).entries().size(), 40);
  EXPECT_FALSE(std::filesystem::exists(folder / "t.lock"));
}

TEST(TableChanges, ReplaceWhatTheyStartedFromAndAreMergedWithWhatIsNewer) {
  const auto table_of = [](const std::map<int, double>& seconds) {
    Table table;
    for (const auto& [size, time] : seconds) {
      TableEntry entry = entry_for(fmt::format("relu {}", size));
      entry.ranking.winner.seconds = {time, time, time};
      table.put(entry);
    }
    return table;
  };
  const Table before = table_of({{1, 5}, {2, 5}, {3, 5}, {4, 5}, {5, 5}, {6, 5}});
  const Table after = table_of({{1, 9}, {2, 9}, {3, 1}, {6, 5}, {7, 9}});
  Table table = table_of({{1, 5}, {2, 4}, {3, 4}, {4, 5}, {5, 4}, {6, 8}, {8, 4}});
  for (int repeat = 0; repeat < 2; ++repeat) {
    carry_changes(table, before, after, [](const TableEntry&) { return false; });
    EXPECT_EQ(table_text(table),
              table_text(table_of({{1, 9}, {2, 4}, {3, 1}, {5, 4}, {6, 8}, {7, 9}, {8, 4}})));
  }
}

}  // namespace
}  // namespace temper::testing

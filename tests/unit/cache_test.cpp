// The limit on the cache of compiled code.
#include "core/cache/cache.h"

#include <thread>

#include "core/cache/compile_library.h"
#include "unit/support.h"

namespace temper::testing {
namespace {

// A cache of its own, of 1 MB, which holds nine entries.
class SmallCache : public ::testing::Test {
 protected:
  SmallCache() {
    setenv("XDG_CACHE_HOME", (folder_ / "cache").c_str(), 1);
    setenv("TEMPER_CACHE_MB", "1", 1);
  }
  ~SmallCache() override {
    setenv("XDG_CACHE_HOME", usual_.c_str(), 1);
    unsetenv("TEMPER_CACHE_MB");
  }

  static CacheEntry use(int number, CacheKind kind = CacheKind::kernels) {
    return {kind, digest(std::to_string(number))};
  }
  static void add(int first, int end, CacheKind kind = CacheKind::kernels) {
    for (int number = first; number < end; ++number) use(number, kind).write({std::string(102'400, 'x')});
  }
  static bool has(int number) { return exists(cache_folder("kernels") / digest(std::to_string(number))); }

  uintmax_t bytes() const {
    uintmax_t total = 0;
    for (const auto& item : std::filesystem::recursive_directory_iterator(folder_ / "cache"))
      total += item.is_regular_file() ? item.file_size() : 0;
    return total;
  }

  TemporaryFolder folder_;
  std::string usual_ = cache_folder("").parent_path().parent_path();
};

TEST_F(SmallCache, TheLeastRecentlyUsedGoFirstWhateverTheirKind) {
  add(0, 9);
  use(0);
  EXPECT_TRUE(has(1));
  add(9, 10, CacheKind::libraries);
  EXPECT_TRUE(has(0));
  EXPECT_FALSE(has(1));
  EXPECT_TRUE(has(8));
  for (int number = 10; number < 40; ++number) {
    add(number, number + 1, CacheKind::libraries);
    EXPECT_LE(bytes(), 1'000'000);
  }
  EXPECT_FALSE(has(0));
}

TEST_F(SmallCache, WhatIsInUseStays) {
  Path library;
  Path header;
  {
    const CacheEntry headers = cached_header("a/b.h", "int answer() { return 42; }");
    const CacheEntry compiled = compile_library("#include <a/b.h>", {"-nostdlib", "-I", headers.path()});
    library = compiled.path();
    header = headers.path() / "a/b.h";
    add(0, 20);
    EXPECT_TRUE(exists(library) && exists(header));
  }
  add(20, 30);
  EXPECT_FALSE(exists(library) || exists(header));
}

TEST_F(SmallCache, ACacheThatWasNeverCountedIsTrimmedButOtherFilesAreLeft) {
  const Path other = folder_.write("cache/temper/kernels/notes.txt", "mine");
  for (int number = 0; number < 15; ++number)
    folder_.write("cache/temper/kernels/" + digest(std::to_string(number)) + ".1234.tmp",
                  std::string(102'400, 'x'));
  add(15, 16);
  EXPECT_LE(bytes(), 1'000'000);
  EXPECT_TRUE(has(15) && exists(other));
}

TEST_F(SmallCache, ConcurrentUsersNeverLoseWhatTheyHold) {
  std::vector<std::jthread> users;
  users.reserve(3);
  for (int user = 0; user < 3; ++user) {
    users.emplace_back([user] {
      const std::string text(102'400, 'x');
      for (int i = 0; i < 30; ++i) {
        const CacheEntry entry = use((i + 5 * user) % 16);
        entry.write({text});
        EXPECT_TRUE(contents(entry.path()) == text);
      }
    });
  }
  users.clear();
  add(16, 26);
  EXPECT_LE(bytes(), 1'000'000);
}

TEST_F(SmallCache, ALimitThatIsNoNumberIsRefused) {
  setenv("TEMPER_CACHE_MB", "1GB", 1);
  EXPECT_THAT(rejection([] { add(0, 1); }), HasSubstr("TEMPER_CACHE_MB is '1GB'"));
}

}  // namespace
}  // namespace temper::testing

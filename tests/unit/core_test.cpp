#include "core/arithmetic.h"
#include "core/json.h"
#include "core/system/host.h"
#include "unit/support.h"

namespace temper::testing {
namespace {

TEST(Text, ReadsDurations) {
  EXPECT_EQ(parse_seconds("30s"), 30);
  EXPECT_EQ(parse_seconds("30"), 30);
  EXPECT_EQ(parse_seconds("1.5M"), 90);
  EXPECT_EQ(parse_seconds("500 ms"), 0.5);
  EXPECT_EQ(parse_seconds("2h"), 7200);
  for (const char* bad : {"", "0", "-1s", "s", "3 days", "nan", "inf", "1e999"}) {
    EXPECT_THAT(rejection([&] { parse_seconds(bad); }), HasSubstr("not a positive duration")) << bad;
  }
}

TEST(Text, SuggestsTheNearestName) {
  const Names known{"dense", "softmax", "batch_matmul"};
  EXPECT_EQ(nearest_name("dnese", known), "dense");
  EXPECT_EQ(nearest_name("SOFTMX", known), "softmax");
  EXPECT_EQ(nearest_name("matmul", known), "batch_matmul");
  EXPECT_EQ(unknown_name("op", "conv", known), "unknown op 'conv'; known: dense, softmax, batch_matmul");
}

TEST(Text, FormatsThreeDigits) {
  EXPECT_EQ(format_seconds(1.234e-3), "1.23 ms");
  EXPECT_EQ(format_seconds(999.9e-6), "1.00 ms");
  EXPECT_EQ(format_seconds(45.67e-9), "45.7 ns");
  EXPECT_EQ(format_bytes(4e12), "4.00 TB");
  EXPECT_EQ(quote("a\x1b[b"), "'a\\x1b[b'");
}

TEST(Parts, AreEvenAndSoAreRunsOfThem) {
  EXPECT_EQ(part_start(6, 4, 2), 3);
  for (int64_t count = 0; count < 40; ++count) {
    for (int64_t parts = 1; parts < 20; ++parts) {
      EXPECT_EQ(part_start(count, parts, 0), 0);
      EXPECT_EQ(part_start(count, parts, 1), ceil_div(count, parts));
      for (int64_t first = 0; first < parts; ++first) {
        for (int64_t end = first + 1; end <= parts; ++end) {
          const int64_t items = part_start(count, parts, end) - part_start(count, parts, first);
          EXPECT_LT(std::abs(items * parts - count * (end - first)), parts);
        }
      }
    }
  }
}

TEST(Target, HasKeysAndTypedOptions) {
  const Target x86 = parse_target("X86 --isa=AVX512 -l2-kib=1024", 3);
  EXPECT_THAT(x86.keys, ElementsAre("x86", "cpu"));
  EXPECT_EQ(x86.options.word("isa"), "avx512");
  EXPECT_EQ(x86.options.integer("l2-kib"), 1024);
  EXPECT_EQ(parse_target(x86.text(), 3).options, x86.options);
  EXPECT_THAT(parse_target("rocm -arch=gfx90a", 1).keys, ElementsAre("rocm", "gpu"));
  EXPECT_TRUE(parse_target("generic", 1).keys.empty());
}

TEST(Target, RejectsWhatItDoesNotKnow) {
  const auto why = [](const char* text) { return rejection([&] { parse_target(text, 1); }); };
  EXPECT_THAT(why("x68"), HasSubstr("did you mean 'x86'?"));
  EXPECT_THAT(why("x86 -isa=avx3"), HasSubstr("did you mean 'avx2'?"));
  EXPECT_THAT(why("x86 -isa"), HasSubstr("expected NAME=VALUE"));
  EXPECT_THAT(why("x86 -l2-kib=big"), HasSubstr("l2-kib is 'big', but must be an integer >= 1"));
  EXPECT_THAT(why("generic -isa=avx2"), HasSubstr("unknown option 'isa'"));
}

TEST(Cgroups, TheTightestAncestorDecidesInVersion2) {
  const TemporaryFolder root;
  root.write("proc/self/cgroup", "0::/job/step\n");
  root.write("sys/fs/cgroup/job/cpu.max", "250000 100000\n");
  root.write("sys/fs/cgroup/job/memory.max", "1000\n");
  root.write("sys/fs/cgroup/job/memory.stat", "file 700\nanon 100\n");
  root.write("sys/fs/cgroup/job/step/cpu.max", "max 100000\n");
  root.write("sys/fs/cgroup/job/step/memory.max", "5000\n");
  const host::CgroupLimits limits = host::cgroup_limits(root / "");
  EXPECT_EQ(limits.cpus, 2.5);
  EXPECT_EQ(limits.free_bytes, 900);
}

TEST(Cgroups, ReadsVersion1) {
  const TemporaryFolder root;
  root.write("proc/self/cgroup", "4:cpu,cpuacct:/docker/abc\n3:memory:/\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(host::cgroup_limits(root / "").cpus, 0.5);
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(host::cgroup_limits(root / "").cpus, std::nullopt);
}

TEST(Files, ReplacingKeepsLinksAndPermissions) {
  namespace fs = std::filesystem;
  const TemporaryFolder folder;
  const Path real = folder.write("real", "old");
  fs::permissions(real, fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink("real", folder / "link");
  fs::create_symlink("later", folder / "dangling");
  replace_file(folder / "link", {"n", "ew"});
  replace_file(folder / "dangling", {"made"});
  EXPECT_EQ(contents(real), "new");
  EXPECT_EQ(contents(folder / "later"), "made");
  EXPECT_EQ(fs::status(real).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_EQ(std::distance(fs::directory_iterator(folder / ""), {}), 4);
}

TEST(Files, SaysWhyOneCannotBeUsed) {
  const TemporaryFolder folder;
  EXPECT_THAT(rejection([&] { read_file(folder.write("long", "12345"), 4); }), HasSubstr("limit"));
  EXPECT_THAT(rejection([&] { read_file("/dev/zero", 100'000); }), HasSubstr("limit"));
  EXPECT_THAT(rejection([&] { read_file(folder / "", 1 << 20); }), HasSubstr("Is a directory"));
  EXPECT_THAT(rejection([&] { check_writable(folder / "no/such"); }), HasSubstr("No such file or directory"));
  EXPECT_THAT(rejection([&] { check_writable(folder / ""); }), HasSubstr("it is a folder"));
}

TEST(JsonNesting, CountsNoBracketInAStringOrAComment) {
  const auto answer = [](std::string_view text) { return rejection([&] { check_json_nesting(text, 2); }); };
  for (const char* text : {R"([{}, [], "[[\"[["])", "[[/*/ [ */]]", "[[// [\n]]", "[[/* [", "[\"\\"})
    EXPECT_EQ(answer(text), "accepted") << text;
  for (const char* text : {"[{[", R"([["]]", [)", R"([["\\", [)", "[[/* ]\" */[", "[[// ]\"\r["})
    EXPECT_EQ(answer(text), "it is nested more than 2 deep") << text;
}

}  // namespace
}  // namespace temper::testing

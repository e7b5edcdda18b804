#include "core/system/host.h"

#include <fmt/core.h>
#include <oneapi/tbb/info.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <fstream>
#include <set>

#include "core/text.h"

namespace temper::host {
namespace {

namespace fs = std::filesystem;

// The rest of the first line that starts with `name`, in a file of "name: value" or "name value" lines.
std::string field(const fs::path& file, std::string_view name, char separator) {
  std::ifstream lines(file);
  for (std::string line; std::getline(lines, line);) {
    const size_t end = line.find(separator);
    if (end != std::string::npos && trim(line.substr(0, end)) == name) return trim(line.substr(end + 1));
  }
  return "";
}

// Word `index` of `text` as a number; nothing for "max" and -1, which mean no limit.
std::optional<double> number_in(const std::string& text, size_t index = 0) {
  const Names parts = words(text);
  const auto number = index < parts.size() ? to_integer(parts[index]) : std::nullopt;
  if (!number || *number < 0) return std::nullopt;
  return static_cast<double>(*number);
}

std::optional<double> number_in_file(const fs::path& file, size_t index = 0) {
  std::string line;
  std::getline(std::ifstream(file), line);
  return number_in(line, index);
}

void tighten(std::optional<double>& limit, double value) { limit = std::min(limit.value_or(value), value); }

void read_limits(const fs::path& group, bool v2, CgroupLimits& limits) {
  const auto quota = number_in_file(group / (v2 ? "cpu.max" : "cpu.cfs_quota_us"));
  const auto period = v2 ? number_in_file(group / "cpu.max", 1) : number_in_file(group / "cpu.cfs_period_us");
  if (quota && period) tighten(limits.cpus, *quota / *period);

  const auto most = number_in_file(group / (v2 ? "memory.max" : "memory.limit_in_bytes"));
  if (!most) return;
  // Usage counts the page cache, which the kernel gives up on demand; anonymous memory is what stays.
  const auto held = number_in(field(group / "memory.stat", v2 ? "anon" : "total_rss", ' '));
  tighten(limits.free_bytes, std::max(0.0, *most - held.value_or(0)));
}

}  // namespace

std::string cpu_model() {
  const auto info = [](std::string_view name) { return field("/proc/cpuinfo", name, ':'); };
  if (!info("cpu family").empty()) {
    return fmt::format("{} (family {} model {})", info("model name"), info("cpu family"), info("model"));
  }
  return join(words(join({architecture(), info("CPU implementer"), info("CPU part")}, " ")), " ");
}

std::string architecture() {
  utsname names{};
  uname(&names);
  return names.machine;
}

int64_t cache_kib(int level) {
  // Index 0 and 1 are the level 1 caches. The size is written as "512K".
  std::ifstream size(fmt::format("/sys/devices/system/cpu/cpu0/cache/index{}/size", level));
  if (int64_t kib = 0; size >> kib && kib > 0) return kib;
  return level == 2 ? 512 : 16384;
}

int running_threads(int64_t process) {
  std::error_code ignored;
  int running = 0;
  for (fs::directory_iterator thread(fmt::format("/proc/{}/task", process), ignored); thread != end(thread);
       thread.increment(ignored))
    running += field(thread->path() / "status", "State", ':').starts_with('R') ? 1 : 0;
  return running;
}

// The file starts with those two times in nanoseconds: Linux's Documentation/scheduler/sched-stats.rst.
CpuTimes cpu_times() {
  std::error_code ignored;
  CpuTimes times;
  for (fs::directory_iterator thread("/proc/self/task", ignored); thread != end(thread);
       thread.increment(ignored)) {
    double running = 0;
    double waiting = 0;
    std::ifstream(thread->path() / "schedstat") >> running >> waiting;
    times = {times.running_seconds + 1e-9 * running, times.waiting_seconds + 1e-9 * waiting};
  }
  return times;
}

// On the Xeons from Skylake to Cooper Lake, such a store holds one of a core's few fill buffers all the way
// to memory.
bool gains_by_bypass() {
#if TEMPER_X86
  return !__builtin_cpu_is("skylake-avx512") && !__builtin_cpu_is("cascadelake") &&
         !__builtin_cpu_is("cooperlake");
#else
  return false;
#endif
}

// Zen 4 and Zen 5 start as many vdpbf16ps in a cycle as multiply-adds, and each does twice the work. Emerald
// Rapids starts a quarter as many.
bool gains_by_bf16() {
#if TEMPER_X86
  return __builtin_cpu_is("amd");
#else
  return false;
#endif
}

int usable_cpus() {
  const int allowed = tbb::info::default_concurrency();
  const auto quota = cgroup_limits().cpus;
  return quota ? std::clamp(static_cast<int>(std::ceil(*quota)), 1, allowed) : allowed;
}

std::vector<int64_t> usable_cores() {
  constexpr int most_cpus = 8192;  // Linux's.
  std::array<cpu_set_t, most_cpus / CPU_SETSIZE> mask{};
  sched_getaffinity(0, sizeof(mask), mask.data());
  std::set<int64_t> cores;
  for (int cpu = 0; cpu < most_cpus; ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof(mask), mask.data()) == 0) continue;
    std::ifstream siblings(fmt::format("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu));
    int64_t first = 0;
    cores.insert(siblings >> first ? first : cpu);
  }
  return {cores.begin(), cores.end()};
}

double free_bytes() {
  std::optional<double> bytes = cgroup_limits().free_bytes;
  if (const auto kib = number_in(field("/proc/meminfo", "MemAvailable", ':'))) tighten(bytes, *kib * 1024);
  if (rlimit limit{}; getrlimit(RLIMIT_AS, &limit) == 0) tighten(bytes, static_cast<double>(limit.rlim_cur));
  return bytes.value_or(HUGE_VAL);
}

CgroupLimits cgroup_limits(const fs::path& root) {
  CgroupLimits limits;
  std::ifstream lines(root / "proc/self/cgroup");
  for (std::string line; std::getline(lines, line);) {
    const Names fields = split(line, ":");  // ID:CONTROLLERS:PATH, with no controllers in v2.
    if (fields.size() != 3) continue;
    const bool v2 = fields[1].empty();
    fs::path group = root / "sys/fs/cgroup" / fields[1];
    read_limits(group, v2, limits);
    for (const fs::path& step : fs::path(fields[2]).relative_path()) read_limits(group /= step, v2, limits);
  }
  return limits;
}

}  // namespace temper::host

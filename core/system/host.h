// Facts about the machine that this process runs on.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/system/processor.h"

namespace temper::host {

// The processor's name with its family and model numbers, since cloud hosts give many processors one name.
std::string cpu_model();

// "x86_64", "aarch64".
std::string architecture();

// The size of the level 2 or level 3 cache, or a typical size where the system doesn't say.
int64_t cache_kib(int level);

// Whether a core writes to memory faster with stores that go past the caches than with prefetched ordinary
// ones.
bool gains_by_bypass();

// Whether its dot products of bf16 pairs, if it has them, do more in a cycle than its f32 multiply-adds.
bool gains_by_bf16();

// The CPUs in the affinity mask, limited by the cgroup's quota.
int usable_cpus();

// The cores that those CPUs are on, in rising order. Each goes by the first of the CPUs that share it.
std::vector<int64_t> usable_cores();

// What can be allocated without swapping, or passing a cgroup's or the process's limit.
double free_bytes();

// How many threads of that process are running, or waiting for a CPU.
int running_threads(int64_t process);

// How long this process's threads have run so far, and how long they have waited for a CPU that something
// else had. Both are 0 where Linux does not keep count.
struct CpuTimes {
  double running_seconds = 0;
  double waiting_seconds = 0;
};

CpuTimes cpu_times();

struct CgroupLimits {
  std::optional<double> cpus;
  std::optional<double> free_bytes;
};

// The tightest limits on this process's cgroups and their ancestors, for cgroup v1 and v2.
CgroupLimits cgroup_limits(const std::filesystem::path& root = "/");

}  // namespace temper::host

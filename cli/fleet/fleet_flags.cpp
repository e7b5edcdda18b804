#include "cli/fleet/fleet_flags.h"

#include "cli/fleet/partition.h"
#include "cli/plugins.h"
#include "core/system/process.h"
#include "tuner/store/trial_store.h"

namespace temper::cli {
namespace {

// Slurm's default MaxArraySize allows tasks up to this number.
constexpr int64_t max_shards = 1000;

std::pair<int64_t, int64_t> parse_shard(const std::string& text) {
  const Names parts = split(text, "/");
  const auto index = to_integer(parts.front());
  const auto count = to_integer(parts.back());
  if (parts.size() != 2 || !index || !count) reject("--shard: {} is not I/N, such as 1/4", quote(text));
  if (*count < 1 || *count > max_shards)
    reject("--shard: N is {}, but must be from 1 to {}", *count, max_shards);
  if (*index < 1 || *index > *count) reject("--shard: I is {}, but counts from 1 to {}", *index, *count);
  return {*index, *count};
}

}  // namespace

void FleetFlags::declare(Flags& flags) {
  flags.text("--shard", "I/N", shard,
             "Take only the Ith of N parts of the workloads, which are alike in cost");
  flags.text("--devices", "all|0,1", devices, "Share the workloads among these GPUs of this machine");
  flags.optional_text("--slurm", "OPTIONS", slurm,
                      "Share the workloads among the jobs of a Slurm array, with these options for sbatch");
  flags.number("--jobs", jobs, 1, max_shards, "How many jobs; default: 1");
  flags.text("--shard-dir", "FOLDER", folder,
             "Where the shards of --slurm or --devices work until they are merged; default: temper-shards");
  flags.hidden("--as-shard", as_shard);
  flags.hidden("--launcher", launcher);
}

void FleetFlags::check() const {
  if (!shard.empty()) parse_shard(shard);
  if (jobs > 0 && !slurm) reject("--jobs goes with --slurm; --threads is what one machine uses");
  if (slurm && !devices.empty())
    reject(R"(--devices can't go with --slurm: give each job one GPU, as with --slurm "--gres=gpu:1")");
  if (!folder.empty() && !slurm && devices.empty()) reject("--shard-dir goes with --slurm or --devices");
}

void FleetFlags::refuse(std::string_view reason) const {
  if (launches() || is_partial())
    reject("--shard, --devices and --slurm share out workloads, but {}", reason);
}

Suite FleetFlags::read_workloads(const OpTable& ops, const Sources& sources) const {
  if (!as_shard.empty()) return Shard(as_shard).read_suite(ops);
  Suite suite = read_sources(ops, sources);
  if (shard.empty()) return suite;
  const auto [index, count] = parse_shard(shard);
  Suite own = std::move(partition_suite(suite, count)[index - 1]);
  fmt::print(stderr, "shard {} of {} has {} of {}\n", index, count, own.size(),
             counted(std::ssize(suite), "workload"));
  return own;
}

std::string build_of(const Registry& registry) {
  return tuner::build_fingerprint() + plugin_fingerprint(registry);
}

ShardRun::ShardRun(const FleetFlags& given, const Registry& registry)
    : shard_(given.as_shard), lock_(shard_.printed()) {
  if (!given.launcher.empty() && !end_with_parent(to_integer(given.launcher).value_or(0)))
    fail("the command that started this shard has ended");
  if (read_file(shard_.fleet_build(), INT64_MAX) != build_of(registry))
    fail("temper or a plugin has changed since this shard was submitted");
  if (std::freopen(shard_.printed().c_str(), "we", stdout) == nullptr)
    fail("can't write {}: {}", shard_.printed().string(), system_error_text());
}

}  // namespace temper::cli

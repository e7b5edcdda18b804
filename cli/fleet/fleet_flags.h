// The flags that share a command's workloads among GPUs, a cluster's jobs, or commands run by hand.
#pragma once

#include "cli/fleet/shard.h"
#include "cli/sources.h"

namespace temper::cli {

struct FleetFlags {
  std::string shard;
  std::string devices;
  std::optional<std::string> slurm;
  int64_t jobs = 0;
  std::string folder;

  // Only a launcher gives these, on top of its own command line.
  std::string as_shard;
  std::string launcher;

  void declare(Flags& flags);
  void check() const;

  bool launches() const { return as_shard.empty() && (slurm || !devices.empty()); }
  bool is_partial() const { return !shard.empty() || !as_shard.empty(); }

  // Rejects them all, for that reason.
  void refuse(std::string_view reason) const;

  // Those of the sources that fall to this command. They are not yet fitted to a scope.
  Suite read_workloads(const OpTable& ops, const Sources& sources) const;
};

// Stands for this binary and its plugins.
std::string build_of(const Registry& registry);

// Held by a shard's process for as long as it runs. It sends stdout to the shard's folder.
class ShardRun {
 public:
  ShardRun(const FleetFlags& given, const Registry& registry);

  const Shard& shard() const { return shard_; }

 private:
  Shard shard_;
  FileLock lock_;  // A node that Slurm has given up on may still be running the task that it requeued.
};

}  // namespace temper::cli

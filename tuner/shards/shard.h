// The folder of one shard, through which it and its launcher exchange everything: workloads go in, and a
// result comes out. Files work across a cluster, and outlast either process. While a shard runs, nothing else
// writes there.
#pragma once

#include "core/json.h"
#include "core/system/file.h"
#include "schedules/dispatch/registry.h"
#include "tuner/shards/options.h"

namespace temper::tuner {

struct ShardResult {
  Ending ending;
  Json document;  // In a form that is up to the command.
};

class Shard {
 public:
  explicit Shard(Path folder) : folder_(std::move(folder)) {}

  const Path& folder() const { return folder_; }
  Path table() const { return folder_ / "table.json"; }
  Path store() const { return folder_ / "store.db"; }
  Path log() const { return folder_ / "log"; }

  // What all the shards of a launch start from.
  Path starting_table() const { return folder_.parent_path() / "table.json"; }
  Path launcher_build() const { return folder_.parent_path() / "build"; }

  // The suite is the last thing that a shard is given.
  bool has_suite() const;
  void write_suite(const Suite& suite) const;
  Suite read_suite(const OpTable& ops) const;

  void write_result(const ShardResult& result) const;
  std::optional<ShardResult> read_result() const;
  void forget_result() const;

  // The last error in its log, if there is one.
  std::string last_error() const;
  Names notes_and_warnings() const;

 private:
  Path folder_;
};

// Held by a launched shard's process for as long as it runs. Fails if the launcher had another build.
class ShardRun {
 public:
  ShardRun(const ShardOptions& options, const Registry& registry);

  const Shard& shard() const { return shard_; }

 private:
  Shard shard_;
  FileLock lock_;  // A node that Slurm has given up on may still be running the task that it requeued.
};

}  // namespace temper::tuner

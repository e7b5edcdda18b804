// What runs a fleet's shards: Slurm, or this machine with its GPUs. Shards are numbered from 1.
#pragma once

#include <map>
#include <memory>

#include "core/system/file.h"
#include "core/text.h"
#include "device/device.h"

namespace temper::cli {

struct ShardState {
  bool is_active = false;  // It runs, or will.
  bool is_ending = false;  // It is active, but has been cancelled or has exited.
  std::string state;       // In a word or two, by which shards are counted.
  std::string place;       // Where it runs or ran, if that is known.
};

class Scheduler {
 public:
  virtual ~Scheduler() = default;

  // Of the shards that it knows, whichever launcher started them. Throws RunError if it can't tell just now.
  virtual std::map<int, ShardState> look() = 0;

  // Gives a line that says what it has started.
  virtual std::string start(const std::vector<int>& shards) = 0;

  // Asks the active ones to save what they have, and stop.
  virtual void stop() = 0;

  // Between looks, once the fleet has run for that long.
  virtual double pause_seconds(double elapsed_seconds) const = 0;
};

// This process's own command line, as it runs the shard in that folder.
Names shard_command(const Path& shard_folder);

// `folder` has one for each shard, named by its number.
std::unique_ptr<Scheduler> slurm_scheduler(const Path& folder, const std::string& sbatch_options);

// Shard I runs on the Ith of the ordinals.
std::unique_ptr<Scheduler> gpu_scheduler(const Path& folder, DeviceKind vendor, std::vector<int> ordinals);

}  // namespace temper::cli

// What starts, watches and stops the processes of shards: Slurm, or this machine with its GPUs. Shards are
// numbered from 1.
#pragma once

#include <map>
#include <memory>

#include "core/system/file.h"
#include "core/text.h"
#include "device/device.h"

namespace temper::tuner {

struct ShardState {
  bool is_active = false;  // It runs, or will.
  bool is_ending = false;  // It is active, but has been cancelled or has exited.
  std::string state;       // In a word or two, by which shards are counted.
  std::string place;       // Where it runs or ran, if that is known.
};

class ShardBackend {
 public:
  virtual ~ShardBackend() = default;

  // Of the shards that it knows, whichever launcher started them. Throws RunError if it can't tell just now.
  virtual std::map<int, ShardState> poll() = 0;

  // Gives a line that says what it has started.
  virtual std::string start(const std::vector<int>& shards) = 0;

  // Asks the active ones to save what they have, and stop.
  virtual void stop() = 0;

  // Between polls, once the shards have run for that long.
  virtual double pause_seconds(double elapsed_seconds) const = 0;
};

// The launcher's own command line, made to run the shard in that folder.
inline Names shard_command(Names command, const Path& shard_folder) {
  command.insert(command.begin() + 2, {"--as-shard", shard_folder});
  return command;
}

// `folder` has one for each shard, named by its number.
std::unique_ptr<ShardBackend> slurm_backend(const Path& folder, const Names& command,
                                            const std::string& sbatch_options);

// Shard I runs on the Ith of the ordinals.
std::unique_ptr<ShardBackend> gpu_backend(const Path& folder, const Names& command, DeviceKind vendor,
                                          std::vector<int> ordinals);

}  // namespace temper::tuner

// Runs one command as several shards, and waits for them. All that is known of them is in one folder, whose
// name comes from the command. So the same command finds it again after a crash, and starts only the shards
// that have neither finished nor are under way.
#pragma once

#include "tuner/scope.h"
#include "tuner/shards/backend.h"
#include "tuner/shards/shard.h"

namespace temper::tuner {

struct LaunchedShard {
  int number;
  Shard shard;
  Suite suite;
  ShardState state;
  std::optional<ShardResult> result;

  bool is_done() const { return result && result->ending != Ending::interrupted; }
};

struct LaunchOptions {
  // GPUs of different models then each get all the workloads, and are otherwise refused.
  bool takes_mixed_models = false;
  std::string table;   // The text of the one that the shards start from.
  std::string inputs;  // Stands for whatever else the results depend on.
};

class ShardLauncher {
 public:
  // `progress` and `stop` must outlive it.
  ShardLauncher(const ShardOptions& sharding, const Scope& scope, const Suite& suite, LaunchOptions options,
                const ProgressCallback& progress, const StopToken& stop);

  const std::vector<LaunchedShard>& shards() const { return shards_; }

  // Starts them, and waits. `prepare` adds files to the folders of those that are new.
  using Prepare = std::function<void(const std::vector<const LaunchedShard*>&)>;
  void run(const Prepare& prepare = {});

  bool is_done() const;

  // Call it once the results are merged. It says which shards are left, or else removes the folder.
  Ending conclude();

 private:
  void set_up(const Prepare& prepare);
  void note_other_launches() const;
  void pause(double elapsed_seconds) const;
  void update_states();
  void start_the_rest();
  void wait();
  std::string count_states() const;
  void remove();

  std::vector<LaunchedShard> shards_;
  LaunchOptions options_;
  const ProgressCallback& progress_;
  const StopToken& stop_;
  std::string build_;
  Path folder_;
  bool has_default_parent_;
  std::optional<FileLock> lock_;
  std::unique_ptr<ShardBackend> backend_;
};

}  // namespace temper::tuner

// Runs this same command as several shards, and waits for them. All that is known of them is in one folder,
// which the same command finds again: it then starts only those that have neither finished nor are under way.
#pragma once

#include "cli/fleet/fleet_flags.h"
#include "cli/fleet/scheduler.h"
#include "cli/progress.h"

namespace temper::cli {

struct FleetMember {
  int number;
  Shard shard;
  Suite suite;
  ShardState state;
  std::optional<ShardResult> result;

  bool is_done() const { return result && result->is_whole(); }
};

struct FleetOptions {
  // GPUs of different models then each get all the workloads, and are otherwise refused.
  bool takes_mixed_models = false;
  std::string table;   // The text of the one that the shards start from.
  std::string inputs;  // Stands for whatever else the results depend on.
};

class Fleet {
 public:
  Fleet(const FleetFlags& given, const Scope& scope, const Suite& suite, FleetOptions options);

  const Path& folder() const { return folder_; }
  const std::vector<FleetMember>& members() const { return members_; }

  // `equip` adds to the folders of shards that are new.
  using Equip = FunctionRef<void(const std::vector<const FleetMember*>&)>;
  void run(Equip equip);

  bool is_done() const;

  // Once the results are merged. It says which shards are left, or else removes the folder. Gives the exit
  // status.
  int conclude();

 private:
  void set_up(Equip equip);
  void note_other_fleets(ProgressLine& line) const;
  void pause(double elapsed_seconds) const;
  void look(ProgressLine& line);
  void start_the_rest(ProgressLine& line);
  void wait(ProgressLine& line);
  std::string count_states() const;
  void remove();

  std::vector<FleetMember> members_;
  FleetOptions options_;
  std::string build_;
  Path folder_;
  bool has_default_parent_;
  std::optional<FileLock> lock_;
  std::unique_ptr<Scheduler> scheduler_;
};

}  // namespace temper::cli

// One shard of a fleet, and the folder through which it and its launcher tell each other everything. While it
// runs, nothing else writes there.
#pragma once

#include <nlohmann/json.hpp>

#include "core/system/file.h"
#include "schedules/dispatch/table/ranking_json.h"
#include "schedules/ops/suite.h"

namespace temper::cli {

struct ShardResult {
  int status;     // What the command would exit with.
  Json document;  // What it would print with --json.

  bool is_whole() const;  // It was not interrupted.
};

class Shard {
 public:
  explicit Shard(Path folder) : folder_(std::move(folder)) {}

  const Path& folder() const { return folder_; }
  Path table() const { return folder_ / "table.json"; }
  Path store() const { return folder_ / "store.db"; }
  Path printed() const { return folder_ / "printed.txt"; }
  Path log() const { return folder_ / "log"; }

  // What every shard of its fleet starts from.
  Path starting_table() const { return folder_.parent_path() / "table.json"; }
  Path fleet_build() const { return folder_.parent_path() / "build"; }

  // The suite is the last thing that a shard is given.
  bool has_suite() const;
  void write_suite(const Suite& suite) const;
  Suite read_suite(const OpTable& ops) const;

  void write_result(const ShardResult& result) const;
  std::optional<ShardResult> read_result() const;
  void forget_result() const;

  // The last error in its log, if there is one.
  std::string last_words() const;
  Names notes_and_warnings() const;

 private:
  Path folder_;
};

}  // namespace temper::cli

// Keeps a finished benchmark run: in the store, under a commit, for the report's history; and in a file of
// Google Benchmark's JSON, for other tools.
#pragma once

#include "core/progress.h"
#include "tuner/store/bench_store.h"

namespace temper::bench {

struct RecordOptions {
  std::string out;     // The JSON file, if any.
  std::string store;   // Empty for the default, and /dev/null for none.
  std::string commit;  // Empty for the current folder's git HEAD.

  // Rejects a file that can't be written, or that would take the place of another.
  void claim_files() const;

  // A run with only its time and commit.
  tuner::BenchRun start_run() const;

  // Tries both the store and the file, whatever becomes of the other, and then throws if one failed.
  void save(const std::vector<tuner::BenchRun>& runs, const std::string& json,
            const ProgressCallback& progress) const;
};

}  // namespace temper::bench

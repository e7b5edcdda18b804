// Where a run of `bench` is kept: in the store, and in the file that --out names.
#pragma once

#include "cli/flags/flags.h"
#include "tuner/store/bench_store.h"

namespace temper::cli {

struct RecordFlags {
  std::string out;
  std::string store;
  std::string commit;

  void declare(Flags& flags);

  // Rejects an --out that can't be written, and either file if it would take the place of another.
  void check(const std::vector<Path>& inputs) const;

  // With only its time and commit.
  tuner::BenchRun start_run() const;

  // Tries both, whatever becomes of the other, and then throws if one failed.
  void save(const std::vector<tuner::BenchRun>& runs, const std::string& json) const;
};

}  // namespace temper::cli

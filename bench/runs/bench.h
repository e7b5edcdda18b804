// Checks and times what would run each workload, and records the results: `temper bench`. The request picks
// one of three measurements (measurements.h): each workload by itself, each against its peers, or a whole
// model. The first two can be shared out among GPUs or a cluster's jobs.
#pragma once

#include "bench/benchmark_runner.h"
#include "bench/results/record.h"
#include "bench/selector.h"
#include "core/json.h"
#include "tuner/shards/options.h"

namespace temper::bench {

struct BenchRequest {
  const Registry& registry;
  importer::Sources sources;
  tuner::ScopeOptions scope;
  SelectorOptions selector;

  bool peers = false;       // Time the libraries and the machine's ceilings too.
  bool end_to_end = false;  // Time a model whole, with the table and without.
  std::string executor;     // For that.
  Names inputs;             // For that: NAME=FILE, in place of a made-up input.

  int64_t repetitions = BenchOptions().repetitions;
  double min_seconds = BenchOptions().min_seconds;
  int64_t seed = 0;
  tuner::ShardOptions shards;
  const StopToken* stop = &never_stop;
  RecordOptions record;

  BenchOptions timing() const {
    return {.repetitions = static_cast<int>(repetitions),
            .min_seconds = min_seconds,
            .seed = static_cast<uint64_t>(seed)};
  }
};

struct BenchOutcome {
  Ending ending = Ending::fine;
  // One run, or from shards one for each kind of machine. None while some shards are unfinished.
  std::vector<tuner::BenchRun> runs;
  std::map<int, tuner::BenchRun> shard_runs;  // The same results, by the number of the shard that had them.
  Json json;  // Google Benchmark's, if there are runs. A model's profile is in "end_to_end".
  // Why they could not be saved. It is not thrown, so that the caller can show the results first.
  std::exception_ptr save_error;
};

BenchOutcome run_bench(const BenchRequest& request, const ProgressCallback& progress = {});

}  // namespace temper::bench

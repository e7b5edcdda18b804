// `bench` over a fleet. The shards' files are joined into one, once they are all there.
#pragma once

#include "cli/bench_record.h"
#include "cli/flags/selection.h"
#include "tuner/shards/shard.h"

namespace temper::cli {

struct FleetBench {
  const tuner::ShardOptions& sharing;
  const RecordFlags& record;
  const tuner::TableOption& table;
  bool has_peers;
  bool prints_json;
};

// Gives the exit status.
int bench_fleet(const Scope& scope, const Suite& suite, const FleetBench& given);

}  // namespace temper::cli

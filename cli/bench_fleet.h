// `bench` over a fleet. The shards' files are joined into one, once they are all there.
#pragma once

#include "cli/bench_record.h"
#include "cli/fleet/fleet_flags.h"

namespace temper::cli {

struct FleetBench {
  const FleetFlags& sharing;
  const RecordFlags& record;
  const TableFlag& table;
  bool has_peers;
  bool prints_json;
};

// Gives the exit status.
int bench_fleet(const Scope& scope, const Suite& suite, const FleetBench& given);

}  // namespace temper::cli

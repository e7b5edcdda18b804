// `tune` over a fleet. Each shard tunes into a table and a store of its own, which start as copies.
#pragma once

#include "cli/fleet/fleet_flags.h"
#include "cli/tuning.h"

namespace temper::cli {

// Launches the shards, merges what they found and prints it. Gives the exit status.
int tune_fleet(const Registry& registry, const Suite& suite, const TuningFlags& given,
               const FleetFlags& sharing);

// In a shard's process: turns the flags to its own files.
void enter_tuning_shard(const Shard& shard, TuningFlags& given);

}  // namespace temper::cli

// tune() over launched shards. Each tunes into a table and a store of its own, which start as copies of the
// request's and are merged back at the end.
#pragma once

#include "tuner/tune_run.h"

namespace temper::tuner {

// In the launcher: runs the shards, and merges what they found.
void tune_in_shards(TuneRun& run, const Suite& suite);

// In a shard's process: calls `tune_part` with the request turned to the shard's own files, and leaves the
// result for the launcher.
TuneResult tune_as_shard(TuneRequest request, FunctionRef<TuneResult(const TuneRequest&)> tune_part);

}  // namespace temper::tuner

// The tables of text that `temper bench` prints.
#pragma once

#include "core/json.h"
#include "tuner/store/bench_store.h"

namespace temper::cli {

// A row for each workload.
void print_times(const tuner::BenchRun& run);

// A row for each way to run each workload; then the ceilings, and the means of what was chosen.
void print_peers(const tuner::BenchRun& run);

// A row for each node of a model, and the whole model's time. It takes one member of the JSON's "end_to_end".
void print_profile(const Json& profile);

}  // namespace temper::cli

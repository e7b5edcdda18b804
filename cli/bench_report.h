// What `bench` prints at the end.
#pragma once

#include "tuner/store/bench_store.h"

namespace temper::cli {

// Of a run with no peers.
void print_bench_results(const std::vector<tuner::BenchResult>& results);

// On stderr. Gives the exit status.
int report_failures(const std::vector<tuner::BenchResult>& results);

}  // namespace temper::cli

// What `bench --peers` prints.
#pragma once

#include "bench/benchmark_runner.h"

namespace temper::cli {

void print_peer_rows(std::span<const BenchRow> rows);

}  // namespace temper::cli

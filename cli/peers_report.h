#pragma once

#include "bench/peers/peers.h"
#include "schedules/ops/suite.h"

namespace temper::cli {

// A row for each entry; then the ceilings, and the means of what was chosen.
void print_fields(std::span<const bench::PeerRows> fields, const Suite& suite);

}  // namespace temper::cli

#pragma once

#include "bench/peers.h"

namespace temper::cli {

// A row for each entry; then the ceilings, and the means of what was chosen.
void print_fields(std::span<const Field> fields);

}  // namespace temper::cli

// Some exporters pick a mask's columns by index, so inputs of the wrong lengths show only as an index out of
// range. Such checks are moved ahead of the first node that writes an output.
#pragma once

#include "schedules/network/sized/sized_network.h"

namespace temper::graph {

void check_before_writing(SizedVariant& variant);

}  // namespace temper::graph

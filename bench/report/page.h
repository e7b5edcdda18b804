// The report as one HTML file that needs nothing else.
#pragma once

#include "bench/report/sections.h"

namespace temper::bench {

// `sources` names what was read.
std::string report_page(const Evidence& evidence, std::span<const NamedRun> files, const Names& sources);

}  // namespace temper::bench

// Writes one HTML page from a store, a table and files of benchmark results: `temper report`. The sources are
// gathered by workload (evidence.h), each section's figures are worked out from that (sections.h), and the
// page embeds them with the scripts that draw them (page/).
#pragma once

#include "tuner/scope.h"

namespace temper::bench {

struct ReportRequest {
  const Registry& registry;
  Names files;  // Google Benchmark's JSON. Each is compared with the first.
  std::string out = "report.html";
  std::string store;  // Empty for the default, which may be missing.
  tuner::TableOption table;
};

// Gives the names of the sources that held anything.
Names write_report(const ReportRequest& request);

}  // namespace temper::bench

// Works out the data of each section of the report, as JSON. All the arithmetic is here, where it can be
// tested: the scripts in page/ only draw it.
#pragma once

#include "bench/report/evidence.h"

namespace temper::bench {

// Each adds its members to the machine's object.
void add_speeds(Json& json, const MachineEvidence& machine);     // speeds, means, ceilings
void add_searches(Json& json, const MachineEvidence& machine);   // searches, progress, knobs
void add_failures(Json& json, const MachineEvidence& machine);   // failures
void add_histories(Json& json, const MachineEvidence& machine);  // runs, histories

struct NamedRun {
  std::string name;
  tuner::BenchRun run;
};

// Each run against the first.
Json compare_runs(std::span<const NamedRun> runs);

// The whole page. `sources` names what was read.
std::string report_page(const Evidence& evidence, std::span<const NamedRun> files, const Names& sources);

}  // namespace temper::bench

// The gate on two stored runs. Nothing pairs them, so whatever changed on the machine between the runs passes
// for a change in the code.
#pragma once

#include "bench/gate/findings.h"
#include "bench/gate/rules.h"
#include "bench/results/result_file.h"

namespace temper::gate {

// "host_name is 'a' and 'b'", for each sign that the runs are from different machines.
Names machine_differences(const Both<bench::ResultFile>& files);

// Adds a finding for each benchmark of either file that the rules include.
void compare_stored(Findings& findings, const Both<bench::ResultFile>& files, const Rules& rules);

}  // namespace temper::gate

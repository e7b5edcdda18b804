// Ctrl-C and SIGTERM, for the verbs that have something to save before they stop.
#pragma once

#include <climits>

namespace temper::cli {

// From here on they are only counted, up to `most`. One more ends the process at once.
void catch_interrupts(int most = INT_MAX);

int interrupts();

// For a runner's `seconds_left`: no limit, and 0 after an interrupt.
double until_interrupted();

// The exit status that stands for the latest.
int interrupted_status();

}  // namespace temper::cli

// Ctrl-C and SIGTERM, for the commands that have something to save before they stop.
#pragma once

#include <climits>

#include "core/progress.h"

namespace temper::cli {

// A token that counts them once a library call watches it, up to `most`. One more ends the process at once.
const StopToken& stop_on_interrupt(int most = INT_MAX);

// That of an interrupted call stands for the latest signal.
int exit_status(Ending ending);

// From here on they are only counted, up to `most`. One more ends the process at once.
void catch_interrupts(int most = INT_MAX);

int interrupts();

// For a runner's `seconds_left`: no limit, and 0 after an interrupt.
double until_interrupted();

// The exit status that stands for the latest.
int interrupted_status();

}  // namespace temper::cli

// Ctrl-C and SIGTERM, for the commands that have something to save before they stop.
#pragma once

#include <climits>

#include "core/progress.h"

namespace temper::cli {

// A token that counts them once a library call watches it, up to `most`. One more ends the process at once.
const StopToken& stop_on_interrupt(int most = INT_MAX);

// That of an interrupted call stands for the latest signal.
int exit_status(Ending ending);

}  // namespace temper::cli

// Ctrl-C and SIGTERM, for the verbs that have something to save before they stop.
#pragma once

namespace temper::cli {

// From here on they are only counted.
void catch_interrupts();

int interrupts();

// The exit status that stands for the latest.
int interrupted_status();

}  // namespace temper::cli

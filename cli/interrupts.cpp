#include "cli/interrupts.h"

#include <atomic>
#include <cmath>
#include <csignal>
#include <cstdlib>

#include "cli/commands/commands.h"
#include "measure/budget.h"

namespace temper::cli {
namespace {

std::atomic<int> interrupts_so_far;
std::atomic<int> interrupting_signal;
std::atomic<int> most_interrupts;

// `timeout` and some job runners signal both the process and its group, so one stop can arrive twice.
void count_interrupt(int signal) {
  constexpr double echo_seconds = 0.1;
  static std::atomic<double> latest = -HUGE_VAL;
  if (const double now = measure::steady_seconds(); now - latest.exchange(now) > echo_seconds)
    ++interrupts_so_far;
  interrupting_signal = signal;
  if (interrupts_so_far > most_interrupts) std::_Exit(exit_by_signal + signal);
}

}  // namespace

void catch_interrupts(int most) {
  most_interrupts = most;
  for (const int stop : {SIGINT, SIGTERM}) (void)std::signal(stop, count_interrupt);
  // Ctrl-C also ends a `tee` that reads the progress, which must not end this before the results are saved.
  (void)std::signal(SIGPIPE, SIG_IGN);
}

int interrupts() { return interrupts_so_far; }

double until_interrupted() { return interrupts() > 0 ? 0 : HUGE_VAL; }

int interrupted_status() { return exit_by_signal + interrupting_signal; }

}  // namespace temper::cli

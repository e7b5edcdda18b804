#include "cli/interrupts.h"

#include <atomic>
#include <cmath>
#include <csignal>
#include <cstdlib>

#include "cli/commands/commands.h"
#include "measure/budget.h"

namespace temper::cli {
namespace {

StopToken interrupt_token;
std::atomic<int> interrupting_signal;
std::atomic<int> most_interrupts;

// `timeout` and some job runners signal both the process and its group, so one stop can arrive twice.
void count_interrupt(int signal) {
  constexpr double echo_seconds = 0.1;
  static std::atomic<double> latest = -HUGE_VAL;
  if (const double now = measure::steady_seconds(); now - latest.exchange(now) > echo_seconds)
    ++interrupt_token.requests;
  interrupting_signal = signal;
  if (interrupt_token.requests > most_interrupts) std::_Exit(exit_by_signal + signal);
}

void catch_interrupts(int most) {
  most_interrupts = most;
  for (const int stop : {SIGINT, SIGTERM}) (void)std::signal(stop, count_interrupt);
  // Ctrl-C also ends a `tee` that reads the progress, which must not end this before the results are saved.
  (void)std::signal(SIGPIPE, SIG_IGN);
}

}  // namespace

const StopToken& stop_on_interrupt(int most) {
  interrupt_token.on_watched = [most] { catch_interrupts(most); };
  return interrupt_token;
}

int exit_status(Ending ending) {
  if (ending == Ending::interrupted) return exit_by_signal + interrupting_signal;
  return ending == Ending::fine ? exit_fine : (ending == Ending::failed ? exit_failed : exit_inconclusive);
}

}  // namespace temper::cli

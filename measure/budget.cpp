#include "measure/budget.h"

#include <algorithm>
#include <chrono>

namespace temper::measure {

double steady_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// A little is kept back for stopping the workers and writing the table.
Budget::Budget(double seconds, std::function<int()> interrupts, std::function<double()> clock)
    : total_(seconds),
      interrupts_(std::move(interrupts)),
      clock_(std::move(clock)),
      start_(clock_()),
      end_(seconds - std::min(0.03 * seconds, 2.0)) {}

double Budget::left() {
  const double now = elapsed();
  if (const int count = interrupts_(); count > 0)
    end_ = std::min(end_, now + (count == 1 ? grace_seconds : 0));
  return end_ - now;
}

}  // namespace temper::measure

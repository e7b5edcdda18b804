// The clock, and the time budget of a run.
#pragma once

#include <functional>

namespace temper::measure {

// Seconds on a steady clock.
double steady_seconds();

// The wall-clock time that a run may take. A first interrupt cuts what is left to a short grace, in which the
// best candidates so far can still be confirmed; a second ends it.
class Budget {
 public:
  static constexpr double grace_seconds = 2;

  // It starts now. `interrupts` counts the requests to stop so far.
  explicit Budget(
      double seconds, std::function<int()> interrupts = [] { return 0; },
      std::function<double()> clock = steady_seconds);

  double total() const { return total_; }
  double elapsed() const { return clock_() - start_; }
  double left();
  bool interrupted() const { return interrupts_() > 0; }

 private:
  double total_;
  std::function<int()> interrupts_;
  std::function<double()> clock_;
  double start_;
  double end_;
};

}  // namespace temper::measure

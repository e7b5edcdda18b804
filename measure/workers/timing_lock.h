// A lock on the cores or the GPU that a run times on. Two runs that timed there at once would each measure
// the other, so they hold it alternately, and the one that waits does nothing meanwhile. Runs on separate
// cores or GPUs never wait, and none waits for a run that is suspended.
#pragma once

#include <functional>
#include <vector>

#include <cmath>
#include "core/progress.h"
#include "core/system/file.h"
#include "device/target.h"

namespace temper::measure {

// It is held from `take` until this object goes, or a later `take` passes it on.
class TimingLock {
 public:
  // `progress` is told when this process first has to wait, or if there can be no lock.
  TimingLock(Target target, ProgressCallback progress)
      : target_(std::move(target)), progress_(std::move(progress)) {}

  // Call it before each timing. It lets a waiting run go first if this one has had the device for a while.
  // Says whether it got the lock while there were seconds left.
  bool take(const std::function<double()>& seconds_left = [] { return HUGE_VAL; });

  // Whether this process has had to wait for another.
  static bool has_waited();

 private:
  void open();
  bool should_ask_again() const;
  bool lock_all(int64_t side, std::vector<int64_t>& locked, const std::function<double()>& seconds_left);
  void unlock_all(std::vector<int64_t>& locked) const;

  Target target_;
  ProgressCallback progress_;
  Descriptor file_;
  std::vector<int64_t> places_;        // In the file, in rising order: one for each core, or the GPU's.
  std::vector<int64_t> timing_bytes_;  // Those that it has locked.
  bool is_open_ = false;
  std::optional<double> held_since_;
};

}  // namespace temper::measure

// Two runs that timed on the same cores or GPU at once would each measure the other. So they take turns, and
// the one that waits does nothing meanwhile. Runs on separate cores or GPUs never wait, and none waits for a
// run that is suspended.
#pragma once

#include <functional>
#include <vector>

#include "core/system/file.h"
#include "device/target.h"

namespace temper::measure {

// A turn lasts from `take` until this object goes, or a later `take` passes it on.
class TimingLock {
 public:
  explicit TimingLock(Target target) : target_(std::move(target)) {}

  // Call it before each timing. It lets a waiting run go first if this one has had the device for a while.
  // Says whether the turn came while there were seconds left.
  bool take(const std::function<double()>& seconds_left);
  void take();

  // Whether this process has had to wait for another's turn.
  static bool has_waited();

 private:
  void open();
  bool should_ask_again() const;
  bool lock_all(int64_t side, std::vector<int64_t>& locked, const std::function<double()>& seconds_left);
  void unlock_all(std::vector<int64_t>& locked) const;

  Target target_;
  Descriptor file_;
  std::vector<int64_t> places_;        // In the file, in rising order: one for each core, or the GPU's.
  std::vector<int64_t> timing_bytes_;  // Those that it has locked.
  bool is_open_ = false;
  std::optional<double> held_since_;
};

}  // namespace temper::measure

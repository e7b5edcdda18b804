// Each core and GPU has two bytes of one empty file, which all users share. A run waits while it holds the
// first, the queue, and times while it holds the second. So one that lets go and asks again comes after one
// that was waiting. Bytes are locked in rising order, which rules out a deadlock, and the system unlocks them
// however a process ends.
//
// A process that is suspended keeps its locks, but uses no core. The others then meet at a spare byte that
// stands in for the one that it holds.
#include "measure/workers/timing_lock.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include <algorithm>
#include <cmath>

#include "core/cache/cache.h"
#include "core/system/host.h"
#include "core/system/process.h"
#include "device/gpu/gpu.h"
#include "measure/budget.h"

namespace temper::measure {
namespace {

// Not $TMPDIR, which differs between the users and jobs that have to meet here.
constexpr const char* lock_file = "/tmp/temper-timing.lock";
constexpr mode_t for_everyone = 0666;

constexpr int64_t queue_side = 0;
constexpr int64_t timing_side = 1;
constexpr int64_t first_gpu_place = int64_t{1} << 32;
constexpr int64_t spare_distance = int64_t{1} << 40;  // Past every place's bytes.

constexpr double least_hold_seconds = 0.25;  // Long beside the time that it takes to warm the caches again.
constexpr int look_again_milliseconds = 10;

int64_t byte_of(int64_t place, int64_t side) { return 2 * place + side; }

struct flock byte_lock(int type, int64_t byte) {
  return {.l_type = static_cast<int16_t>(type), .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
}

// The other process that has locked the byte. It is 0 if it is in another container.
std::optional<int> holder_of(const Descriptor& file, int64_t byte) {
  struct flock lock = byte_lock(F_WRLCK, byte);
  if (fcntl(file.get(), F_GETLK, &lock) != 0 || lock.l_type == F_UNLCK) return std::nullopt;
  return lock.l_pid;
}

bool has_waited_for_lock = false;

}  // namespace

bool TimingLock::has_waited() { return has_waited_for_lock; }

void TimingLock::open() {
  is_open_ = true;
  // In /tmp, another user's file can't be opened with O_CREAT.
  file_ = Descriptor(::open(lock_file, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, for_everyone));
  if (file_.get() >= 0) {
    fchmod(file_.get(), for_everyone);
  } else if (errno == EEXIST) {
    file_ = Descriptor(::open(lock_file, O_RDWR | O_NOFOLLOW | O_CLOEXEC));
  }
  if (file_.get() < 0) {
    progress_.message("note: can't open {} ({}), so this run takes no turns with others", lock_file,
                      system_error_text());
  } else if (!target_.gpu) {
    places_ = host::usable_cores();
  } else if (!target_.gpu->parts().is_emulated) {
    places_ = {first_gpu_place +
               std::stoll(digest(gpu::device_serial(target_.device)).substr(0, 8), nullptr, 16)};
  }
}

// One that holds a spare byte asks again every time, since the suspended run may have gone on.
bool TimingLock::should_ask_again() const {
  return std::ranges::any_of(timing_bytes_, [](int64_t byte) { return byte >= spare_distance; }) ||
         std::ranges::any_of(places_, [&](int64_t place) {
           return holder_of(file_, byte_of(place, queue_side)).has_value();
         });
}

bool TimingLock::lock_all(int64_t side, std::vector<int64_t>& locked,
                          const std::function<double()>& seconds_left) {
  for (const int64_t place : places_) {
    int64_t byte = byte_of(place, side);
    for (struct flock lock = byte_lock(F_WRLCK, byte); fcntl(file_.get(), F_SETLK, &lock) != 0;
         lock.l_start = byte) {
      if (errno != EAGAIN && errno != EACCES) fail("can't lock {}: {}", lock_file, system_error_text());
      const std::optional<int> holder = holder_of(file_, byte);
      if (holder && is_suspended(*holder)) {
        byte += spare_distance;
        continue;
      }
      if (holder && !std::exchange(has_waited_for_lock, true)) {
        progress_.message("note: process {} is timing on the same {}, so the runs take turns", *holder,
                          target_.gpu ? "GPU" : "cores");
      }
      if (seconds_left() <= 0) return false;
      poll(nullptr, 0, look_again_milliseconds);
      byte = byte_of(place, side);
    }
    locked.push_back(byte);
  }
  return true;
}

void TimingLock::unlock_all(std::vector<int64_t>& locked) const {
  for (const int64_t byte : std::exchange(locked, {})) {
    struct flock lock = byte_lock(F_UNLCK, byte);
    fcntl(file_.get(), F_SETLK, &lock);
  }
}

bool TimingLock::take(const std::function<double()>& seconds_left) {
  if (!is_open_) open();
  if (held_since_ && (steady_seconds() - *held_since_ < least_hold_seconds || !should_ask_again()))
    return true;
  held_since_.reset();
  unlock_all(timing_bytes_);
  std::vector<int64_t> queue_bytes;
  const bool has_it =
      lock_all(queue_side, queue_bytes, seconds_left) && lock_all(timing_side, timing_bytes_, seconds_left);
  unlock_all(queue_bytes);
  if (has_it) {
    held_since_ = steady_seconds();
  } else {
    unlock_all(timing_bytes_);
  }
  return has_it;
}

}  // namespace temper::measure

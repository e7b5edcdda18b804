// Each core and GPU has two bytes of one empty file, which all users share. A run waits while it holds the
// first, the queue, and times while it holds the second. So one that lets go and asks again comes after one
// that was waiting. Bytes are locked in rising order, which rules out a deadlock, and the system unlocks them
// however a process ends.
#include "tuner/measure/turns.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include <cmath>

#include "core/cache.h"
#include "core/gpu/gpu.h"
#include "core/host.h"
#include "tuner/budget.h"

namespace temper {
namespace {

// Not $TMPDIR, which differs between the users and jobs that have to meet here.
constexpr const char* turns_file = "/tmp/temper-timing.lock";
constexpr mode_t for_everyone = 0666;

constexpr int64_t queue_side = 0;
constexpr int64_t timing_side = 1;
constexpr int64_t first_gpu_place = int64_t{1} << 32;

constexpr double least_turn_seconds = 0.25;  // Long beside the time that it takes to warm the caches again.
constexpr int look_again_milliseconds = 10;

struct flock byte_lock(int type, int64_t place, int64_t side) {
  return {
      .l_type = static_cast<int16_t>(type), .l_whence = SEEK_SET, .l_start = 2 * place + side, .l_len = 1};
}

// The other process that has locked the byte. It is 0 if it is in another container.
std::optional<int> holder_of(const Descriptor& file, int64_t place, int64_t side) {
  struct flock lock = byte_lock(F_WRLCK, place, side);
  if (fcntl(file.get(), F_GETLK, &lock) != 0 || lock.l_type == F_UNLCK) return std::nullopt;
  return lock.l_pid;
}

}  // namespace

void Turns::open() {
  is_open_ = true;
  // In /tmp, another user's file can't be opened with O_CREAT.
  file_ = Descriptor(::open(turns_file, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, for_everyone));
  if (file_.get() >= 0) {
    fchmod(file_.get(), for_everyone);
  } else if (errno == EEXIST) {
    file_ = Descriptor(::open(turns_file, O_RDWR | O_NOFOLLOW | O_CLOEXEC));
  }
  if (file_.get() < 0) {
    fmt::print(stderr, "note: can't open {} ({}), so this run takes no turns with others\n", turns_file,
               system_error_text());
  } else if (!target_.gpu) {
    places_ = host::usable_cores();
  } else if (!target_.gpu->parts().is_emulated) {
    places_ = {first_gpu_place +
               std::stoll(digest(gpu::device_serial(target_.device)).substr(0, 8), nullptr, 16)};
  }
}

bool Turns::has_waiter() const {
  return std::ranges::any_of(places_,
                             [&](int64_t place) { return holder_of(file_, place, queue_side).has_value(); });
}

bool Turns::lock_all(int64_t side, const std::function<double()>& seconds_left) {
  for (const int64_t place : places_) {
    for (struct flock lock = byte_lock(F_WRLCK, place, side); fcntl(file_.get(), F_SETLK, &lock) != 0;) {
      if (errno != EAGAIN && errno != EACCES) fail("can't lock {}: {}", turns_file, system_error_text());
      if (const auto holder = holder_of(file_, place, side); holder && !std::exchange(has_said_so_, true)) {
        fmt::print(stderr, "note: process {} is timing on the same {}, so the runs take turns\n", *holder,
                   target_.gpu ? "GPU" : "cores");
      }
      if (seconds_left() <= 0) return false;
      poll(nullptr, 0, look_again_milliseconds);
    }
  }
  return true;
}

void Turns::unlock_all(int64_t side) const {
  for (const int64_t place : places_) {
    struct flock lock = byte_lock(F_UNLCK, place, side);
    fcntl(file_.get(), F_SETLK, &lock);
  }
}

bool Turns::take(const std::function<double()>& seconds_left) {
  if (!is_open_) open();
  if (held_since_ && (steady_seconds() - *held_since_ < least_turn_seconds || !has_waiter())) return true;
  held_since_.reset();
  unlock_all(timing_side);
  const bool has_it = lock_all(queue_side, seconds_left) && lock_all(timing_side, seconds_left);
  unlock_all(queue_side);
  if (has_it) {
    held_since_ = steady_seconds();
  } else {
    unlock_all(timing_side);
  }
  return has_it;
}

void Turns::take() {
  take([] { return HUGE_VAL; });
}

}  // namespace temper

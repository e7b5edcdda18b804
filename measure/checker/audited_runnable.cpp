#include "measure/checker/audited_runnable.h"

#include <algorithm>
#include <cstring>

#include "core/arithmetic.h"
#include "measure/budget.h"
#include "measure/runner.h"

namespace temper::measure {
namespace {

// After the first two, audits take no more than this share of the time.
constexpr double most_audit_share = 0.25;

// One call is timed less exactly than a batch. New inputs must cost it this much more, in every try.
constexpr double least_repeat_gain = 1.5;
constexpr double single_call_noise_seconds = 3e-8;
constexpr int repeat_tries = 7;
constexpr int64_t least_repeats = 6;
constexpr int64_t most_repeats = 200;

bool is_slower(double seconds, double other) {
  return seconds > least_repeat_gain * other + single_call_noise_seconds;
}

// No contents are used twice in a process, whichever kernel has seen them.
uint64_t unused_contents() {
  static uint64_t count = 0;
  return ++count;
}

}  // namespace

double AuditedRunnable::time(int64_t calls) {
  if (is_distrusted_ && (audits_ < 2 || steady_seconds() >= next_audit_)) return time_and_check(calls);
  if (gains_by_repeats_) return time_on_new_inputs(calls);
  const double seconds = time_batch(calls);
  repeats_ += calls;
  if (is_distrusted_ && is_slower(fastest_probed_, seconds)) probe_repeats(seconds);
  return gains_by_repeats_ ? time_on_new_inputs(calls) : seconds;
}

double AuditedRunnable::time_and_check(int64_t calls) {
  const double start = steady_seconds();
  if (const auto mistake = check_on_changed_inputs())
    throw WrongResult("in a later call, after its inputs had changed, " + *mistake);
  if (calls > 1) time_batch(1);  // Threads have gone to sleep during the check.
  const double seconds = time_batch(calls);
  if (const auto mistake = check_latest_call()) throw WrongResult("in a timed call, " + *mistake);
  repeats_ = calls;
  if (is_distrusted_ && !gains_by_repeats_) probe_repeats(seconds);

  ++audits_;
  const double end = steady_seconds();
  next_audit_ = end + (end - start - seconds * static_cast<double>(calls)) * (1 / most_audit_share - 1);
  return gains_by_repeats_ ? time_on_new_inputs(calls) : seconds;
}

void AuditedRunnable::probe_repeats(double batch_seconds) {
  fastest_probed_ = std::min(fastest_probed_, batch_seconds);
  gains_by_repeats_ = is_slower_on_new_inputs(batch_seconds);
}

// Both kinds of call follow a write of the inputs, so they find the caches and the threads in the same state.
bool AuditedRunnable::is_slower_on_new_inputs(double batch_seconds) {
  double on_new = HUGE_VAL;
  double on_repeated = HUGE_VAL;
  for (int attempt = 0; attempt < repeat_tries; ++attempt) {
    const uint64_t contents = unused_contents();
    on_new = std::min(on_new, time_after_writing(contents));
    if (!is_slower(on_new, batch_seconds)) return false;
    // A cache may start only after some repeats.
    for (int64_t repeat = 0;
         repeat < std::clamp(repeats_, least_repeats, most_repeats) && !is_slower(on_new, on_repeated);
         ++repeat)
      on_repeated = std::min(on_repeated, time_after_writing(contents));
    if (!is_slower(on_new, on_repeated)) return false;
  }
  return true;
}

// Writing the inputs may take far longer than a call, so a slice may get fewer calls than were asked for.
double AuditedRunnable::time_on_new_inputs(int64_t calls) {
  double seconds = 0;
  int64_t made = 0;
  for (const double start = steady_seconds();
       made < calls && (made == 0 || steady_seconds() - start < 2 * slice_seconds); ++made)
    seconds += time_after_writing(unused_contents());
  return seconds / static_cast<double>(made);
}

void OutputSnapshot::take() { std::ranges::transform(outputs_, pieces_.begin(), read); }

bool OutputSnapshot::has_changed() const { return !std::ranges::equal(outputs_, pieces_, {}, read); }

// From the end, which is usually written last.
OutputSnapshot::Pieces OutputSnapshot::read(std::span<const std::byte> output) {
  Pieces pieces{};
  const int64_t bytes = std::min(std::ssize(output), std::ssize(pieces.front()));
  for (int64_t i = 0; bytes > 0 && i < std::ssize(pieces); ++i) {
    const int64_t room = std::ssize(output) - bytes;
    std::memcpy(pieces[i].data(), &output[room - part_start(room, std::ssize(pieces) - 1, i)], bytes);
  }
  return pieces;
}

}  // namespace temper::measure

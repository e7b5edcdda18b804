#include "measure/workers/local_runner.h"

#include <unistd.h>

#include <algorithm>
#include <numeric>

#include "core/system/host.h"
#include "device/gpu/driver.h"
#include "measure/budget.h"
#include "measure/timing/slice.h"

namespace temper::measure {
namespace {

// Fixtures are kept so that coming back to a workload doesn't compute its reference again.
constexpr double max_kept_bytes = 8e9;
constexpr size_t max_kept_fixtures = 256;

// A GPU's timings are steady, and the host takes a few times as long as this to queue one.
constexpr double device_slice_seconds = slice_seconds / 4;

// The ceilings are measured too, and some algorithms need fewer operations than are counted.
constexpr double far_beyond_ceiling = 1.5;

constexpr double endurance_seconds = 0.02;  // A user's kernel is called for this long before the hard inputs.

// The median of five slices, or of fewer if they are long. This only has to find the finalists.
Slice screen(Runnable& runnable, double slice, double hopeless_seconds, size_t most = 5) {
  const Slice size = size_slice(runnable, slice);
  std::vector<double> slices{size.calls == 1 ? size.call_seconds : runnable.time(size.calls)};
  const bool is_enough = slices.front() > hopeless_seconds || slices.front() > 100 * slice_seconds;
  const size_t count = slices.front() > 2 * slice_seconds ? 3 : most;
  while (!is_enough && slices.size() < count) slices.push_back(runnable.time(size.calls));
  return {size.calls, median(slices)};
}

void throw_if_wrong(const std::optional<std::string>& mistake, const std::string& when = "") {
  if (mistake) throw WrongResult(when + *mistake);
}

// Tells whether other programs have kept this process's threads from running since it was made.
class LoadMeter {
 public:
  // One rival on one of two cores makes it a third. Linux adds to a running thread's time only at a tick.
  bool is_high() const {
    constexpr double most_waiting_share = 0.25;
    const host::CpuTimes now = host::cpu_times();
    const double busy = std::max(now.running_seconds - before_.running_seconds, steady_seconds() - start_);
    return now.waiting_seconds - before_.waiting_seconds > most_waiting_share * busy;
  }

 private:
  host::CpuTimes before_ = host::cpu_times();
  double start_ = steady_seconds();
};

// For the exception in flight. Running out of memory is not laid to the candidate, which would bar it for
// good.
Outcome failure(Status blame) {
  try {
    throw;
  } catch (const std::bad_alloc&) {
    throw SetUpFailed("out of memory");
  } catch (const OutOfMemory& error) {
    throw SetUpFailed(error.what());
  } catch (const WrongResult& error) {
    return {.status = Status::wrong, .detail = error.what()};
  } catch (const gpu::DeviceError& error) {
    return {.status = Status::crashed, .detail = error.what()};
  } catch (const std::exception& error) {
    return {.status = blame, .detail = error.what()};
  }
}

}  // namespace

LocalRunner::LocalRunner(Device& device, uint64_t seed, uint64_t order_seed)
    : device_(device),
      seed_(seed),
      order_(order_seed),
      free_bytes_(device.free_bytes()),
      slice_(device.has_own_clock() ? device_slice_seconds : slice_seconds) {}

Fixture& LocalRunner::open(const Problem& problem, bool with_checks) {
  try {
    if (const auto kept = std::ranges::find(opened_, problem.recipe(), &Opened::recipe);
        kept != opened_.end()) {
      opened_.splice(opened_.begin(), opened_, kept);
    } else {
      double bytes = problem.memory_bytes();
      for (const Opened& other : opened_) bytes += other.bytes;
      for (; !opened_.empty() && (bytes > std::clamp(max_kept_bytes, free_bytes_ / 3, free_bytes_ / 2) ||
                                  opened_.size() >= max_kept_fixtures);
           opened_.pop_back()) {
        bytes -= opened_.back().bytes;
      }
      opened_.push_front({problem.recipe(), problem.memory_bytes(), problem.set_up(device_, seed_)});
    }
    if (with_checks) opened_.front().fixture->prepare_checks();
    return *opened_.front().fixture;
  } catch (const std::exception&) {
    throw SetUpFailed(failure(Status::rejected).detail);
  }
}

// A pool's threads spin for up to some tens of milliseconds after their work, and would take cores from the
// next.
void LocalRunner::make_way_for(Runnable& runnable) {
  if (std::exchange(thread_pool_, runnable.thread_pool()) == runnable.thread_pool()) return;
  const double start = steady_seconds();
  while (host::running_threads(getpid()) > 1 && steady_seconds() - start < longest_spin_seconds) {
  }
  // Cores that went to sleep meanwhile are slow at first.
  for (const double woken = steady_seconds(); steady_seconds() - woken < slice_ / 4;) runnable.time(1);
}

// How fast the machine is now, as a multiple of when the reference timing was timed.
double LocalRunner::speed_against(const ReferenceTiming& reference_timing, Fixture& fixture,
                                  bool is_trial_disturbed) {
  if (reference_timing.seconds == 0) return 1;
  const std::unique_ptr<Runnable> runnable = fixture.build(reference_timing.candidate);
  make_way_for(*runnable);
  runnable->time(1);
  // A stall here would make the trial look fast, so a disturbed timing is made once more.
  const LoadMeter load;
  double seconds = screen(*runnable, slice_, HUGE_VAL, 3).call_seconds;
  if (load.is_high() && !is_trial_disturbed)
    seconds = std::min(seconds, screen(*runnable, slice_, HUGE_VAL, 3).call_seconds);
  return reference_timing.seconds / seconds;
}

Outcome LocalRunner::measure(const Problem& problem, const Candidate& candidate,
                             const MeasureOptions& options) {
  Fixture& fixture = open(problem, true);
  Status blame = Status::rejected;
  try {
    const std::unique_ptr<Runnable> runnable = fixture.build(candidate);
    blame = Status::crashed;
    throw_if_wrong(runnable->check());
    Outcome outcome;
    if (options.timed) {
      outcome = time_trial(*runnable, fixture, options);
    } else {
      throw_if_wrong(runnable->check_on_changed_inputs(), "in a later call, after its inputs had changed, ");
    }
    if (options.checks_hard_inputs(problem, candidate)) {
      // A kernel that keeps state can be right at first, and do less once it has been called often.
      if (!options.timed && problem.is_users_code(candidate)) {
        const double end = steady_seconds() + endurance_seconds;
        const int64_t calls = size_slice(*runnable, slice_).calls;
        while (steady_seconds() < end) runnable->time(calls);
        runnable->time_and_check(calls);
      }
      throw_if_wrong(runnable->check_on_hard_inputs(options.range));
    }
    return outcome;
  } catch (const std::exception&) {
    return failure(blame);
  }
}

Outcome LocalRunner::time_trial(Runnable& runnable, Fixture& fixture, const MeasureOptions& options) {
  const double ceiling_seconds = fixture.ceiling_seconds();
  make_way_for(runnable);
  const LoadMeter load;
  Slice size = screen(runnable, slice_, options.hopeless_seconds);
  const bool is_promising = size.call_seconds <= options.hopeless_seconds;
  Outcome outcome{
      .drift = is_promising ? speed_against(options.reference_timing, fixture, load.is_high()) : 1,
      .was_under_load = !device_.has_own_clock() && load.is_high()};
  if (is_promising) {
    const bool was_timed_on_new_inputs = runnable.gains_by_repeated_inputs();
    if (size.call_seconds * far_beyond_ceiling < ceiling_seconds) runnable.distrust();
    runnable.time_and_check(size.calls);
    if (runnable.gains_by_repeated_inputs() != was_timed_on_new_inputs)
      size = screen(runnable, slice_, options.hopeless_seconds);
    throw_if_wrong(runnable.check(), "in a later call, ");
  }
  outcome.seconds = size.call_seconds;
  if (runnable.gains_by_repeated_inputs())
    outcome.detail = "it is much faster when its inputs repeat, so it was timed on new ones in every call";
  if (size.call_seconds * far_beyond_ceiling < ceiling_seconds) {
    outcome.detail = fmt::format(
        "it is {:.1f} times as fast as this machine's ceiling should allow, but was right again on fresh "
        "inputs",
        ceiling_seconds / size.call_seconds);
  }
  return outcome;
}

Race LocalRunner::race(const Problem& problem, std::span<const Candidate> candidates,
                       const RaceOptions& options) {
  if (options.fresh && !open(problem, false).move_tensors()) opened_.clear();
  Fixture& fixture = open(problem, false);
  std::vector<size_t> order(candidates.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, order_);

  try {
    std::vector<std::unique_ptr<Runnable>> runnables(candidates.size());
    std::vector<Slice> sizes(candidates.size());
    for (const size_t i : order) {
      runnables[i] = fixture.build(candidates[i]);
      make_way_for(*runnables[i]);
      const double first_call = runnables[i]->time(1);
      sizes[i] = first_call > 2 * slice_seconds ? Slice{1, first_call} : size_slice(*runnables[i], slice_);
    }

    // Before a slice, one call refills the caches and wakes the threads that the previous candidate let go.
    size_t previous = candidates.size();
    const auto slice = [&](size_t i) {
      make_way_for(*runnables[i]);
      if (std::exchange(previous, i) != i && sizes[i].calls > 1) runnables[i]->time(1);
      return runnables[i]->time(sizes[i].calls);
    };
    const LoadMeter load;
    Race result{.seconds = time_rounds({order, &order_}, slice,
                                       after_rounds(2 * static_cast<size_t>(options.rounds)))};
    for (std::vector<double>& seconds : result.seconds) {
      for (size_t i = 0; i < seconds.size() / 2; ++i)
        seconds[i] = std::sqrt(seconds[2 * i] * seconds[2 * i + 1]);
      seconds.resize(seconds.size() / 2);
    }
    result.outcome.was_under_load = !device_.has_own_clock() && load.is_high();
    return result;
  } catch (const std::exception&) {
    return {.outcome = failure(Status::crashed)};
  }
}

}  // namespace temper::measure

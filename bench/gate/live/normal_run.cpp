#include "bench/gate/live/normal_run.h"

#include <algorithm>
#include <atomic>
#include <future>

#include "measure/budget.h"
#include "measure/sampling/sampler.h"

namespace temper::gate {
namespace {

// Long enough that refilling the caches and waking the threads count for little.
constexpr double long_slice_seconds = 5e-3;

// For a workload whose calls are a small part of the time that passes, as when the cache is emptied for each.
constexpr double longest_run_in_slices_seconds = 10;

// The kernel's time slices last a few milliseconds. A run must span many, and a wait may lose it one.
constexpr double least_shared_seconds = 0.2;
constexpr int64_t most_waits = 10;
constexpr double most_work_on_other_threads = 0.02;

// A side that had more of a CPU than this was not sharing it. One that had less is not the process that it
// said.
constexpr double most_cpu_share = 0.55;
constexpr double least_cpu_share = 0.01;

// Each side's latest time is the mean over its whole run.
Sample sample_of(const measure::Timings& timings) {
  const Both<double> seconds{timings[base_side].back(), timings[new_side].back()};
  return {seconds[new_side] / seconds[base_side], seconds};
}

measure::Interleaving interleaving_of(const WorkerPair& pair) { return {{pair.order()[0], pair.order()[1]}}; }

Sample run_in_slices(WorkerPair& pair) {
  pair.warm_up(pair.order());
  Both<Timing> runs{};
  Both<double> asked{long_slice_seconds, long_slice_seconds};
  const auto time_slice = [&](size_t side) {
    Timing& run = runs[side];
    // The side that is ahead sits the round out, so that both runs span the same stretch of time.
    if (run.seconds > runs[1 - side].seconds || run.seconds >= normal_run_seconds) return run.call_seconds();
    const Timing slice = pair[side].time(asked[side], pair.cpu());
    pair[side].wait_until_idle();
    run = {run.seconds + slice.seconds, run.calls + slice.calls};
    // A worker sizes its slices by its first few calls, which need not be typical.
    asked[side] = std::clamp(asked[side] * std::clamp(long_slice_seconds / slice.seconds, 0.5, 2.0),
                             long_slice_seconds / 1000, long_slice_seconds * 1000);
    return run.call_seconds();
  };
  const double end = measure::steady_seconds() + longest_run_in_slices_seconds;
  return sample_of(
      measure::time_rounds(interleaving_of(pair), time_slice, [&](const measure::Timings& /*so_far*/) {
        return std::min(runs[base_side].seconds, runs[new_side].seconds) >= normal_run_seconds ||
               measure::steady_seconds() > end;
      }));
}

Sample run_one_after_the_other(WorkerPair& pair, const RunPlan& plan) {
  const auto time_run = [&](size_t side) {
    const Timing run = pair[side].time(normal_run_seconds, pair.cpu(), plan.expected_seconds);
    pair[side].wait_until_idle();
    return run.call_seconds();
  };
  return sample_of(measure::time_rounds(interleaving_of(pair), time_run, measure::after_rounds(1)));
}

struct SharedRun {
  Timing timing;
  double cpu_share;
  bool is_fair;
};

SharedRun time_beside_the_other(LiveWorker& worker, int cpu, const RunPlan& plan) {
  const Usage before = worker.usage();
  const double start = measure::steady_seconds();
  const Timing timing =
      worker.time((plan.is_ended_by_wall_time ? 2 : 1) * normal_run_seconds, cpu, 2 * plan.expected_seconds);
  const double elapsed = measure::steady_seconds() - start;
  const Usage after = worker.usage();
  const double share = (after.main_thread_seconds - before.main_thread_seconds) / elapsed;
  return {timing, share,
          computes_alone(before, after) && timing.seconds >= least_shared_seconds &&
              share > least_cpu_share && share < most_cpu_share};
}

std::optional<Sample> run_sharing_a_cpu(WorkerPair& pair, const RunPlan& plan) {
  std::atomic<int> running = 2;
  const auto run = [&](size_t side) {
    try {
      const SharedRun result = time_beside_the_other(pair[side], pair.cpu(), plan);
      // This thread takes the place of the side that ends first, or the other would get the whole CPU.
      for (--running; running > 0;) {
      }
      return result;
    } catch (...) {
      --running;
      throw;
    }
  };
  Both<std::future<SharedRun>> pending;
  for (const size_t side : pair.order()) pending[side] = std::async(std::launch::async, run, side);
  Both<SharedRun> runs{};
  try {
    for (const size_t side : {new_side, base_side}) runs[side] = pending[side].get();
  } catch (const WorkerFailed& error) {
    if (error.failure.cause == Failure::Cause::hang) throw;
    return std::nullopt;  // Two runs at once may have clashed over a file or a port.
  }
  if (!std::ranges::all_of(runs, &SharedRun::is_fair)) return std::nullopt;
  Sample sample =
      sample_of({{runs[base_side].timing.call_seconds()}, {runs[new_side].timing.call_seconds()}});
  for (const size_t side : {base_side, new_side}) sample.seconds[side] *= runs[side].cpu_share;
  return sample;
}

}  // namespace

bool computes_alone(const Usage& before, const Usage& after) {
  const double own = after.main_thread_seconds - before.main_thread_seconds;
  const double others = after.cpu_seconds - before.cpu_seconds - own;
  return others <= most_work_on_other_threads * own && after.waits - before.waits <= most_waits;
}

std::optional<Sample> take_normal_run(WorkerPair& pair, const RunPlan& plan) {
  if (plan.style == RunStyle::sharing_a_cpu) return run_sharing_a_cpu(pair, plan);
  return plan.style == RunStyle::in_slices ? run_in_slices(pair) : run_one_after_the_other(pair, plan);
}

}  // namespace temper::gate

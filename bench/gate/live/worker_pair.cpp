#include "bench/gate/live/worker_pair.h"

#include <sys/mman.h>

#include <algorithm>

#include "measure/budget.h"
#include "measure/sampling/sampler.h"

namespace temper::gate {
namespace {

// Short enough that most runs miss a neighbour's time slice, and long enough to drown the clock.
constexpr double run_seconds = 3e-4;

// A sample ends once its rounds agree this well, or it has had its time.
constexpr double steady_enough = 0.007;
constexpr size_t least_rounds = 3;
constexpr double least_sample_seconds = 20e-3;

// Where the machine's speed flickers, more rounds help as much as more samples do, and need no new workers.
// So a benchmark that stays undecided gets that time once more for every so many samples, up to a limit.
constexpr double samples_an_extension = 8;
constexpr double most_extension = 4;

// A call this long hardly notices cold caches or sleeping threads.
constexpr double long_call_seconds = 20e-3;

// Each slice against the one before it and the one after, so that a drift in the machine's speed cancels.
std::vector<double> neighbour_ratios(const measure::Timings& seconds, size_t first_side) {
  std::vector<double> found = measure::ratios(seconds[new_side], seconds[base_side]);
  const size_t late = first_side == new_side ? 1 : 0;
  for (size_t round = 0; round + 1 < seconds[new_side].size(); ++round)
    found.push_back(seconds[new_side][round + late] / seconds[base_side][round + 1 - late]);
  return found;
}

// Roughly the standard error of their median.
double unsteadiness(const std::vector<double>& ratios) {
  const double middle = measure::median(ratios);
  double distance = 0;
  for (const double ratio : ratios) distance += std::abs(std::log(ratio / middle));
  return 2 * distance / std::pow(ratios.size(), 1.5);
}

}  // namespace

Confinement::Confinement(int64_t first, int count) {
  if (sched_getaffinity(0, sizeof allowed_, &allowed_) != 0)
    fail("can't find this process's CPUs: {}", system_error_text());
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed_)) cpus.push_back(cpu);
  }
  std::ranges::rotate(cpus, cpus.begin() + first % std::ssize(cpus));
  cpus.resize(std::min<size_t>(cpus.size(), count));
  first_cpu_ = cpus.front();
  cpu_set_t chosen{};
  for (const int cpu : cpus) CPU_SET(cpu, &chosen);
  sched_setaffinity(0, sizeof chosen, &chosen);
}

Confinement::~Confinement() { sched_setaffinity(0, sizeof allowed_, &allowed_); }

WorkerPair::WorkerPair(const PairOptions& options, int64_t number)
    : cpus_(number / 2, options.threads),
      first_(number % 2),
      idle_since_(measure::steady_seconds()),
      tensors_(memfd_create("tensors", MFD_CLOEXEC)) {
  for (const size_t side : order())
    workers_[side].emplace(options.programs[side], side, options.timeout_seconds);
}

// Both or neither, since shared pages are small ones. A worker in a container may not reach the file.
void WorkerPair::share_tensors() {
  if ((*this)[base_side].kind() != kind_workloads) return;
  const Message request{"share", fmt::format("/proc/{}/fd/{}", getpid(), tensors_.get())};
  if ((*this)[base_side].ask(request) && !(*this)[new_side].ask(request))
    (*this)[base_side].ask({"share", ""});
}

Timing WorkerPair::time_briefly(size_t side) {
  Timing best = (*this)[side].time(run_seconds, cpu());
  for (int again = 0; again < 2 && best.call_seconds() < 10 * long_call_seconds; ++again)
    best = std::ranges::min(best, (*this)[side].time(run_seconds, cpu()), {}, &Timing::call_seconds);
  return best;
}

void WorkerPair::warm_up(const Both<size_t>& sides) {
  share_tensors();
  for (const size_t side : sides) {
    (*this)[side].time(0, cpu());
    (*this)[side].wait_until_idle();
  }
}

Sample WorkerPair::sample_slices(const Both<double>& call_seconds, int64_t earlier, std::mt19937_64& random) {
  // Left to themselves, one side might fit one call in a run and the other two, of which the second is
  // warmer.
  const auto [shorter, longer] = std::ranges::minmax(call_seconds);
  const double length = shorter > run_seconds / 3 ? 0 : run_seconds;
  const bool is_long = longer > long_call_seconds;
  const int runs = is_long ? 1 : 2;

  // The first run refills the caches and wakes the threads. Noise only ever adds time, so the best run
  // counts.
  const auto time_slice = [&](size_t side) {
    LiveWorker& worker = (*this)[side];
    if (!is_long) worker.time(length / 2, cpu());
    double best = HUGE_VAL;
    for (int run = 0; run < runs; ++run) best = std::min(best, worker.time(length, cpu()).call_seconds());
    worker.wait_until_idle();
    return best;
  };

  // Every slice follows one of the other side's, so that all find the caches alike.
  const Both<size_t> sides =
      random() % 2 == 0 ? Both<size_t>{base_side, new_side} : Both<size_t>{new_side, base_side};
  warm_up(sides);
  // Where a new sample is dear, it pays to make more of this one.
  const double preparation_seconds = measure::steady_seconds() - idle_since_;
  const double extension =
      std::clamp(static_cast<double>(earlier) / samples_an_extension, 1.0, most_extension);
  const double end =
      measure::steady_seconds() + extension * std::max(least_sample_seconds, preparation_seconds);
  const measure::Timings seconds =
      measure::time_rounds({{sides[0], sides[1]}}, time_slice, [&](const measure::Timings& so_far) {
        const std::vector<double> rounds = measure::ratios(so_far[new_side], so_far[base_side]);
        return rounds.size() >= (is_long ? 1 : least_rounds) &&
               (measure::steady_seconds() >= end || unsteadiness(rounds) <= steady_enough);
      });
  idle_since_ = measure::steady_seconds();
  return {measure::median(neighbour_ratios(seconds, sides[0])),
          {measure::median(seconds[base_side]), measure::median(seconds[new_side])}};
}

}  // namespace temper::gate

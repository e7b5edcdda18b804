#include "measure/workers/worker_runner.h"

#include <algorithm>

#include "measure/budget.h"
#include "measure/workers/local_runner.h"
#include "schedules/peers/peers.h"

namespace temper::measure {
namespace {

constexpr double start_timeout_seconds = 30;
constexpr double gpu_timeout_seconds = 15;   // A GPU's BLAS loads hundreds of megabytes on first use.
constexpr double cold_timeout_seconds = 10;  // Weights are packed for every replica.

// The hard inputs are a few dozen cases, or as many more of a small problem as take about a second.
constexpr double hard_inputs_timeout_seconds = 4;
constexpr double most_hard_cases = 50;

// Scalar code on one slow core. Anything slower than this could not win anyway.
double slow_call_seconds(const Problem& problem) {
  return problem.timeout_seconds().value_or(problem.cost().flops / 2e9 + problem.tensor_bytes() / 5e8);
}

// A GPU's peers only call a library.
bool needs_compiling(const Problem& problem, const Candidate& candidate, bool is_gpu) {
  return is_gpu ? !is_peer_name(candidate.impl) : problem.compiles(candidate);
}

}  // namespace

WorkerRunner::WorkerRunner(const Target& target, uint64_t seed, const std::vector<Plugin>& plugins,
                           const ProgressCallback& progress)
    : setup_(setup_for(target, seed, plugins)),
      free_bytes_(open_device(target)->free_bytes()),
      is_gpu_(target.gpu),
      looks_ahead_(is_gpu_),
      timing_lock_(target, progress),
      pool_(target, plugins) {}

void WorkerRunner::wait_for_timing_lock() {
  if (!timing_lock_.take(seconds_left)) throw OutOfTime();
}

// Enough that no worker runs dry while the first in line takes long. A CPU's are built in batches.
size_t WorkerRunner::lookahead() const { return looks_ahead_ ? (is_gpu_ ? 3 : 1) * pool_.threads() : 0; }

void WorkerRunner::announce(const Problem& problem, const Candidate& candidate) {
  if (needs_compiling(problem, candidate, is_gpu_)) pool_.announce(problem, candidate);
}

// The hard inputs are a request of their own, so that a kernel which hangs at once is not given that long.
Outcome WorkerRunner::measure(const Problem& problem, const Candidate& candidate,
                              const MeasureOptions& options) {
  const double start = steady_seconds();
  Outcome outcome = run_trial(problem, candidate, options);
  if (!outcome.ok() || !options.checks_hard_inputs(problem, candidate)) return outcome;
  HardInputState& state = hard_input_states_[problem.recipe()];
  state.slowest_check_seconds = std::max(state.slowest_check_seconds, steady_seconds() - start);
  if (!state.is_settled) settle_range(problem, state, options.patience);
  const Outcome on_hard_inputs =
      state.range ? run_hard_inputs(problem, candidate, options.patience) : Outcome();
  return on_hard_inputs.ok() ? outcome : on_hard_inputs;
}

void WorkerRunner::settle_range(const Problem& problem, HardInputState& state, double patience) {
  const std::optional<Candidate> reference = problem.stand_in_reference();
  if (reference && !run_trial(problem, *reference, check_only).ok()) state.range.reset();
  while (reference && state.range && !run_hard_inputs(problem, *reference, patience).ok())
    state.range = state.range == InputRange::any ? std::optional(InputRange::usual) : std::nullopt;
  state.is_settled = true;
}

Outcome WorkerRunner::run_hard_inputs(const Problem& problem, const Candidate& candidate, double patience) {
  const HardInputState& state = hard_input_states_.at(problem.recipe());
  const Request request{
      .kind = Request::Kind::measure,
      .recipe = problem.recipe(),
      .candidates = {candidate},
      .measure = {.timed = false, .hard_inputs = HardInputCheck::always, .range = *state.range}};
  const double least_seconds = is_gpu_ ? gpu_timeout_seconds : hard_inputs_timeout_seconds;
  return run(worker_, problem, request,
             patience * (least_seconds + most_hard_cases * state.slowest_check_seconds))
      .outcome;
}

Outcome WorkerRunner::run_trial(const Problem& problem, const Candidate& candidate,
                                const MeasureOptions& options) {
  if (options.timed) wait_for_timing_lock();
  double least_seconds = setup_.cache == Cache::cold ? cold_timeout_seconds : 1;
  if (is_gpu_) least_seconds = gpu_timeout_seconds;
  if (needs_compiling(problem, candidate, is_gpu_)) {
    const Built built = pool_.build(problem, candidate, seconds_left);
    if (!built.outcome.ok()) return built.outcome;
    const auto spilling = std::ranges::find_if(built.kernels, &gpu::Resources::spills);
    if (options.prunes && spilling != built.kernels.end()) {
      return {.status = Status::pruned,
              .detail = fmt::format("each thread needs {} bytes of stack", spilling->stack_bytes)};
    }
  }
  Request request{.kind = Request::Kind::measure,
                  .recipe = problem.recipe(),
                  .candidates = {candidate},
                  .measure = options};
  request.measure.hard_inputs = HardInputCheck::never;
  // A GPU is steady, and a cold timing is slow to set up.
  if (is_gpu_ || setup_.cache == Cache::cold) request.measure.reference_timing = {};
  // Once some candidate has a time, a far slower one is not waited for. Checking still takes its own time.
  const double enough_seconds = 60 * options.hopeless_seconds + problem.tensor_bytes() / 1e8;
  const auto limit_for = [&](double work_seconds) {
    return options.patience * (least_seconds + work_seconds * (setup_.emulates ? emulator_slowness : 1));
  };
  const double limit = problem.timeout_seconds().value_or(limit_for(10 * slow_call_seconds(problem)));
  return run(worker_, problem, request, std::min(limit, limit_for(enough_seconds))).outcome;
}

Race WorkerRunner::race(const Problem& problem, std::span<const Candidate> candidates,
                        const RaceOptions& options) {
  wait_for_timing_lock();
  const Request request{.kind = Request::Kind::race,
                        .recipe = problem.recipe(),
                        .candidates = {candidates.begin(), candidates.end()},
                        .race = {.rounds = options.rounds, .fresh = options.fresh && is_gpu_}};
  const auto count = static_cast<double>(candidates.size());
  const double slices = count * (2 * options.rounds + 3);
  const double cold_seconds = setup_.cache == Cache::cold ? count * cold_timeout_seconds + slices / 10 : 0;
  const double spin_seconds = !is_gpu_ && setup_.threads > 1 ? longest_spin_seconds : 0;
  std::unique_ptr<WorkerProcess> fresh;
  return run(options.fresh && !is_gpu_ ? fresh : worker_, problem, request,
             (is_gpu_ ? gpu_timeout_seconds : 3) + cold_seconds +
                 slices * (30 * slice_seconds + spin_seconds + 2 * slow_call_seconds(problem)));
}

Race WorkerRunner::run(std::unique_ptr<WorkerProcess>& worker, const Problem& problem, const Request& request,
                       double timeout_seconds) {
  check_room(problem);
  for (int attempt = 1;; ++attempt) {
    if (seconds_left() <= 0) throw OutOfTime();
    // While it is held here, an exception takes the worker with it.
    std::unique_ptr<WorkerProcess> held = std::move(worker);
    Reply reply;
    if (!held) {
      held = std::make_unique<WorkerProcess>();
      ++setup_.order_seed;
      reply = held->ask(encode(setup_), start_timeout_seconds, seconds_left);
    }
    if (reply.outcome.ok()) {
      const bool checks = request.kind == Request::Kind::measure;
      const Request open{.kind = checks ? Request::Kind::open_with_checks : Request::Kind::open,
                         .recipe = request.recipe};
      reply = held->ask(
          encode(open),
          start_timeout_seconds + problem.timeout_seconds().value_or(100 * slow_call_seconds(problem)),
          seconds_left);
    }
    const bool opened = reply.outcome.ok();
    if (opened) reply = held->ask(encode(request), timeout_seconds, seconds_left);

    // The memory may have gone to other problems that a worker was keeping, or the signal come from a person.
    if (attempt == 1 && (reply.set_up_failed || reply.outcome.detail == killed_from_outside)) {
      worker_.reset();
      continue;
    }
    if (!opened || reply.set_up_failed) throw SetUpFailed("could not be set up: " + reply.outcome.detail);
    if (reply.outcome.ok() || reply.outcome.status == Status::rejected) worker = std::move(held);
    return {reply.outcome, std::move(reply.seconds)};
  }
}

}  // namespace temper::measure

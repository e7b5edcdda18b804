// The interface through which candidates are checked and timed. WorkerRunner does that in a worker process,
// LocalRunner in this one, and tests put a made-up machine in their place.
#pragma once

#include <cmath>

#include "core/error.h"
#include "measure/problem.h"
#include "measure/sampling/sampler.h"
#include "measure/trial.h"

namespace temper::measure {

// A slice is a run of calls about this long, or one call. On a shared machine, much longer slices let the
// noise differ between neighbours, and much shorter ones measure the clock.
constexpr double slice_seconds = 1e-3;

// About how many times as long a kernel takes in the emulator as scalar code does.
constexpr double emulator_slowness = 300;

// A candidate that has passed, with the time that it had then. A shared machine's speed drifts by more than
// good candidates differ, so it is timed again beside each trial, and trials are ranked by their time
// against it.
struct ReferenceTiming {
  Candidate candidate;
  double seconds = 0;  // 0 if there is none.
};

// Whether a candidate is checked on the hard inputs too.
enum class HardInputCheck : uint8_t { never, for_users_code, always };

struct MeasureOptions {
  bool timed = true;
  double hopeless_seconds = HUGE_VAL;  // A candidate slower than this gets only one slice.
  double patience = 1;                 // Multiplies the timeout.
  bool prunes = false;                 // A GPU candidate that spills registers is not run.
  ReferenceTiming reference_timing;
  HardInputCheck hard_inputs = HardInputCheck::never;
  InputRange range = InputRange::any;

  bool checks_hard_inputs(const Problem& problem, const Candidate& candidate) const {
    return hard_inputs == HardInputCheck::always ||
           (hard_inputs == HardInputCheck::for_users_code && problem.is_users_code(candidate));
  }
};

inline const MeasureOptions check_only{
    .timed = false, .patience = 3, .hard_inputs = HardInputCheck::for_users_code};
inline const MeasureOptions check_fully{.timed = false, .patience = 3, .hard_inputs = HardInputCheck::always};

struct RaceOptions {
  // Each is the mean of two of the sampler's rounds, in a random order and then in reverse.
  int rounds = 1;
  // With a new process, inputs and packed weights: where pages happen to lie can favour one side for as long
  // as they stay there. On a GPU a process is slow to start, so only the tensors move.
  bool fresh = false;
};

struct Race {
  Outcome outcome;  // If it is not ok, one of the candidates failed.
  Timings seconds;  // The candidates are its sides.
};

// The deadline cut a request short, which says nothing about the candidate.
class OutOfTime : public std::exception {};

// The problem itself could not be set up, so no candidate can run.
class SetUpFailed : public RunError {
 public:
  using RunError::RunError;
};

class Runner {
 public:
  virtual ~Runner() = default;

  // Builds, checks and times one candidate.
  virtual Outcome measure(const Problem& problem, const Candidate& candidate,
                          const MeasureOptions& options) = 0;

  // Times candidates that have passed `measure`, in interleaved rounds.
  virtual Race race(const Problem& problem, std::span<const Candidate> candidates,
                    const RaceOptions& options) = 0;

  // How many candidates it would like to hear of before it is asked to measure them, so as to compile them
  // meanwhile.
  virtual size_t lookahead() const { return 0; }
  virtual void announce(const Problem& /*problem*/, const Candidate& /*candidate*/) {}

  // Waits while another run times on the device. Timed requests do so themselves; this keeps the wait out of
  // a trial's own time.
  virtual void wait_for_timing_lock() {}

  // The device's memory, before any problem was set up.
  virtual double free_bytes() const = 0;

  // Throws SetUpFailed if the device could never hold the problem.
  void check_room(const Problem& problem) const {
    if (problem.memory_bytes() <= free_bytes()) return;
    throw SetUpFailed(fmt::format("does not fit in memory: checking it needs about {}, and {} is free",
                                  format_bytes(problem.memory_bytes()), format_bytes(free_bytes())));
  }

  // A runner that can stop a request asks this often, and throws OutOfTime once it is not positive.
  std::function<double()> seconds_left = no_deadline;
  static double no_deadline() { return HUGE_VAL; }
};

}  // namespace temper::measure

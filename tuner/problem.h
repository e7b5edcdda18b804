// All that the tuner knows of what it tunes: some knob spaces, and how to build, check and time a point of
// them.
#pragma once

#include "core/device.h"
#include "core/gpu/compiler.h"
#include "schedules/dispatch/ranking.h"
#include "schedules/ops/workload.h"

namespace temper {

// One implementation that competes.
struct Variant {
  std::string name;
  int version = 1;
  int plevel = 10;
  bool is_extern = false;
  Space space;
  Knobs default_knobs;

  Candidate default_candidate() const { return {name, default_knobs}; }
};

// A candidate that has been built.
class Runnable {
 public:
  virtual ~Runnable() = default;

  // Runs it, and says what it got wrong, if anything.
  virtual std::optional<std::string> check() = 0;

  // Seconds for each of that many calls in a row.
  virtual double time(int64_t calls) = 0;

  // The library whose threads it runs on, unless they are oneTBB's.
  virtual std::string_view thread_pool() const { return {}; }
};

// A problem's inputs on a device. It outlives the runnables that it builds.
class Fixture {
 public:
  virtual ~Fixture() = default;

  // Works out the right answers. This comes before any check, and is left out where only timing is wanted.
  virtual void prepare_checks() = 0;

  // Throws if the candidate can't be built.
  virtual std::unique_ptr<Runnable> build(const Candidate& candidate) = 0;

  // Puts what is timed at new addresses, if that can be done without setting the problem up again.
  virtual bool move_tensors() { return false; }
};

// For planning, until there are measurements.
struct Guess {
  double call_seconds;
  double trial_seconds;  // Making two sets of inputs, and checking and timing one candidate on them.
  double fresh_seconds;  // Getting ready for a fresh race.
};

// These are a fast core's.
inline Guess guess_for(const Cost& cost) {
  const auto [flops, bytes] = cost;
  return {1e-7 + flops / 1e11 + bytes / 3e10, 0.01 + bytes / 3e9 + flops / 5e10, 0.01 + bytes / 1.5e9};
}

class Problem {
 public:
  virtual ~Problem() = default;

  // What its trials are filed under.
  virtual std::string key() const = 0;

  // What a worker makes the same problem from.
  virtual std::string recipe() const = 0;

  // Of one call. Timeouts, and the first guess at where the budget pays, are worked out from it.
  virtual Cost cost() const = 0;

  virtual Guess guess() const { return guess_for(cost()); }

  // What a fixture needs, with its checks.
  virtual double memory_bytes() const = 0;

  // By falling plevel.
  virtual std::vector<Variant> variants() const = 0;

  // For a trial, where the cost says too little of how long a call takes.
  virtual std::optional<double> timeout_seconds() const { return std::nullopt; }

  // Whether building it runs a compiler even on a CPU.
  virtual bool compiles(const Candidate& /*candidate*/) const { return false; }

  // Compiles a candidate's kernels into the cache, with no device. Throws if it can't.
  virtual std::vector<gpu::Resources> compile(const Candidate& /*candidate*/) const { return {}; }

  virtual std::unique_ptr<Fixture> set_up(Device& device, uint64_t seed) const = 0;
};

}  // namespace temper

// The interface to whatever is measured or tuned, such as an op's workload or a user's kernel. A Problem has
// knob spaces and sets up a Fixture, which holds its inputs and builds each candidate into a Runnable.
#pragma once

#include "core/error.h"
#include "device/device.h"
#include "device/gpu/compiler.h"
#include "schedules/dispatch/table/ranking.h"
#include "schedules/ops/workload.h"

namespace temper::measure {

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

// A call that was being timed gave a wrong result.
class WrongResult : public RunError {
 public:
  using RunError::RunError;
};

// How far hard inputs may go.
enum class InputRange : uint8_t { usual, any };

// A candidate that has been built.
class Runnable {
 public:
  virtual ~Runnable() = default;

  // Runs it, and says what it got wrong, if anything.
  virtual std::optional<std::string> check() = 0;

  // The same, once its inputs have other contents at the same addresses.
  virtual std::optional<std::string> check_on_changed_inputs() { return check(); }

  // The same, on the hard inputs. That takes as long as several trials.
  virtual std::optional<std::string> check_on_hard_inputs(InputRange /*range*/) { return std::nullopt; }

  // Seconds for each of that many calls in a row. For a user's code it is now and then `time_and_check`.
  virtual double time(int64_t calls) = 0;

  // Changes the inputs' contents, times the calls, and checks what they gave. Throws WrongResult.
  virtual double time_and_check(int64_t calls) { return time(calls); }

  // From now on it is timed as a user's code is.
  virtual void distrust() {}

  // Whether it has been found to skip work when its inputs repeat, and so is timed on new ones in every call.
  virtual bool gains_by_repeated_inputs() const { return false; }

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

  // The least time that the machine's ceilings allow a call, or 0 if that isn't known.
  virtual double ceiling_seconds() const { return 0; }
};

// For planning, until there are measurements.
struct Guess {
  double call_seconds;
  double trial_seconds;  // Making two sets of inputs, and checking and timing one candidate on them.
  double fresh_seconds;  // Getting ready for a fresh race.
  double hard_inputs_seconds = 0;  // Checking a winner on the hard inputs.
};

// These are a fast core's.
inline Guess guess_for(const Cost& cost, double tensor_bytes) {
  return {1e-7 + cost.flops / 1e11 + cost.bytes / 3e10, 0.01 + tensor_bytes / 3e9 + cost.flops / 5e10,
          0.01 + tensor_bytes / 1.5e9};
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

  // Of all its tensors, which a check makes and compares. A call may touch far fewer, as a gather does.
  virtual double tensor_bytes() const { return cost().bytes; }

  virtual Guess guess() const { return guess_for(cost(), tensor_bytes()); }

  // What a fixture needs, with its checks.
  virtual double memory_bytes() const = 0;

  // By falling plevel.
  virtual std::vector<Variant> variants() const = 0;

  // For a trial, where the cost says too little of how long a call takes.
  virtual std::optional<double> timeout_seconds() const { return std::nullopt; }

  // Whether it is a plugin's or a kernel file's, and so has been through none of temper's own tests.
  virtual bool is_users_code(const Candidate& /*candidate*/) const { return false; }

  // The candidate whose results on hard inputs are taken for right, if there is no reference to give them.
  // Inputs that it can't take itself are held against no other.
  virtual std::optional<Candidate> stand_in_reference() const { return std::nullopt; }

  // Whether building it runs a compiler even on a CPU.
  virtual bool compiles(const Candidate& /*candidate*/) const { return false; }

  // Compiles a candidate's kernels into the cache, with no device. Throws if it can't.
  virtual std::vector<gpu::Resources> compile(const Candidate& /*candidate*/) const { return {}; }

  virtual std::unique_ptr<Fixture> set_up(Device& device, uint64_t seed) const = 0;
};

}  // namespace temper::measure

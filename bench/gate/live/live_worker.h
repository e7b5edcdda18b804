// One side's program, running as a worker that the gate sends requests to. This is the gate's end of the
// protocol in bench/gate/worker/serve.h.
#pragma once

#include "bench/gate/findings.h"
#include "bench/gate/live/process_facts.h"
#include "bench/gate/worker/serve.h"
#include "core/error.h"
#include "measure/workers/child_process.h"

namespace temper::gate {

// One side of a paired check.
struct Program {
  Path path;
  std::string name;  // What the user called it.
  Names flags;       // For a temper binary.
};

// The worker reported an error, crashed or hung. It is of no further use.
class WorkerFailed : public RunError {
 public:
  WorkerFailed(size_t which, const Failure& why) : RunError(why.text), side(which), failure(why) {}
  size_t side;
  Failure failure;
};

struct Timing {
  double seconds = 0;  // Of all the calls.
  int64_t calls = 0;

  double call_seconds() const { return seconds / static_cast<double>(calls); }
};

class LiveWorker {
 public:
  // Rejects a program that is no worker, or that refuses its flags.
  LiveWorker(const Program& program, size_t side, double timeout_seconds);

  const std::string& kind() const { return kind_; }

  // The fields after `ok`, or nothing if the worker lacks or skips the benchmark. Throws OutOfTime once
  // `seconds_left` is not positive.
  std::optional<Names> ask(const Message& request, double extra_timeout_seconds = 0);

  const std::string& skip_reason() const { return skip_reason_; }  // Of the latest `absent`.

  // Lets it exit, and says what went wrong if anything did.
  std::optional<std::string> finish();

  MappedFiles mapped_files() const { return files_mapped_by(pid_); }
  Usage usage() const { return usage_of(pid_); }

  // A run about that long which starts on that CPU. A run of 0 is one call.
  Timing time(double run_seconds, int cpu, double extra_timeout_seconds = 0);

  // Returns once it takes no CPU from the other side.
  void wait_until_idle();

  std::function<double()> seconds_left;

 private:
  measure::Response exchange(const Message& request, double timeout_seconds);
  void greet(const Program& program);

  // With the end of what it has printed since the request.
  std::string explained(const std::string& failure) const;

  size_t side_;
  double timeout_seconds_;
  Descriptor output_;
  measure::ChildProcess process_;
  std::string kind_;
  std::string skip_reason_;
  int64_t pid_ = 0;
  bool is_stopped_ = false;
};

}  // namespace temper::gate

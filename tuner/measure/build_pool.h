// Compiles GPU candidates into the kernel cache, in as many workers as the target has threads. A compiler
// that crashes or hangs then costs one candidate. The workers open no device, and a CPU target has no pool,
// so none of this runs beside a timing on the host's clock.
#pragma once

#include <condition_variable>
#include <list>
#include <thread>

#include "tuner/measure/worker_process.h"

namespace temper {

struct Built {
  Outcome outcome;
  std::vector<gpu::Resources> kernels;
};

class BuildPool {
 public:
  // Rejects if the target's compiler is not installed.
  explicit BuildPool(const Target& target, const std::vector<Plugin>& plugins = {});

  // It will be compiled when a worker has nothing more urgent.
  void announce(const Problem& problem, const Candidate& candidate);

  // Puts it first, and waits for it. Throws OutOfTime.
  Built build(const Problem& problem, const Candidate& candidate,
              const std::function<double()>& seconds_left = Runner::no_deadline);

 private:
  using Key = std::pair<std::string, std::string>;  // The recipe, and the candidate's text.

  void serve(const std::stop_token& stop);

  WorkerSetup setup_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::list<Request> waiting_;
  std::map<Key, std::optional<Built>> builds_;  // Until each is asked for.
  int idle_ = 0;
  std::vector<std::jthread> threads_;  // Each has a worker.
};

}  // namespace temper

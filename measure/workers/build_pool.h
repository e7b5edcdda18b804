// Compiles candidates into the cache, in several workers, which open no device. A compiler that crashes or
// hangs then costs one candidate. For a CPU they work only within `build`, and so never beside a timing.
#pragma once

#include <condition_variable>
#include <list>
#include <thread>

#include "measure/workers/worker_process.h"

namespace temper::measure {

struct Built {
  Outcome outcome;
  std::vector<gpu::Resources> kernels;
};

class BuildPool {
 public:
  // Rejects if the target's compiler is not installed.
  explicit BuildPool(const Target& target, const std::vector<Plugin>& plugins = {});

  int threads() const { return most_threads_; }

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
  bool shares_the_clock_;
  int most_threads_;
  int64_t to_start_;  // How many more builds may begin.
  int idle_ = 0;
  std::vector<std::jthread> threads_;  // Each has a worker.
};

}  // namespace temper::measure

// Two workers, base and new, that run alternately on the same CPUs, and the sample of short slices that they
// give.
//
// Whatever else the machine does then falls on both alike. What is left is each process's own luck, such as
// where its pages lie, which lasts as long as it does. So a pair gives only one sample of each benchmark.
#pragma once

#include <random>

#include "bench/gate/live/decision.h"
#include "bench/gate/live/live_worker.h"

namespace temper::gate {

struct PairOptions {
  Both<Program> programs;
  int threads = 1;  // How many CPUs the workers may use.
  double timeout_seconds = 60;
};

// Keeps this thread, and the processes that it starts, to some of its CPUs.
class Confinement {
 public:
  // They start at the CPU of that rank, and wrap round.
  Confinement(int64_t first, int count);
  Confinement(const Confinement&) = delete;
  Confinement& operator=(const Confinement&) = delete;
  ~Confinement();

  int first_cpu() const { return first_cpu_; }

 private:
  cpu_set_t allowed_{};
  int first_cpu_ = 0;
};

class WorkerPair {
 public:
  // Pairs with consecutive numbers alternate in which side goes first, and move on to other CPUs.
  WorkerPair(const PairOptions& options, int64_t number);

  LiveWorker& operator[](size_t side) { return *workers_.at(side); }
  Both<size_t> order() const { return {first_, 1 - first_}; }
  int cpu() const { return cpus_.first_cpu(); }

  // The best of a few short runs of the benchmark that the side has open.
  Timing time_briefly(size_t side);

  // Makes each side's first call, which may set things up, in that order.
  void warm_up(const Both<size_t>& sides);

  // From short slices of the benchmark that both have open, whose calls take about that long, and which has
  // had `earlier` samples.
  Sample sample_slices(const Both<double>& call_seconds, int64_t earlier, std::mt19937_64& random);

 private:
  void share_tensors();

  Confinement cpus_;
  size_t first_;
  double idle_since_;   // Its start, or the end of its last sample.
  Descriptor tensors_;  // The memory that temper's own workers time their workloads in.
  Both<std::optional<LiveWorker>> workers_;
};

}  // namespace temper::gate

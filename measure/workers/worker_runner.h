// The Runner that commands use. It runs candidates in a worker process, so that a crash, a hang or a stray
// write costs only that trial, and it works out how long each request may take.
#pragma once

#include "measure/workers/build_pool.h"
#include "measure/workers/timing_lock.h"

namespace temper::measure {

class WorkerRunner final : public Runner {
 public:
  // Rejects a target that can't run here. The plugins are those that its problems need. `progress` gets the
  // notes of its TimingLock.
  WorkerRunner(const Target& target, uint64_t seed, const std::vector<Plugin>& plugins = {},
               const ProgressCallback& progress = {});

  Outcome measure(const Problem& problem, const Candidate& candidate, const MeasureOptions& options) override;
  Race race(const Problem& problem, std::span<const Candidate> candidates,
            const RaceOptions& options) override;
  void wait_for_timing_lock() override;
  double free_bytes() const override { return free_bytes_; }
  void compile_ahead() { looks_ahead_ = true; }  // For a GPU it does so unasked.
  size_t lookahead() const override;
  void announce(const Problem& problem, const Candidate& candidate) override;

 private:
  // What is known of checking one problem on the hard inputs.
  struct HardInputState {
    double slowest_check_seconds = 0;
    bool is_settled = false;
    std::optional<InputRange> range = InputRange::any;  // Nothing if its stand-in reference takes none.
  };

  Outcome run_trial(const Problem& problem, const Candidate& candidate, const MeasureOptions& options);
  Outcome run_hard_inputs(const Problem& problem, const Candidate& candidate, double patience);
  void settle_range(const Problem& problem, HardInputState& state, double patience);

  // Starts the worker if there is none, and drops it after any failure, since its memory can't be trusted.
  Race run(std::unique_ptr<WorkerProcess>& worker, const Problem& problem, const Request& request,
           double timeout_seconds);

  WorkerSetup setup_;
  double free_bytes_;
  bool is_gpu_;
  bool looks_ahead_;
  TimingLock timing_lock_;
  BuildPool pool_;
  std::unique_ptr<WorkerProcess> worker_;
  std::map<std::string, HardInputState> hard_input_states_;  // By recipe.
};

}  // namespace temper::measure

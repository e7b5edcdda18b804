// The Runner that builds, checks and times candidates in this process, with no protection from them. It is
// what runs inside a worker.
#pragma once

#include <list>
#include <random>

#include "measure/runner.h"

namespace temper::measure {

// The most that a timing waits for another library's threads to stop spinning. On a busy machine it takes it
// all.
constexpr double longest_spin_seconds = 0.25;

class LocalRunner final : public Runner {
 public:
  // `seed` decides the inputs, and `order_seed` the order of a race.
  LocalRunner(Device& device, uint64_t seed, uint64_t order_seed);

  // Sets the problem up, unless it is still there from an earlier request.
  Fixture& open(const Problem& problem, bool with_checks);

  Outcome measure(const Problem& problem, const Candidate& candidate, const MeasureOptions& options) override;
  Race race(const Problem& problem, std::span<const Candidate> candidates,
            const RaceOptions& options) override;
  double free_bytes() const override { return free_bytes_; }

 private:
  struct Opened {
    std::string recipe;
    double bytes;
    std::unique_ptr<Fixture> fixture;
  };

  Outcome time_trial(Runnable& runnable, Fixture& fixture, const MeasureOptions& options);
  void make_way_for(Runnable& runnable);
  double speed_against(const ReferenceTiming& reference_timing, Fixture& fixture, bool is_trial_disturbed);

  std::string_view thread_pool_;  // That ran last.
  Device& device_;
  uint64_t seed_;
  std::mt19937_64 order_;
  double free_bytes_;
  double slice_;
  std::list<Opened> opened_;  // The most recently used first.
};

}  // namespace temper::measure

// A workload of temper's own ops as a problem for the tuner: its variants are the implementations that apply
// to it.
#pragma once

#include "measure/problem.h"
#include "schedules/dispatch/alternatives.h"

namespace temper::tuner {

// The registry, target and filter must outlive it.
class OpProblem final : public measure::Problem {
 public:
  OpProblem(const Registry& registry, Workload workload, const Target& target, const Filter& filter);

  std::string key() const override { return workload_.key(); }
  std::string recipe() const override { return workload_.text(); }
  Cost cost() const override { return workload_.cost(); }
  double tensor_bytes() const override { return workload_.tensor_bytes(); }
  measure::Guess guess() const override;
  double memory_bytes() const override;
  std::vector<measure::Variant> variants() const override;
  bool is_users_code(const Candidate& candidate) const override;
  bool compiles(const Candidate& candidate) const override;
  std::vector<gpu::Resources> compile(const Candidate& candidate) const override;
  std::unique_ptr<measure::Fixture> set_up(Device& device, uint64_t seed) const override;

 private:
  double replica_count() const;

  const Registry& registry_;
  Workload workload_;
  const Target& target_;
  const Filter& filter_;
};

}  // namespace temper::tuner

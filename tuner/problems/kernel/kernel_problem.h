// A user's kernel file as a problem for the tuner. file/ reads its T1 description, expression/ evaluates the
// Python in that, program.h compiles one point of its parameters, and check/ checks and times the result.
#pragma once

#include "measure/problem.h"
#include "tuner/problems/kernel/file/kernel_file.h"

namespace temper::tuner::t1 {

// A kernel file with arguments of its own, as a problem. The target must outlive it.
class KernelProblem final : public measure::Problem {
 public:
  // Rejects a file whose sizes or conditions make no sense, and knobs that it does not have.
  KernelProblem(std::shared_ptr<const KernelFile> file, const Target& target,
                const std::vector<Setting>& fixed_knobs);

  // Null if the recipe is not a kernel's. Rejects one whose files have changed since.
  static std::unique_ptr<measure::Problem> from_recipe(const std::string& recipe, const Target& target);

  std::string key() const override;
  std::string recipe() const override;
  Cost cost() const override { return {.bytes = bytes_}; }
  measure::Guess guess() const override;
  double memory_bytes() const override { return 9 * bytes_; }
  std::optional<double> timeout_seconds() const override;
  std::vector<measure::Variant> variants() const override { return {variant_}; }
  bool is_users_code(const Candidate& /*candidate*/) const override { return true; }
  std::optional<Candidate> stand_in_reference() const override {
    return Candidate{file_->name, default_point_};
  }
  bool compiles(const Candidate& /*candidate*/) const override { return true; }
  std::vector<gpu::Resources> compile(const Candidate& candidate) const override;
  std::unique_ptr<measure::Fixture> set_up(Device& device, uint64_t seed) const override;

  // What results are compared with, for people.
  std::string standard() const;

 private:
  std::shared_ptr<const KernelFile> file_;
  const Target& target_;
  Knobs default_point_;  // The file's, whatever knobs are fixed.
  measure::Variant variant_;
  double bytes_ = 0;
};

}  // namespace temper::tuner::t1

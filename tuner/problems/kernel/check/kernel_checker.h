// Decides whether a kernel's results are right. On the file's own contents they are compared with its
// references, or else with the default configuration's results. On hard inputs only the latter exist.
#pragma once

#include <map>

#include "tuner/problems/kernel/check/device_arguments.h"

namespace temper::tuner::t1 {

// The numbers of an argument's variations.
constexpr uint64_t files_contents = 0;
constexpr uint64_t decoy_contents = 1;

class KernelChecker {
 public:
  // The file and the arguments must outlive it.
  KernelChecker(const KernelFile& file, Knobs default_point, DeviceArguments& arguments)
      : file_(file), default_point_(std::move(default_point)), arguments_(arguments), all_(arguments.all()) {}

  // Works out the expected results, once.
  void prepare_checks();

  // Gives the arguments that variation of their contents.
  void load_contents(uint64_t number, bool even_if_there = false);

  // On the file's contents.
  std::optional<std::string> check(const Program& program);

  // In what the latest call left.
  std::optional<std::string> find_mistake() const;

  std::optional<std::string> check_on_hard_inputs(const Program& program, measure::InputRange range);

 private:
  // What a call left in each argument that is checked, in the order of those with memory.
  using Results = std::vector<std::vector<std::byte>>;

  void run_default();

  // With static variables of its own, so that what it keeps is not the candidate's of the same point.
  const Program& default_program();

  Results results_of(const Program& program) const;

  std::optional<std::string> find_gross_mistake(const Results& got, const Results& right,
                                                std::span<const Results> nearby) const;

  std::optional<std::string> check_on(HardContents hard, const Program& program);

  void rewrite_arguments(const auto&... which) {
    loaded_.reset();
    for (const DeviceArgument& each : all_) {
      if (each.variations)
        each.original->rewrite([&](std::byte* to) { each.variations->write(to, which...); });
    }
  }

  const KernelFile& file_;
  Knobs default_point_;
  DeviceArguments& arguments_;
  std::vector<DeviceArgument>& all_;
  std::optional<Program> default_program_;
  bool is_prepared_ = false;
  std::optional<uint64_t> loaded_ = files_contents;
  std::map<HardContents, Results> hard_results_;  // The default configuration's.
};

}  // namespace temper::tuner::t1

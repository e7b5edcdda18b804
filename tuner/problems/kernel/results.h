// The text of the two files that tuning a kernel file writes.
#pragma once

#include "measure/trial.h"
#include "tuner/problems/kernel/file/kernel_file.h"

namespace temper::tuner::t1 {

// T4, with a result for each trial.
std::string results_text(const KernelFile& file, std::span<const measure::Trial> trials,
                         const std::optional<Ranking>& ranking, const std::string& device);

// A header that defines the winner's parameters.
std::string header_text(const KernelFile& file, const Knobs& winner, const std::string& device);

}  // namespace temper::tuner::t1

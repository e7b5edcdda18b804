// How the runner builds, checks and times the candidates of a kernel file.
#pragma once

#include "measure/problem.h"
#include "tuner/problems/kernel/file/kernel_file.h"

namespace temper::tuner::t1 {

// A kernel file's arguments on a device. Without references, the results of `default_point` are the right
// ones.
std::unique_ptr<measure::Fixture> make_fixture(std::shared_ptr<const KernelFile> file, Knobs default_point,
                                               const Target& target, Device& device, uint64_t seed);

}  // namespace temper::tuner::t1

// Turns a kernel file's parameters into a space of knobs, and one point of that space into defines and a
// launch geometry.
#pragma once

#include "device/gpu/source.h"
#include "schedules/dispatch/space.h"
#include "tuner/problems/kernel/file/kernel_file.h"

namespace temper::tuner::t1 {

// Any sizes that the file's expressions name beside its own. Only a file that implements an op has them.
using Dimensions = Bindings;

Bindings bindings_of(const KernelFile& file, const Dimensions& dimensions, const Knobs& point);

// Rejects a geometry that no GPU takes.
gpu::Launch launch_of(const KernelFile& file, Bindings& bindings);

// The file must outlive it.
Space space_of(const KernelFile& file, const Dimensions& dimensions);

// Each parameter's Default or first value. If that breaks a rule, it is the first point that does not.
// Rejects, and names the rule, if it finds none.
Knobs default_point(const KernelFile& file, const Dimensions& dimensions);

inline bool is_unroll_factor(const std::string& name) {
  return name.find("loop_unroll_factor") != std::string::npos;
}

// The lines that give the parameters their values.
std::string defines_of(const KernelFile& file, const Knobs& point);

}  // namespace temper::tuner::t1

// Where a CPU schedule gets its microkernels: from temper, at some width, or from Eigen.
//
// A schedule is written once, as a function of a provider, and so gives one implementation for each provider.
#pragma once

#include "kernels/cpu/microkernels.h"
#include "schedules/dispatch/strategy.h"

namespace temper::inline schedules {

struct KernelProvider {
  std::string name;  // Of the implementation.
  bool is_extern = false;
  const cpu::Microkernels& (*microkernels)(const Target&) = nullptr;
  std::function<std::string()> library;
  cpu::Extension extension = cpu::Extension::none;  // That its microkernels may use.
};

KernelProvider generic_provider();
KernelProvider x86_provider(const std::string& suffix);  // "packed" gives x86.packed.
KernelProvider with_extension(KernelProvider provider, cpu::Extension extension);
KernelProvider eigen_provider();
KernelProvider plain_eigen_provider();  // Only for a peer.

// Holds on an x86 target that has it.
Condition has_extension(cpu::Extension extension);

// The widest of temper's own that the target allows.
const cpu::Microkernels& own_microkernels(const Target& target);

}  // namespace temper::inline schedules

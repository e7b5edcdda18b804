#include "schedules/cpu/kernel_provider.h"

#include "core/invariant.h"
#include "kernels/extern/eigen/microkernels.h"

namespace temper::inline schedules {
namespace {

#if TEMPER_X86
bool is_avx512(const Target& target) { return target.options.word("isa") == "avx512"; }
#endif

template <bool Plain>
const cpu::Microkernels& eigen_microkernels([[maybe_unused]] const Target& target) {
#if TEMPER_X86
  if (is_avx512(target))
    return Plain ? cpu::eigen_avx512::plain_microkernels : cpu::eigen_avx512::microkernels;
  return Plain ? cpu::eigen_avx2::plain_microkernels : cpu::eigen_avx2::microkernels;
#else
  broken_invariant("only x86 targets use Eigen");
#endif
}

std::string eigen_version() { return "Eigen " TEMPER_EIGEN_VERSION; }

}  // namespace

KernelProvider generic_provider() {
  return {.name = "generic", .microkernels = [](const Target&) -> const cpu::Microkernels& {
            return cpu::portable::microkernels;
          }};
}

KernelProvider x86_provider(const std::string& suffix) {
  return {.name = "x86." + suffix, .microkernels = own_microkernels};
}

KernelProvider with_extension(KernelProvider provider, cpu::Extension extension) {
  provider.extension = extension;
  return provider;
}

Condition has_extension(cpu::Extension extension) {
  return [option = std::string(extension == cpu::Extension::vnni ? "vnni" : "bf16")](
             const Workload&, const Target& target) -> Obstacle {
    if (target.options.flag(option)) return std::nullopt;
    return "needs a target with -" + option;
  };
}

KernelProvider eigen_provider() { return {"eigen", true, eigen_microkernels<false>, eigen_version}; }

KernelProvider plain_eigen_provider() { return {"eigen", true, eigen_microkernels<true>, eigen_version}; }

const cpu::Microkernels& own_microkernels([[maybe_unused]] const Target& target) {
#if TEMPER_X86
  if (target.kind == "x86") return is_avx512(target) ? cpu::avx512::microkernels : cpu::avx2::microkernels;
#endif
  return cpu::portable::microkernels;
}

}  // namespace temper::inline schedules

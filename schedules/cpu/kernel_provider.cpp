#include "schedules/cpu/kernel_provider.h"

#include "kernels/extern/blas/sgemm.h"

namespace temper::inline schedules {

KernelProvider generic_provider() {
  return {.name = "generic", .microkernels = [](const Target&) -> const cpu::Microkernels& {
            return cpu::portable::microkernels;
          }};
}

#if TEMPER_X86

namespace {

bool is_avx512(const Target& target) { return target.options.word("isa") == "avx512"; }

// A library does the op itself, and temper's own microkernels do the rest: dtypes, and the ops that are fused
// with it.
template <const cpu::Microkernels& Own, const cpu::Microkernels& Eigen>
const cpu::Microkernels& with_eigen() {
  static const cpu::Microkernels microkernels = [] {
    cpu::Microkernels mixed = Own;
    mixed.matmul.whole = Eigen.matmul.whole;
    mixed.lines = Eigen.lines;
    mixed.reduce = Eigen.reduce;
    mixed.light = nullptr;
    mixed.elementwise = [](Function function) {
      const cpu::ElementwiseMicrokernel microkernel = Eigen.elementwise(function);
      return microkernel != nullptr ? microkernel : Own.elementwise(function);
    };
    return mixed;
  }();
  return microkernels;
}

template <const cpu::Microkernels& Avx2, const cpu::Microkernels& Avx512>
KernelProvider provider_of_eigen() {
  return {.name = "eigen",
          .is_extern = true,
          .microkernels = [](const Target& target) -> const cpu::Microkernels& {
            return is_avx512(target) ? with_eigen<cpu::avx512::microkernels, Avx512>()
                                     : with_eigen<cpu::avx2::microkernels, Avx2>();
          },
          .library = [] { return "Eigen " TEMPER_EIGEN_VERSION; }};
}

template <const cpu::Microkernels& Own, const blas::Sgemm& (*Library)()>
const cpu::Microkernels& with_sgemm() {
  static const cpu::Microkernels microkernels = [] {
    cpu::Microkernels mixed = Own;
    mixed.matmul.whole = Library().whole;
    return mixed;
  }();
  return microkernels;
}

template <const blas::Sgemm& (*Library)()>
KernelProvider sgemm_provider(const char* name) {
  return {.name = name,
          .is_extern = true,
          .microkernels = [](const Target& target) -> const cpu::Microkernels& {
            return is_avx512(target) ? with_sgemm<cpu::avx512::microkernels, Library>()
                                     : with_sgemm<cpu::avx2::microkernels, Library>();
          },
          .library = [] { return Library().file_name; }};
}

}  // namespace

KernelProvider x86_provider() {
  return {.name = "x86", .microkernels = [](const Target& target) -> const cpu::Microkernels& {
            return is_avx512(target) ? cpu::avx512::microkernels : cpu::avx2::microkernels;
          }};
}

KernelProvider eigen_provider() {
  return provider_of_eigen<cpu::eigen_avx2::microkernels, cpu::eigen_avx512::microkernels>();
}

KernelProvider plain_eigen_provider() {
  return provider_of_eigen<cpu::eigen_avx2::plain_microkernels, cpu::eigen_avx512::plain_microkernels>();
}

KernelProvider onednn_provider() { return sgemm_provider<blas::dnnl>("onednn"); }

KernelProvider cblas_provider() { return sgemm_provider<blas::cblas>("cblas"); }

#endif

const cpu::Microkernels& own_microkernels(const Target& target) {
#if TEMPER_X86
  if (target.kind == "x86") return x86_provider().microkernels(target);
#endif
  return generic_provider().microkernels(target);
}

}  // namespace temper::inline schedules

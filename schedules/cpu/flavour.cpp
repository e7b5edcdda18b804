#include "schedules/cpu/flavour.h"

#include "kernels/blas/sgemm.h"

namespace temper {

Flavour generic_flavour() {
  return {.name = "generic",
          .leaves = [](const Target&) -> const cpu::Leaves& { return cpu::portable::leaves; }};
}

#if TEMPER_X86

namespace {

bool is_avx512(const Target& target) { return target.options.word("isa") == "avx512"; }

// A library does the op itself, and temper's own leaves do the rest: dtypes, and the ops that are fused with
// it.
template <const cpu::Leaves& Own, const cpu::Leaves& Eigen>
const cpu::Leaves& with_eigen() {
  static const cpu::Leaves leaves = [] {
    cpu::Leaves mixed = Own;
    mixed.matmul.whole = Eigen.matmul.whole;
    mixed.lines = Eigen.lines;
    mixed.reduce = Eigen.reduce;
    mixed.light = nullptr;
    mixed.elementwise = [](Function function) {
      const cpu::ElementwiseLeaf leaf = Eigen.elementwise(function);
      return leaf != nullptr ? leaf : Own.elementwise(function);
    };
    return mixed;
  }();
  return leaves;
}

template <const cpu::Leaves& Avx2, const cpu::Leaves& Avx512>
Flavour flavour_of_eigen() {
  return {.name = "eigen",
          .is_extern = true,
          .leaves = [](const Target& target) -> const cpu::Leaves& {
            return is_avx512(target) ? with_eigen<cpu::avx512::leaves, Avx512>()
                                     : with_eigen<cpu::avx2::leaves, Avx2>();
          },
          .library = [] { return "Eigen " TEMPER_EIGEN_VERSION; }};
}

template <const cpu::Leaves& Own, const blas::Sgemm& (*Library)()>
const cpu::Leaves& with_sgemm() {
  static const cpu::Leaves leaves = [] {
    cpu::Leaves mixed = Own;
    mixed.matmul.whole = Library().whole;
    return mixed;
  }();
  return leaves;
}

template <const blas::Sgemm& (*Library)()>
Flavour sgemm_flavour(const char* name) {
  return {.name = name,
          .is_extern = true,
          .leaves = [](const Target& target) -> const cpu::Leaves& {
            return is_avx512(target) ? with_sgemm<cpu::avx512::leaves, Library>()
                                     : with_sgemm<cpu::avx2::leaves, Library>();
          },
          .library = [] { return Library().file_name; }};
}

}  // namespace

Flavour x86_flavour() {
  return {.name = "x86", .leaves = [](const Target& target) -> const cpu::Leaves& {
            return is_avx512(target) ? cpu::avx512::leaves : cpu::avx2::leaves;
          }};
}

Flavour eigen_flavour() { return flavour_of_eigen<cpu::eigen_avx2::leaves, cpu::eigen_avx512::leaves>(); }

Flavour plain_eigen_flavour() {
  return flavour_of_eigen<cpu::eigen_avx2::plain_leaves, cpu::eigen_avx512::plain_leaves>();
}

Flavour onednn_flavour() { return sgemm_flavour<blas::dnnl>("onednn"); }

Flavour cblas_flavour() { return sgemm_flavour<blas::cblas>("cblas"); }

#endif

const cpu::Leaves& own_leaves(const Target& target) {
#if TEMPER_X86
  if (target.kind == "x86") return x86_flavour().leaves(target);
#endif
  return generic_flavour().leaves(target);
}

}  // namespace temper

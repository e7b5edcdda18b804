#include "schedules/cpu/flavour.h"

namespace temper {

Flavour generic_flavour() {
  return {.name = "generic",
          .leaves = [](const Target&) -> const cpu::Leaves& { return cpu::portable::leaves; }};
}

#if TEMPER_X86

Flavour x86_flavour() {
  return {.name = "x86", .leaves = [](const Target& target) -> const cpu::Leaves& {
            return target.options.word("isa") == "avx512" ? cpu::avx512::leaves : cpu::avx2::leaves;
          }};
}

Flavour eigen_flavour() {
  return {.name = "eigen", .is_extern = true, .leaves = [](const Target& target) -> const cpu::Leaves& {
            return target.options.word("isa") == "avx512" ? cpu::eigen_avx512::leaves
                                                          : cpu::eigen_avx2::leaves;
          }};
}

#endif

}  // namespace temper

#include "schedules/nbits/gpu.h"
#include "schedules/nbits/nbits.h"
#include "schedules/nbits/peers.h"

namespace temper::inline schedules {
namespace {

Obstacle suits_nbits_vnni(const Workload& workload, const Target& target) {
  const Obstacle obstacle = may_quantize_x(workload, target);
  return obstacle ? obstacle : has_extension(cpu::Extension::vnni)(workload, target);
}

KernelProvider generic_bytes_provider() {
  KernelProvider provider = generic_provider();
  provider.name += ".int8";
  return provider;
}

Strategy nbits_dense_anywhere() {
  Strategy strategy;
  strategy.add(nbits_in_floats(generic_provider()), {.plevel = 1});
  strategy.when(may_quantize_x).add(nbits_in_bytes(generic_bytes_provider()), {.plevel = 2});
  return strategy;
}

Strategy nbits_dense_on_x86() {
  Strategy strategy = nbits_dense_anywhere();
  strategy.add(nbits_in_floats(x86_provider("f32")), {.plevel = 10});
  strategy.when(may_quantize_x).add(nbits_in_bytes(x86_provider("int8")), {.plevel = 15});
  strategy.when(suits_nbits_vnni)
      .add(nbits_in_bytes(with_extension(x86_provider("vnni"), cpu::Extension::vnni)), {.plevel = 20});
  return strategy;
}

}  // namespace

Families nbits_families() {
  Families families{{.name = "nbits_dense",
                     .generic = nbits_in_floats,
                     .strategies = {{"", nbits_dense_anywhere()}, {"x86", nbits_dense_on_x86()}}},
                    {.name = "gather_quantized",
                     .generic = gather_quantized_rows,
                     .strategies = {{"x86", simd_strategy(gather_quantized_rows)}}}};
  for (Family& family : families) family = with_nbits_libraries(with_nbits_gpu_strategies(std::move(family)));
  return families;
}

}  // namespace temper::inline schedules

#include "schedules/quantized/gpu.h"
#include "schedules/quantized/peers.h"
#include "schedules/quantized/quantized.h"

namespace temper::inline schedules {
namespace {

KernelProvider vnni_provider(const std::string& suffix) {
  return with_extension(x86_provider(suffix), cpu::Extension::vnni);
}

Strategy quantized_dense_on_x86() {
  Strategy strategy;
  strategy.when(has_extension(cpu::Extension::vnni)).add(byte_dense(vnni_provider("vnni")), {.plevel = 20});
  strategy.add(byte_dense(x86_provider("packed")), {.plevel = 15});
  strategy.add(byte_dense(generic_provider()), {.plevel = 1});
  return strategy;
}

Strategy quantized_conv_on_any_cpu() {
  KernelProvider depthwise = generic_provider();
  depthwise.name += ".depthwise";
  Strategy strategy;
  strategy.when(is_small_depthwise).add(byte_depthwise(depthwise), {.plevel = 2});
  strategy.add(byte_conv(generic_provider()), {.plevel = 1});
  return strategy;
}

Strategy quantized_conv_on_x86() {
  const Condition has_vnni = has_extension(cpu::Extension::vnni);
  const auto suits_vnni_depthwise = [=](const Workload& workload, const Target& target) {
    const Obstacle obstacle = has_vnni(workload, target);
    return obstacle ? obstacle : is_small_depthwise(workload, target);
  };
  Strategy strategy;
  strategy.when(suits_vnni_depthwise).add(byte_depthwise(vnni_provider("vnni_depthwise")), {.plevel = 24});
  strategy.when(is_small_depthwise).add(byte_depthwise(x86_provider("depthwise")), {.plevel = 22});
  strategy.when(has_vnni).add(byte_conv(vnni_provider("vnni")), {.plevel = 20});
  strategy.add(byte_conv(x86_provider("direct")), {.plevel = 15});
  strategy.add(byte_conv(generic_provider()), {.plevel = 1});
  return strategy;
}

}  // namespace

Families quantized_families() {
  Families families{
      {.name = "quantized_dense", .generic = byte_dense, .strategies = {{"x86", quantized_dense_on_x86()}}},
      {.name = "quantized_conv",
       .generic = byte_conv,
       .strategies = {{"", quantized_conv_on_any_cpu()}, {"x86", quantized_conv_on_x86()}}},
      {.name = "dynamic_quantize_linear",
       .generic = dynamic_quantize,
       .strategies = {{"x86", simd_strategy(dynamic_quantize)}}}};
  for (Family& family : families)
    family = with_quantized_libraries(with_quantized_gpu_strategies(std::move(family)));
  return families;
}

}  // namespace temper::inline schedules

#include "schedules/conv/conv.h"
#include "schedules/matmul/matmul.h"

namespace temper::inline schedules {

void add_own_convs(Strategy& strategy, KernelProvider (*provider)(const std::string&), int boost) {
  strategy.add(direct_conv(provider("direct")), {.plevel = boost + 1});
  strategy.when(suits_winograd)
      .add(winograd_conv(provider("winograd")), {.plevel = boost + 3, .pays = winograd_pays});
  const KernelProvider depthwise = provider("depthwise");
  strategy.when(narrow_groups(depthwise)).add(depthwise_conv(depthwise), {.plevel = boost + 5});
  strategy.when(is_matrix_product).add(dense_conv(provider("dense")), {.plevel = boost});
  const KernelProvider planar = provider("planar");
  strategy.when(depthwise_planes(planar)).add(planar_conv(planar), {.plevel = boost + 6});
  const KernelProvider separable = provider("separable");
  strategy.when(separable_chain(separable)).add(separable_conv(separable), {.plevel = boost + 9});
}

namespace {

KernelProvider generic_conv_provider(const std::string& algorithm) {
  KernelProvider provider = generic_provider();
  if (algorithm != "direct") provider.name += "." + algorithm;
  return provider;
}

Strategy conv_on_any_cpu() {
  Strategy strategy;
  add_own_convs(strategy, generic_conv_provider, 0);
  return strategy;
}

Strategy conv_on_x86() {
  Strategy strategy;
  add_own_convs(strategy, x86_provider, 10);
  add_with_bf16(strategy, direct_conv, suits_bf16_conv, 14);
  strategy.when(suits_onednn_conv).add(onednn_conv(), {.plevel = 8});
  strategy.add(direct_conv(generic_provider()), {.plevel = 1});
  return strategy;
}

}  // namespace

Families conv_families() {
  return {{.name = "conv",
           .generic = direct_conv,
           .strategies = {{"", conv_on_any_cpu()},
                          {"x86", conv_on_x86()},
                          {"gpu", conv_on_gpu()},
                          {"cuda", conv_on_cuda()}},
           .add_peers = add_conv_peers}};
}

}  // namespace temper::inline schedules

#include "schedules/builtin.h"

#include <algorithm>

#include "schedules/cpu/kernel_provider.h"
#include "schedules/gpu/strategies.h"
#include "schedules/matmul/onednn.h"
#include "schedules/ops/builtin_ops.h"

namespace temper::inline schedules {
namespace {

using Schedule = Implementation (*)(const KernelProvider&);

struct Family {
  const char* name;
  Schedule schedule;
  Names eigen_ops;
};

std::vector<Family> cpu_families() {
  return {{"dense", packed_matmul},
          {"batch_matmul", packed_matmul},
          {"binary_dense", packed_matmul},
          {"softmax", cpu_lines, {"softmax"}},
          {"normalization", cpu_lines},
          {"lrn", cpu_lines},
          {"binarize_pack", cpu_lines},
          {"reduce", cpu_reduce, {"reduce_sum", "reduce_mean"}},
          {"global_pool", cpu_reduce, {"global_average_pool"}},
          {"scan", cpu_scan},
          {"pool", cpu_pool},
          {"injective", cpu_injective, {"add", "sub", "mul", "div", "relu", "gelu"}}};
}

Strategy generic_strategy(Schedule schedule) {
  Strategy strategy;
  strategy.add(schedule(generic_provider()));
  return strategy;
}

#if TEMPER_X86

Strategy matmul_on_x86() {
  Strategy strategy;
  strategy.add(packed_matmul(x86_provider().named("packed")), {.plevel = 15});
  strategy.when(has_few_rows).add(streaming_matmul(x86_provider().named("streaming")), {.plevel = 20});
  strategy.when(suits_onednn_primitive).add(onednn_primitive(), {.plevel = 8});
  strategy.when(suits_sgemm(blas::dnnl)).add(library_matmul(onednn_provider()), {.plevel = 7});
  strategy.when(suits_sgemm(blas::cblas)).add(library_matmul(cblas_provider()), {.plevel = 6});
  strategy.when(has_f32_weights).add(library_matmul(eigen_provider()), {.plevel = 5});
  strategy.add(packed_matmul(generic_provider()), {.plevel = 1});
  return strategy;
}

Condition is_float_op_among(const Names& ops) {
  return [ops](const Workload& workload, const Target&) -> std::optional<std::string> {
    const Stage& anchor = workload.anchor();
    if (std::ranges::count(ops, anchor.op->name) != 0 && is_float(anchor.inputs[0].dtype))
      return std::nullopt;
    return "needs floats, and one of " + join(ops);
  };
}

Strategy family_on_x86(const Family& family) {
  if (family.schedule == packed_matmul && family.name != std::string_view("binary_dense"))
    return matmul_on_x86();
  Strategy strategy;
  strategy.add(family.schedule(x86_provider().named(family.schedule == packed_matmul ? "packed" : "simd")),
               {.plevel = 15});
  if (!family.eigen_ops.empty())
    strategy.when(is_float_op_among(family.eigen_ops)).add(family.schedule(eigen_provider()), {.plevel = 5});
  strategy.add(family.schedule(generic_provider()), {.plevel = 1});
  return strategy;
}

#endif

}  // namespace

void add_builtins(Registry& registry) {
  for (const auto add : {add_matmul_ops, add_line_ops, add_pool_ops, add_reduce_ops, add_scan_ops,
                         add_elementwise_ops, add_movement_ops, add_resize_op}) {
    add(registry.ops());
  }
  for (const Family& family : cpu_families()) {
    registry.strategy(family.name).set_default([family] { return generic_strategy(family.schedule); });
#if TEMPER_X86
    registry.strategy(family.name).on("x86", [family] { return family_on_x86(family); });
#endif
  }
  add_gpu_strategies(registry);
}

void add_cpu_provider(Registry& registry, const std::string& key, const KernelProvider& provider) {
  for (const Family& family : cpu_families()) {
    Strategy strategy;
    strategy.add(family.schedule(provider));
    if (family.schedule == packed_matmul)
      strategy.when(has_few_rows).add(streaming_matmul(provider.named("streaming")));
    registry.strategy(family.name).on(key, [strategy] { return strategy; });
  }
}

}  // namespace temper::inline schedules

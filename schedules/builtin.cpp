#include "schedules/builtin.h"

#include "schedules/cpu/flavour.h"
#include "schedules/ops/builtin_ops.h"

namespace temper {
namespace {

using Schedule = Implementation (*)(const Flavour&);

Strategy generic_strategy(Schedule schedule) {
  Strategy strategy;
  strategy.add(schedule(generic_flavour()));
  return strategy;
}

#if TEMPER_X86

Strategy matmul_on_x86() {
  Strategy strategy;
  strategy.add(packed_matmul(x86_flavour().named("packed")), {.plevel = 15});
  strategy.when(has_few_rows).add(streaming_matmul(x86_flavour().named("streaming")), {.plevel = 20});
  strategy.add(library_matmul(eigen_flavour()), {.plevel = 5});
  strategy.add(packed_matmul(generic_flavour()), {.plevel = 1});
  return strategy;
}

Strategy own_on_x86(Schedule schedule) {
  Strategy strategy;
  strategy.add(schedule(x86_flavour().named("simd")), {.plevel = 15});
  strategy.add(schedule(generic_flavour()), {.plevel = 1});
  return strategy;
}

Strategy own_or_eigen_on_x86(Schedule schedule) {
  Strategy strategy = own_on_x86(schedule);
  strategy.add(schedule(eigen_flavour()), {.plevel = 5});
  return strategy;
}

void add_x86_overrides(Registry& registry) {
  registry.strategy("dense").on("x86", matmul_on_x86);
  registry.strategy("batch_matmul").on("x86", matmul_on_x86);
  registry.strategy("softmax").on("x86", [] { return own_or_eigen_on_x86(cpu_softmax); });
  registry.strategy("reduce").on("x86", [] { return own_or_eigen_on_x86(cpu_reduce); });
  registry.strategy("global_pool").on("x86", [] { return own_or_eigen_on_x86(cpu_reduce); });
  registry.strategy("pool").on("x86", [] { return own_on_x86(cpu_pool); });
  registry.strategy("injective").on("x86", [] { return own_or_eigen_on_x86(cpu_injective); });
}

#endif

}  // namespace

void add_builtins(Registry& registry) {
  add_matmul_ops(registry.ops());
  add_softmax_ops(registry.ops());
  add_pool_ops(registry.ops());
  add_reduce_ops(registry.ops());
  add_injective_ops(registry.ops());

  registry.strategy("dense").set_default([] { return generic_strategy(packed_matmul); });
  registry.strategy("batch_matmul").set_default([] { return generic_strategy(packed_matmul); });
  registry.strategy("softmax").set_default([] { return generic_strategy(cpu_softmax); });
  registry.strategy("reduce").set_default([] { return generic_strategy(cpu_reduce); });
  registry.strategy("global_pool").set_default([] { return generic_strategy(cpu_reduce); });
  registry.strategy("pool").set_default([] { return generic_strategy(cpu_pool); });
  registry.strategy("injective").set_default([] { return generic_strategy(cpu_injective); });
#if TEMPER_X86
  add_x86_overrides(registry);
#endif
}

}  // namespace temper

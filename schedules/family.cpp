#include "schedules/family.h"

#include <algorithm>

namespace temper::inline schedules {
namespace {

Condition is_float_op_among(const Names& ops) {
  return [ops](const Workload& workload, const Target&) -> Obstacle {
    const Stage& anchor = workload.anchor();
    if (std::ranges::count(ops, anchor.op->name) != 0 && is_float(anchor.inputs[0].dtype))
      return std::nullopt;
    return "needs floats, and one of " + join(ops);
  };
}

}  // namespace

Strategy only(Implementation implementation) {
  Strategy strategy;
  strategy.add(std::move(implementation));
  return strategy;
}

Strategy simd_strategy(CpuSchedule schedule, const Names& eigen_ops) {
  Strategy strategy;
  strategy.add(schedule(x86_provider("simd")), {.plevel = 15});
  if (!eigen_ops.empty())
    strategy.when(is_float_op_among(eigen_ops)).add(schedule(eigen_provider()), {.plevel = 5});
  strategy.add(schedule(generic_provider()), {.plevel = 1});
  return strategy;
}

}  // namespace temper::inline schedules

#include "kernels/cpu/append/append.h"
#include "schedules/append/append.h"
#include "schedules/cpu/common.h"

namespace temper::inline schedules {
namespace {

Plan prepare_append(const Workload& workload, const Knobs& knobs, const cpu::Microkernels& microkernels) {
  const Stage& stage = workload.anchor();
  const cpu::AppendDTypes dtypes{stage.inputs[0].dtype, stage.inputs[1].dtype, stage.inputs[2].dtype,
                                 stage.output().dtype};
  return plan_for<cpu::Append>(append_shape(stage), dtypes, sharing_of(knobs), microkernels);
}

}  // namespace

Implementation cpu_append(const KernelProvider& provider) {
  return implement(provider,
                   {.summary = "a copy of the cache, unless it is the output, and then the new rows",
                    .flops_a_ns = 30,
                    .prepare = prepare_append});
}

}  // namespace temper::inline schedules

// Finds out which of a kernel's numbers follow the sizes that are given at call time (kernels/gpu/size.h), by
// putting the same question to the workload and to another call of it.
#pragma once

#include "kernels/gpu/size.h"
#include "schedules/ops/fusion.h"

namespace temper::inline schedules {

// The stage or the workload with other sizes along its `varying_axes`, if it has any. It is never run, and
// its sizes need not agree with one another.
std::optional<Stage> other_call(const Stage& stage);
std::optional<Workload> other_call(const Workload& workload);

// `describe` is any function of the stage or the workload, such as `matmul_shape` or `fusion_of`.
template <class Work, class Describe>
auto varying(const Work& work, Describe describe) {
  using Result = gpu::Varying<std::invoke_result_t<Describe, const Work&>>;
  const std::optional<Work> other = other_call(work);
  return other ? Result(describe(work), describe(*other)) : Result(describe(work));
}

inline gpu::Varying<Program> varying_after(const Workload& pass) {
  return varying(pass, [](const Workload& work) { return fusion_of(work).after; });
}

}  // namespace temper::inline schedules

#include "kernels/cpu/matmul/library.h"

#include <algorithm>

#include "core/error.h"
#include "schedules/cpu/common.h"
#include "schedules/ops/builtin_ops.h"

namespace temper::inline schedules {
namespace {

Space library_space(const Workload& /*workload*/, const Target& target) {
  Space space = shared_space(target);
  add_split_knob(space);
  return space;
}

// The library packs both matrices again for every task, so tasks are few, and cut the longer side.
Knobs library_defaults(const Workload& workload, const Target& target) {
  const MatmulShape shape = matmul_shape(workload.anchor());
  Knobs knobs = shared_defaults(workload, target, 50);
  knobs.set("tasks", 1);
  knobs.set("split", knobs.integer(threads_knob) > 1 && shape.m > shape.n ? "rows" : "columns");
  return knobs;
}

}  // namespace

std::optional<std::string> has_f32_weights(const Workload& workload, const Target& /*target*/) {
  const DType dtype = workload.anchor().inputs[1].dtype;
  if (dtype == DType::f32) return std::nullopt;
  return fmt::format("needs the right matrix in f32, but it is {}", name_of(dtype));
}

Condition suits_sgemm(const blas::Sgemm& (*library)()) {
  return [library](const Workload& workload, const Target& target) -> std::optional<std::string> {
    if (auto why_not = has_f32_weights(workload, target)) return why_not;
    const MatmulShape s = matmul_shape(workload.anchor());
    if (std::max({s.m, s.n, s.k, s.a.line_stride, s.b.line_stride}) > std::numeric_limits<int32_t>::max()) {
      return "needs sizes that fit in 32 bits";
    }
    if (library().whole == nullptr)
      return "needs a library that is not installed: one of " + library().looked_for;
    return std::nullopt;
  };
}

Implementation library_matmul(const KernelProvider& provider) {
  return {
      .name = provider.name,
      .summary = "the library's matrix product, on a block for each task",
      .is_extern = provider.is_extern,
      .library = provider.library,
      .space = library_space,
      .default_knobs = library_defaults,
      .prepare = [provider](const Workload& workload, const Target& target, const Knobs& knobs, Constants&) {
        return plan_of(cpu::LibraryMatmul(matmul_of(workload, knobs), provider.microkernels(target)));
      }};
}

}  // namespace temper::inline schedules

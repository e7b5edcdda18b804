#include "kernels/cpu/matmul/library.h"

#include <algorithm>

#include "core/error.h"
#include "schedules/matmul/cpu_common.h"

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

Implementation library_matmul(
    const KernelProvider& provider,
    const std::function<cpu::MatmulMicrokernel(const cpu::Microkernels&)>& product_of) {
  return {.name = provider.name,
          .summary = "the library's matrix product, on a block for each task",
          .is_extern = true,
          .library = provider.library,
          .space = library_space,
          .default_knobs = library_defaults,
          .prepare = [=](const Workload& workload, const Target& target, const Knobs& knobs, Constants&) {
            const cpu::Microkernels& microkernels = provider.microkernels(target);
            return plan_of(
                cpu::LibraryMatmul(matmul_of(workload, knobs), product_of(microkernels), microkernels));
          }};
}

}  // namespace

Obstacle has_f32_weights(const Workload& workload, const Target& /*target*/) {
  const DType dtype = workload.anchor().inputs[1].dtype;
  if (dtype == DType::f32) return std::nullopt;
  return fmt::format("needs the right matrix in f32, but it is {}", name_of(dtype));
}

Condition suits_sgemm(blas::Sgemm sgemm) {
  return [sgemm](const Workload& workload, const Target& target) -> Obstacle {
    if (auto why_not = has_f32_weights(workload, target)) return why_not;
    const MatmulShape s = matmul_shape(workload.anchor());
    if (std::max({s.m, s.n, s.k, s.a.line_stride, s.b.line_stride}) > std::numeric_limits<int32_t>::max()) {
      return "needs sizes that fit in 32 bits";
    }
    return is_installed(sgemm.library());
  };
}

Implementation eigen_matmul() {
  return library_matmul(eigen_provider(),
                        [](const cpu::Microkernels& eigen) { return eigen.of<cpu::LibraryProduct>().whole; });
}

// temper's own microkernels do the rest: the dtypes, and the ops that are fused with the product.
Implementation sgemm_matmul(const std::string& name, blas::Sgemm sgemm) {
  return library_matmul({.name = name,
                         .microkernels = own_microkernels,
                         .library = [sgemm] { return sgemm.library().file_name(); }},
                        [sgemm](const cpu::Microkernels&) { return sgemm.whole; });
}

}  // namespace temper::inline schedules

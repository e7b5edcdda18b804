#include "kernels/cpu/matmul_library.h"

#include "schedules/cpu/common.h"
#include "schedules/ops/builtin_ops.h"

namespace temper {
namespace {

Space library_space(const Workload& /*workload*/, const Target& target) {
  Space space = shared_space(target);
  add_split_knob(space);
  return space;
}

// The library packs both matrices again for every task, so tasks are few, and cut the longer side.
Knobs library_defaults(const Workload& workload, const Target& target) {
  const MatmulShape shape = matmul_shape(workload.head());
  Knobs knobs = shared_defaults(workload, target, 50);
  knobs.set("tasks", 1);
  knobs.set("split", knobs.integer(threads_knob) > 1 && shape.m > shape.n ? "rows" : "columns");
  return knobs;
}

}  // namespace

Implementation library_matmul(const Flavour& flavour) {
  return {
      .name = flavour.name,
      .summary = "the library's matrix product, on a block for each task",
      .is_extern = flavour.is_extern,
      .space = library_space,
      .default_knobs = library_defaults,
      .prepare = [flavour](const Workload& workload, const Target& target, const Knobs& knobs, Constants&) {
        const cpu::LibraryMatmul kernel(matmul_shape(workload.head()), sharing_of(knobs), split_of(knobs),
                                        flavour.leaves(target));
        return Plan{.call = [kernel](const Call& call) { kernel(matmul_tensors(call)); }};
      }};
}

}  // namespace temper

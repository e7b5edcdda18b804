#include "schedules/matmul/cpu_common.h"

namespace temper::inline schedules {

void add_split_knob(Space& space) {
  space.knobs.push_back(
      {"split", {"columns", "rows", "both"}, "how a matrix is cut into tasks", /*shares_work=*/true});
  space.constraints.push_back({"one thread does not split",
                               [](const Point& point) {
                                 return point.integer(threads_knob) != 1 || point.word("split") == "columns";
                               },
                               /*is_soft=*/true});
}

cpu::Matmul matmul_of(const Workload& workload, const Knobs& knobs) {
  cpu::Matmul matmul{.shape = matmul_shape(workload.anchor()),
                     .bias = plain_bias(workload.anchor()),
                     .after = fusion_of(workload).after,
                     .sharing = sharing_of(knobs)};
  if (knobs.has("split") && knobs.word("split") != "columns") {
    matmul.split = knobs.word("split") == "rows" ? cpu::Split::rows : cpu::Split::both;
  }
  return matmul;
}

}  // namespace temper::inline schedules

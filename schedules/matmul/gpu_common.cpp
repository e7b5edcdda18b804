#include "schedules/matmul/gpu_common.h"

#include <cmath>

#include "schedules/matmul/matmul.h"
#include "schedules/ops/fusion.h"
#include "schedules/ops/schema_parts.h"

namespace temper::inline schedules {
namespace {

double product_outputs(const MatmulShape& shape) {
  return static_cast<double>(product(shape.batch) * shape.m * shape.n);
}

}  // namespace

gpu::Matmul gpu_matmul_of(const Workload& workload) {
  const Stage& anchor = workload.anchor();
  return {matmul_shape(anchor), plain_bias(anchor), fusion_of(workload).after, has_constant_weights(anchor)};
}

Knob parts_knob(const gpu::Traits& traits, const MatmulShape& shape, int64_t least) {
  Knob knob{.name = "parts", .help = "the most blocks that share K; a second kernel adds their sums"};
  const bool is_full = product_outputs(shape) >= static_cast<double>(traits.units * 128 * 128);
  for (const int64_t parts : {1, 2, 3, 4, 6, 8, 16, 64}) {
    if (parts == least || (parts > least && !is_full)) knob.values.emplace_back(parts);
  }
  return knob;
}

double parts_cycles(const gpu::Traits& traits, const MatmulShape& shape, const gpu::Tiling& tile) {
  if (tile.parts == 1) return 0;
  const int64_t parts = tile.used_parts(shape);
  if (4 * parts <= 3 * tile.parts) return HUGE_VAL;
  return gpu_model::second_pass_cycles(traits, 4 * static_cast<double>(parts) * product_outputs(shape));
}

}  // namespace temper::inline schedules

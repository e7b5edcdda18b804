#include <bit>
#include <cmath>

#include "core/arithmetic.h"
#include "kernels/gpu/sort/top_k.h"
#include "schedules/gpu/model.h"
#include "schedules/gpu/schedule.h"
#include "schedules/ops/fusion.h"
#include "schedules/sort/sort.h"

namespace temper::inline schedules {
namespace {

gpu::Team top_k_team(const Point& p) { return {p[0], p[1], false}; }

Space top_k_space(const Workload& workload, const gpu::Traits& traits) {
  const TopKShape shape = top_k_shape(workload.anchor());
  const int64_t size = size_of(workload.anchor().inputs[0].dtype);
  const auto shared_bytes = [=](const Point& p) { return gpu::top_k_shared_bytes(traits, top_k_team(p)); };
  const auto cycles = [=, bytes = workload.cost().bytes](const Point& p) {
    const gpu::Team team = top_k_team(p);
    if (team.lanes > 1 && team.lanes >= 2 * shape.axis.length) return HUGE_VAL;
    const int64_t blocks = std::max<int64_t>(1, ceil_div(shape.axis.outer * shape.axis.inner, team.count()));
    const auto rounds = static_cast<double>(shape.k);
    const auto trips = static_cast<double>(ceil_div(shape.axis.length, team.lanes));
    const auto joins = static_cast<double>(std::bit_width<uint64_t>(team.lanes - 1));
    return gpu_model::cycles(
        traits, gpu_model::Streaming{
                    .blocks = {blocks, team.threads, 32, shared_bytes(p)},
                    .bytes = bytes,
                    .bytes_in_flight = static_cast<double>(size),
                    .waits = trips,
                    .instructions = 30 + rounds * (20 * trips + 14 * joins + 20),
                    .run_bytes = static_cast<double>(shape.axis.inner == 1 ? size * team.lanes : size)});
  };
  return {.knobs = {block_threads(1024), powers_of_two("lanes", 1, 1024, "threads to a line")},
          .constraints = {{"lanes is at most block", [](const Point& p) { return p[1] <= p[0]; }},
                          fits_device(
                              traits, [](const Point& p) { return p[0]; }, shared_bytes)},
          .cost = cycles};
}

gpu::Launches top_k_launches(const Workload& workload, const gpu::Platform& platform, const Point& p) {
  return {{gpu::top_k(platform, varying(workload.anchor(), top_k_shape), varying_after(workload),
                      top_k_team(p))}};
}

}  // namespace

Implementation gpu_top_k() {
  return with_further_outputs(
      implement_on_gpu({.name = "select",
                        .summary = "a team of threads to a line, which it reads once for each of k",
                        .space = top_k_space,
                        .launches = top_k_launches}));
}

}  // namespace temper::inline schedules

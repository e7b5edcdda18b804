#include "core/arithmetic.h"
#include "kernels/gpu/append/append.h"
#include "schedules/append/append.h"
#include "schedules/gpu/model.h"
#include "schedules/gpu/schedule.h"
#include "schedules/ops/fusion.h"

namespace temper::inline schedules {
namespace {

// By the cost of the copy.
Space append_space(const Workload& workload, const gpu::Traits& traits) {
  const int64_t packs = std::max<int64_t>(1, workload.output().bytes() / gpu::tensor_alignment);
  const auto cycles = [=, bytes = workload.cost().bytes](const Point& p) {
    return gpu_model::cycles(traits, gpu_model::Streaming{.blocks = {ceil_div(packs, p[0]), p[0], 24},
                                                          .bytes = bytes,
                                                          .bytes_in_flight = gpu::tensor_alignment,
                                                          .instructions = 40});
  };
  return {.knobs = {block_threads(512)}, .cost = cycles};
}

gpu::Launches append_launches(const Workload& workload, const gpu::Platform& platform, const Point& p) {
  return {
      {gpu::append_rows(platform, varying(workload.anchor(), append_shape), varying_after(workload), p[0])}};
}

}  // namespace

Implementation gpu_append() {
  return implement_on_gpu({.name = "append",
                           .summary = "the new rows, and the cache's others unless it is the output",
                           .space = append_space,
                           .launches = append_launches});
}

}  // namespace temper::inline schedules

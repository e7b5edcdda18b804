#include "kernels/gpu/reduce/serial.h"

#include "core/arithmetic.h"
#include "schedules/gpu/model.h"
#include "schedules/gpu/schedule.h"
#include "schedules/ops/fusion.h"
#include "schedules/reduce/reduce.h"

namespace temper::inline schedules {
namespace {

Space serial_space(const Workload& workload, const gpu::Traits& traits) {
  const Stage& stage = workload.anchor();
  const bool is_scan = stage.op->family == "scan";
  const int64_t elements = std::max<int64_t>(1, stage.inputs[0].elements());
  const int64_t lines =
      std::max<int64_t>(1, is_scan ? elements / std::max<int64_t>(1, scan_shape(stage).axis.length)
                                   : stage.output().elements());
  const auto length = static_cast<double>(ceil_div(elements, lines));
  const auto size = static_cast<double>(size_of(stage.inputs[0].dtype));
  const auto cycles = [=, bytes = workload.cost().bytes](const Point& p) {
    return gpu_model::cycles(traits, gpu_model::Streaming{.blocks = {ceil_div(lines, p[0]), p[0], 24},
                                                          .bytes = bytes,
                                                          .bytes_in_flight = size,
                                                          .waits = length,
                                                          .instructions = 10 * length,
                                                          .run_bytes = size});
  };
  return {.knobs = {block_threads(256)}, .cost = cycles};
}

gpu::Launches serial_launches(const Workload& workload, const gpu::Platform& platform, const Point& p) {
  const Stage& anchor = workload.anchor();
  const gpu::Varying<Program> after = varying_after(workload);
  if (anchor.op->family == "scan") return {{gpu::scan(platform, varying(anchor, scan_shape), after, p[0])}};
  return {{gpu::integer_reduce(platform, varying(anchor, serial_reduce_shape), after, p[0])}};
}

}  // namespace

Implementation gpu_serial() {
  return implement_on_gpu({.name = "serial",
                           .summary = "a thread to a line, one element after another",
                           .space = serial_space,
                           .launches = serial_launches});
}

}  // namespace temper::inline schedules

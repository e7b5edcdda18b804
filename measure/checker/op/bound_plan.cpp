#include "measure/checker/op/bound_plan.h"

#include <algorithm>
#include <cstring>

#include "measure/checker/audited_runnable.h"

namespace temper::measure {
namespace {

// Results that tell how this thread rounds, and whether it flushes subnormals.
std::array<float, 3> float_modes() {
  const volatile float one = 1;
  return {one + 0x1.8p-24F, one + 0x1p-25F, one * 0x1p-140F * 0x1p100F};
}

}  // namespace

BoundPlan::BoundPlan(Device& device, const TestBuffers& buffers, Plan plan, bool is_on_gpu)
    : device_(device),
      buffers_(buffers),
      is_on_gpu_(is_on_gpu),
      modes_(float_modes()),
      plan_(std::move(plan)),
      workspace_(device.allocate(plan_.workspace_bytes, Placement::aligned)) {}

double BoundPlan::time(int64_t calls, Cache cache) {
  Call timed = call();
  return device_.run(calls, [&](Stream stream) { timed.stream = stream, plan_.call(timed); }, cache);
}

void BoundPlan::call_on_spoilt_outputs() {
  for (int i = 0; i < 3; ++i) {
    for (const TestOutput& output : buffers_.outputs())
      std::memset(output.buffer->address(), 0x7f, std::min<int64_t>(output.type.bytes(), 8));
    plan_.call(call());
  }
}

std::optional<std::string> BoundPlan::check(const OutputChecks& expected, bool poisons) {
  if (poisons) {
    for (const TestOutput& output : buffers_.outputs()) output.buffer->fill(poison);
    workspace_->fill(poison);
  }
  OutputSnapshot snapshot;
  if (!is_on_gpu_) snapshot = OutputSnapshot(buffers_.output_memory(buffers_.output_addresses()));
  device_.run_once([&](Stream stream) {
    plan_.call(call(stream));
    snapshot.take();
  });
  if (float_modes() != modes_) return "it left the rounding mode or the flushing of subnormals changed";
  for (const TestOutput& output : buffers_.outputs()) {
    if (const auto where = output.buffer->damage()) return "it wrote " + *where + " of the " + output.name;
  }
  if (const auto where = workspace_->damage()) return "it wrote " + *where + " of the workspace";
  std::optional<std::string> mistake = find_mistake(expected, buffers_.download_outputs());
  return snapshot.has_changed() ? OutputSnapshot::complaint : mistake;
}

}  // namespace temper::measure

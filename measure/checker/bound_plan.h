// One candidate's plan on one set of test buffers: calling it, timing it, and checking one call.
#pragma once

#include <cstring>

#include "measure/checker/audited_runnable.h"
#include "measure/checker/expectation.h"
#include "measure/checker/test_inputs.h"
#include "schedules/dispatch/implementation.h"

namespace temper::measure {

// Results that tell how this thread rounds, and whether it flushes subnormals.
inline std::array<float, 3> float_modes() {
  const volatile float one = 1;
  return {one + 0x1.8p-24F, one + 0x1p-25F, one * 0x1p-140F * 0x1p100F};
}

class BoundPlan {
 public:
  BoundPlan(Device& device, const TestBuffers& buffers, Plan plan)
      : device_(device),
        buffers_(buffers),
        output_(buffers.output().address()),
        plan_(std::move(plan)),
        workspace_(device.allocate(plan_.workspace_bytes, Placement::aligned)) {}

  const Plan& plan() const { return plan_; }
  void* workspace() const { return workspace_->address(); }

  double time(int64_t calls, Cache cache = Cache::warm) {
    Call call{buffers_.input_addresses(), {&output_, 1}, workspace()};
    return device_.run(calls, [&](Stream stream) { call.stream = stream, plan_.call(call); }, cache);
  }

  // The last of some calls in a row must write its output, although the one before has just done so.
  void call_on_spoilt_output(int64_t bytes) {
    const Call call{buffers_.input_addresses(), {&output_, 1}, workspace()};
    for (int i = 0; i < 3; ++i) {
      std::memset(output_, 0x7f, std::min<int64_t>(bytes, 8));
      plan_.call(call);
    }
  }

  // `expected` is an Expectation or a SpotCheck. Without poison, the output keeps the last call's result.
  std::optional<std::string> check(const auto& expected, std::span<const std::byte> watched,
                                   bool poisons = true) {
    Buffer& output = buffers_.output();
    if (poisons) output.fill(poison), workspace_->fill(poison);
    OutputGlimpse glimpse;
    device_.run_once([&](Stream stream) {
      plan_.call({buffers_.input_addresses(), {&output_, 1}, workspace(), stream});
      glimpse.take(watched);
    });
    if (float_modes() != modes_) return "it left the rounding mode or the flushing of subnormals changed";
    if (const auto where = output.damage()) return "it wrote " + *where + " of the output";
    if (const auto where = workspace_->damage()) return "it wrote " + *where + " of the workspace";
    output.download();
    std::optional<std::string> mistake = expected.find_mistake(output.host());
    return glimpse.has_changed() ? OutputGlimpse::complaint : mistake;
  }

 private:
  Device& device_;
  const TestBuffers& buffers_;
  void* output_;
  std::array<float, 3> modes_ = float_modes();
  Plan plan_;
  std::unique_ptr<Buffer> workspace_;
};

}  // namespace temper::measure

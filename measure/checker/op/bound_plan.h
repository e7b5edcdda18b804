// One candidate's plan together with the test buffers that it runs on: it can be timed, and one call of it
// can be checked for wrong results, for writes outside its buffers, and for work that goes on after it
// returns.
#pragma once

#include "measure/checker/expectation.h"
#include "measure/checker/test_inputs.h"
#include "schedules/dispatch/implementation.h"

namespace temper::measure {

class BoundPlan {
 public:
  BoundPlan(Device& device, const TestBuffers& buffers, Plan plan, bool is_on_gpu);

  const Plan& plan() const { return plan_; }
  void* workspace() const { return workspace_->address(); }

  double time(int64_t calls, Cache cache = Cache::warm);

  // The last of some calls in a row must write its outputs, although the one before has just done so. For a
  // CPU only.
  void call_on_spoilt_outputs();

  // Without poison, the outputs keep the last call's results.
  std::optional<std::string> check(const OutputChecks& expected, bool poisons = true);

 private:
  Call call(Stream stream = nullptr) const {
    return {buffers_.input_addresses(), buffers_.output_addresses(), workspace(), stream};
  }

  Device& device_;
  const TestBuffers& buffers_;
  bool is_on_gpu_;
  std::array<float, 3> modes_;
  Plan plan_;
  std::unique_ptr<Buffer> workspace_;
};

}  // namespace temper::measure

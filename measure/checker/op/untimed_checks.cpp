#include "measure/checker/op/untimed_checks.h"

#include <algorithm>

#include "device/gpu/gpu.h"
#include "measure/runner.h"

namespace temper::measure {
namespace {

// In elements made and compared, for the positions of the deciding element: about a fifth of a second.
constexpr double hard_input_effort = 1 << 24;

// Of a large workload, temper's own kernels get only the first cases: this many, or as many as take four
// times that effort.
constexpr double least_hard_cases = 6;

constexpr int64_t max_kept_spot_bytes = int64_t{32} << 20;

int64_t kept_bytes(const OutputChecks& checks) {
  int64_t bytes = 0;
  for (const auto& check : checks) bytes += check->bytes();
  return bytes;
}

}  // namespace

void UntimedChecks::prepare(Standard standard) {
  integers_.expectations[standard] =
      context_.expectations(integers_.buffers, integers_.buffers.oracles(*standard), 1);
}

std::optional<std::string> UntimedChecks::on_integers(const Candidate& candidate) {
  integers_.buffers.load(integers_.patterns);
  const Standard standard = context_.standard_of(candidate);
  if (!integers_.expectations.contains(standard)) prepare(standard);
  return context_.bind(candidate, integers_, /*packs_all=*/true).check(integers_.expectations.at(standard));
}

// A plan is prepared again only for other weights, so one that keeps something from call to call is found
// out.
std::optional<std::string> UntimedChecks::on_hard_inputs(const Candidate& candidate, bool takes_all) {
  const auto& gpu = context_.target.gpu;
  const double effort = hard_input_effort / (gpu && gpu->parts().is_emulated ? 10 * emulator_slowness : 1);
  if (hard_cases_.empty()) hard_cases_ = hard_cases(context_.workload, context_.seed, effort);
  const double most =
      takes_all ? HUGE_VAL : std::max(least_hard_cases, 4 * effort / case_effort(context_.workload));
  TestBuffers& buffers = integers_.buffers;
  const Standard standard = context_.standard_of(candidate);
  std::optional<BoundPlan> plan;
  for (size_t i = 0; i < hard_cases_.size() && static_cast<double>(i) < most; ++i) {
    const HardCase& hard = hard_cases_[i];
    if (hard.seeks_cache && !takes_all) continue;
    if (buffers.load(hard.patterns) || !plan) {
      plan.reset();
      Constants constants(buffers.input_addresses());
      plan.emplace(context_.device, buffers, context_.prepare(candidate, constants), gpu != nullptr);
    }
    auto spots = hard_spots_.find({standard, i});
    if (spots == hard_spots_.end()) {
      spots = hard_spots_
                  .emplace(std::pair(standard, i),
                           context_.spot_checks(buffers, buffers.oracles(*standard), hard))
                  .first;
      kept_spot_bytes_ += kept_bytes(spots->second);
    }
    const auto mistake = plan->check(spots->second);
    if (kept_spot_bytes_ > max_kept_spot_bytes)
      kept_spot_bytes_ -= kept_bytes(hard_spots_.extract(spots).mapped());
    if (mistake) return fmt::format("on {}, {}", hard.name, *mistake);
  }
  return std::nullopt;
}

std::optional<std::string> UntimedChecks::on_unaligned_copies(const Candidate& candidate,
                                                              TimedTensors& timed) {
  timed.load(main_contents);
  const TestBuffers& buffers = timed.set().buffers;
  std::vector<std::unique_ptr<Buffer>> copies;
  const auto one_element_in = [&](const TensorType& type) {
    const int64_t shift = std::max<int64_t>(size_of(type.dtype), 1);  // A tensor starts on a whole byte.
    Buffer& buffer = *copies.emplace_back(context_.device.allocate(type.bytes() + shift, Placement::aligned));
    buffer.fill(poison);
    return buffer.host() + shift;
  };
  std::vector<const void*> inputs;
  for (const TestInput& input : buffers.inputs()) {
    std::byte* const copy = one_element_in(input.type);
    std::ranges::copy(timed.input_memory(inputs.size()), copy);
    inputs.push_back(copy);
  }
  std::vector<void*> outputs(buffers.outputs().size());
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = one_element_in(buffers.outputs()[i].type);
  Constants constants(inputs);
  const Plan plan = context_.prepare(candidate, constants);
  const auto workspace = context_.device.allocate(plan.workspace_bytes, Placement::aligned);
  plan.call({inputs, outputs, workspace->address()});
  const std::optional<std::string> mistake =
      find_mistake(timed.expectations(context_.standard_of(candidate)), outputs);
  return mistake ? std::optional("on tensors that are not aligned, " + *mistake) : std::nullopt;
}

}  // namespace temper::measure

#include "schedules/dispatch/sequence/sequence.h"

#include <algorithm>
#include <array>

#include "kernels/cpu/parallel.h"

namespace temper::inline schedules {

PlanSequence::PlanSequence(std::span<const NetworkNode> nodes, std::vector<const Plan*> plans,
                           const SequenceOptions& options)
    : nodes_(nodes),
      plans_(std::move(plans)),
      options_(options),
      arena_(plan_arena(nodes, options.alignment)),
      workspace_bytes_(arena_.bytes) {
  for (const Plan* plan : plans_)
    workspace_bytes_ = std::max(workspace_bytes_, arena_.bytes + plan->workspace_bytes);
}

void PlanSequence::run(const Call& call, int64_t below) const {
  if (nodes_.size() == 1) return run_node(0, call, below);
  cpu::with_team([&] {
    for (size_t node = 0; node < nodes_.size(); ++node) run_node(node, call, below);
  });
}

void PlanSequence::run_node(size_t node, const Call& call, int64_t below) const {
  const NetworkNode& own = nodes_[node];
  auto* const workspace = static_cast<std::byte*>(call.workspace);
  const auto written = [&](Slot slot) {
    return slot.kind == Slot::Kind::output ? call.outputs[slot.index]
                                           : workspace + arena_.offsets[slot.index];
  };
  const auto read = [&](Slot slot) -> const void* {
    if (slot.kind == Slot::Kind::input) return call.inputs[slot.index];
    return slot.kind == Slot::Kind::constant ? options_.constants[slot.index].get() : written(slot);
  };
  std::array<const void*, max_inputs> inputs;
  std::array<void*, max_outputs> outputs;
  std::array<int64_t, max_extents> extents;
  const Call inner{.inputs = {inputs.data(), own.inputs.size()},
                   .outputs = {outputs.data(), own.outputs.size()},
                   .workspace = workspace + arena_.bytes,
                   .stream = call.stream,
                   .extents = {extents.data(), own.extents.size()}};
  std::ranges::transform(own.inputs, inputs.begin(), [&](Slot slot) {
    return static_cast<const std::byte*>(read(slot)) + slot.offset_bytes;
  });
  std::ranges::transform(own.outputs, outputs.begin(), written);
  std::ranges::transform(own.extents, extents.begin(),
                         [&](Extent extent) { return extent.largest - below * extent.step; });
  if (options_.checks_values) check_values(own.name, *own.pass, inner.inputs);
  plans_[node]->call(inner);
}

}  // namespace temper::inline schedules

#include "schedules/gpu/rearranged.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "device/device_memory.h"
#include "device/gpu/gpu.h"
#include "kernels/gpu/injective/rearrange.h"

namespace temper::inline schedules {
namespace {

// It has either the constant's packed form, or a kernel and its output's place in the workspace.
struct Substitute {
  size_t input;
  std::shared_ptr<const std::byte> packed;
  std::shared_ptr<const gpu::Kernel> kernel;
  int64_t offset = 0;
};

}  // namespace

Plan with_rearranged_inputs(Plan plan, std::span<const gpu::Varying<gpu::Rearrangement>> rearranged,
                            const Workload& workload, const Target& target, Constants& constants) {
  const gpu::Traits& traits = target.gpu->traits();
  Constants weights = constants.only(constant_inputs(workload));
  std::vector<Substitute> substitutes;
  for (const gpu::Varying<gpu::Rearrangement>& how : rearranged) {
    if (!gpu::moves_elements(how)) continue;
    const int64_t bytes = gpu::rearranged_bytes(how);
    const auto load = [&] { return target.gpu->load(gpu::rearrange({traits, traits.can_overlap()}, how)); };
    if (!weights.has(how.input)) {
      const int64_t offset = round_up(plan.workspace_bytes, workspace_alignment);
      substitutes.push_back({.input = how.input, .kernel = load(), .offset = offset});
      plan.workspace_bytes = offset + bytes;
      continue;
    }
    const auto pack = [&] {
      std::shared_ptr<std::byte> memory = allocate_on(target, bytes);
      const std::shared_ptr<const gpu::Kernel> kernel = load();
      void* const output = memory.get();
      run_on(target, [&](Stream stream) {
        kernel->launch(weights.inputs().subspan(how.input, 1), {&output, 1}, nullptr, stream);
      });
      return memory;
    };
    const std::string layout =
        fmt::format("{} by {}, and {} zeros", TensorType{how.view.output, how.dtype}.text(),
                    value_text(how.view.strides), how.zeros);
    substitutes.push_back(
        {.input = how.input, .packed = weights.packed_on_device(how.input, layout, bytes, pack)});
    plan.pack.parts.push_back({how.input});
  }
  if (substitutes.empty()) return plan;
  plan.call = [substitutes, inner = std::move(plan.call)](const Call& call) {
    std::array<const void*, max_inputs> inputs;
    std::ranges::copy(call.inputs, inputs.begin());
    for (const Substitute& substitute : substitutes) {
      inputs[substitute.input] = substitute.packed.get();
      if (substitute.packed) continue;
      void* const output = static_cast<std::byte*>(call.workspace) + substitute.offset;
      substitute.kernel->launch(call.inputs.subspan(substitute.input, 1), {&output, 1}, nullptr, call.stream);
      inputs[substitute.input] = output;
    }
    inner({{inputs.data(), call.inputs.size()}, call.outputs, call.workspace, call.stream});
  };
  return plan;
}

}  // namespace temper::inline schedules

// Tables, and all that is done with a plan once it is made.
#include <algorithm>
#include <array>

#include "api/handles.h"
#include "api/status.h"
#include "api/tensors.h"
#include "core/arithmetic.h"
#include "device/device_memory.h"
#include "schedules/dispatch/table/table_file.h"

namespace temper::api {
namespace {

static_assert(TEMPER_WORKSPACE_ALIGNMENT == workspace_alignment);

NetworkSize size_for(const Executable& executable, DlTensors inputs, DlTensors outputs) {
  check_count(inputs.data(), inputs.size(), executable.network().inputs, "input");
  check_count(outputs.data(), outputs.size(), executable.network().outputs, "output");
  return checked_size(executable, inputs);
}

void run_on_loan(const TemperPlan& plan, NetworkSize size, Call call) {
  std::unique_lock lock(plan.mutex);
  if (plan.idle.empty())
    plan.idle.push_back(allocate_on(plan.executable.target(), plan.executable.workspace_bytes()));
  std::shared_ptr<std::byte> workspace = std::move(plan.idle.back());
  plan.idle.pop_back();
  lock.unlock();
  call.workspace = workspace.get();
  plan.executable.run(size.variant, call, size.below);
  lock.lock();
  plan.idle.push_back(std::move(workspace));
}

void check_workspace(const Executable& executable, std::span<const std::byte> workspace) {
  const int64_t needed = executable.workspace_bytes();
  if (workspace.data() == nullptr && needed > 0 && executable.target().gpu)
    reject("on a GPU, a call needs a workspace of {} bytes", needed);
  if (workspace.data() != nullptr && workspace.size() < static_cast<size_t>(needed))
    reject("the workspace has {} bytes, but the plan needs {}", workspace.size(), needed);
  if (reinterpret_cast<uintptr_t>(workspace.data()) % workspace_alignment != 0)
    reject("the workspace must start on a multiple of {} bytes", workspace_alignment);
}

void call_plan(const TemperPlan& plan, DlTensors inputs, DlTensors outputs, std::span<std::byte> workspace,
               Stream stream) {
  const Executable& executable = plan.executable;
  const NetworkSize size = size_for(executable, inputs, outputs);
  check_workspace(executable, workspace);
  check_outputs(executable, size, inputs, outputs,
                workspace.first(workspace.empty() ? 0 : executable.workspace_bytes()));
  std::array<const void*, max_ports> read;
  std::array<void*, max_ports> written;
  std::ranges::transform(inputs, read.begin(), data_of);
  std::ranges::transform(outputs, written.begin(), data_of);
  const Call call{{read.data(), inputs.size()}, {written.data(), outputs.size()}, workspace.data(), stream};
  workspace.empty() && executable.workspace_bytes() > 0 ? run_on_loan(plan, size, call)
                                                        : executable.run(size.variant, call, size.below);
}

}  // namespace
}  // namespace temper::api

using temper::api::guarded;
using temper::api::required;

const char* temper_version() { return TEMPER_VERSION; }

TemperStatus temper_table_load(const char* path, TemperTable** table) {
  return guarded([&] {
    required(table, "table") = nullptr;
    *table = new TemperTable{temper::read_table(&required(path, "path"), temper::api::registry().ops())};
  });
}

void temper_table_free(TemperTable* table) { delete table; }
void temper_plan_free(TemperPlan* plan) { delete plan; }

const char* const* temper_plan_inputs(const TemperPlan* plan) {
  return plan != nullptr ? plan->inputs.data() : nullptr;
}
const char* const* temper_plan_outputs(const TemperPlan* plan) {
  return plan != nullptr ? plan->outputs.data() : nullptr;
}
const char* temper_plan_describe(const TemperPlan* plan) {
  return plan != nullptr ? plan->description.c_str() : nullptr;
}

size_t temper_plan_workspace_bytes(const TemperPlan* plan) {
  return plan != nullptr ? temper::round_up(plan->executable.workspace_bytes(), temper::workspace_alignment)
                         : 0;
}

TemperStatus temper_plan_infer(const TemperPlan* plan, const DLTensor* inputs, size_t input_count,
                               DLTensor* outputs, size_t output_count) {
  return guarded([&] {
    const temper::Executable& executable = required(plan, "plan").executable;
    const temper::NetworkSize size =
        temper::api::size_for(executable, {inputs, input_count}, {outputs, output_count});
    for (size_t i = 0; i < output_count; ++i) {
      const temper::TensorType& type = executable.network().variants[size.variant].outputs[i];
      const int64_t* const shape = size.below == 0 ? type.shape.data()
                                                   : plan->smaller_shapes[size.variant][i].data() +
                                                         (size.below - 1) * std::ssize(type.shape);
      outputs[i] = {.device = temper::dl_device_of(executable.target().device),
                    .ndim = static_cast<int>(type.shape.size()),
                    .dtype = temper::dl_dtype_of(type.dtype),
                    .shape = const_cast<int64_t*>(shape)};
    }
  });
}

TemperStatus temper_plan_call(const TemperPlan* plan, const DLTensor* inputs, size_t input_count,
                              const DLTensor* outputs, size_t output_count, void* workspace,
                              size_t workspace_bytes, void* stream) {
  return guarded([&] {
    temper::api::call_plan(required(plan, "plan"), {inputs, input_count}, {outputs, output_count},
                           {static_cast<std::byte*>(workspace), workspace != nullptr ? workspace_bytes : 0},
                           stream);
  });
}

TemperStatus temper_plan_synchronize(const TemperPlan* plan, void* stream) {
  return guarded([&] { required(plan, "plan").executable.synchronize(stream); });
}

TemperStatus temper_plan_set_weight(TemperPlan* plan, const char* name, const DLTensor* weight) {
  return guarded([&] {
    temper::Executable& executable = required(plan, "plan").executable;
    const temper::TensorType& type = executable.weight_type(&required(name, "name"));
    temper::api::check_tensor(required(weight, "weight"), temper::SizedType(type), executable.target().device,
                              "weight", name);
    executable.replace_weight(name, temper::data_of(*weight));
  });
}

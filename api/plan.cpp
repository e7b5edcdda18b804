#include "api/plan.h"

#include <algorithm>

#include "device/device_memory.h"

namespace {

std::vector<const char*> c_names(const temper::Names& names) {
  std::vector<const char*> list(names.size() + 1);
  std::ranges::transform(names, list.begin(), &std::string::c_str);
  return list;
}

}  // namespace

TemperPlan::TemperPlan(temper::Target target, temper::Names inputs, temper::Names outputs)
    : target_(std::move(target)),
      inputs_(std::move(inputs)),
      outputs_(std::move(outputs)),
      input_list_(c_names(inputs_)),
      output_list_(c_names(outputs_)) {}

void TemperPlan::describe(const temper::Json& fields) {
  temper::Json json{{"target", target_.text()}, {"threads", target_.threads}};
  json.update(fields);
  description_ = temper::json_text(json);
}

void TemperPlan::check_inputs(temper::api::DlTensors inputs) const {
  temper::api::check_count(inputs.data(), inputs.size(), inputs_, "input");
}

void TemperPlan::check_counts(temper::api::DlTensors inputs, temper::api::DlTensors outputs) const {
  check_inputs(inputs);
  temper::api::check_count(outputs.data(), outputs.size(), outputs_, "output");
}

DLTensor TemperPlan::form_of(temper::DType dtype, std::span<const int64_t> shape) const {
  return {.device = temper::dl_device_of(target_.device),
          .ndim = static_cast<int>(shape.size()),
          .dtype = temper::dl_dtype_of(dtype),
          .shape = const_cast<int64_t*>(shape.data())};
}

void TemperPlan::check_workspace(std::span<const std::byte> workspace, int64_t needed) const {
  if (workspace.data() == nullptr && needed > 0 && target_.gpu)
    temper::reject("on a GPU, a call needs a workspace of {} bytes", needed);
  if (workspace.data() != nullptr && workspace.size() < static_cast<size_t>(needed))
    temper::reject("the workspace has {} bytes, but the plan needs {}", workspace.size(), needed);
  if (reinterpret_cast<uintptr_t>(workspace.data()) % temper::workspace_alignment != 0)
    temper::reject("the workspace must start on a multiple of {} bytes", temper::workspace_alignment);
}

void TemperPlan::run_with(const Arguments& arguments, int64_t needed,
                          temper::FunctionRef<void(const temper::Call&)> run) const {
  std::array<const void*, temper::max_ports> read;
  std::array<void*, temper::max_ports> written;
  std::ranges::transform(arguments.inputs, read.begin(), temper::data_of);
  std::ranges::transform(arguments.outputs, written.begin(), temper::data_of);
  temper::Call call{{read.data(), arguments.inputs.size()},
                    {written.data(), arguments.outputs.size()},
                    arguments.workspace.data(),
                    arguments.stream};
  if (!arguments.workspace.empty() || needed == 0) return run(call);

  std::unique_lock lock(mutex_);
  if (idle_.empty()) idle_.emplace_back();
  Loan loan = std::move(idle_.back());
  idle_.pop_back();
  lock.unlock();
  if (loan.bytes < needed) {
    // One that has grown may go on growing, a little with each call.
    loan.bytes = std::max(needed, loan.bytes + loan.bytes / 2);
    loan.memory.reset();
    loan.memory = temper::allocate_on(target_, loan.bytes);
  }
  call.workspace = loan.memory.get();
  run(call);
  lock.lock();
  idle_.push_back(std::move(loan));
}

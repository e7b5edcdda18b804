// What a plan does for the C ABI. There are two kinds: one whose sizes were all declared and prepared as it
// was made, and a model's whose sizes are open.
#pragma once

#include <mutex>

#include "api/tensors.h"
#include "core/json.h"
#include "schedules/network/executable.h"
#include "schedules/network/sized/sized_executable.h"

struct TemperPlan {
 public:
  struct Arguments {
    temper::api::DlTensors inputs;
    temper::api::DlTensors outputs;
    std::span<std::byte> workspace;  // Null if the plan is to lend one.
    temper::Stream stream;
  };

  TemperPlan(const TemperPlan&) = delete;
  TemperPlan& operator=(const TemperPlan&) = delete;
  virtual ~TemperPlan() = default;

  const char* const* input_list() const { return input_list_.data(); }
  const char* const* output_list() const { return output_list_.data(); }
  const std::string& description() const { return description_; }

  void check_inputs(temper::api::DlTensors inputs) const;
  void check_counts(temper::api::DlTensors inputs, temper::api::DlTensors outputs) const;

  // These take tensors whose counts have been checked.
  virtual void infer(temper::api::DlTensors inputs, std::span<DLTensor> outputs) const = 0;
  virtual int64_t workspace_for(temper::api::DlTensors inputs) const = 0;
  virtual void call(const Arguments& arguments) const = 0;

  virtual int64_t workspace_bytes() const = 0;
  virtual void synchronize(temper::Stream stream) const = 0;
  virtual void set_weight(std::string_view name, const DLTensor& weight) = 0;

 protected:
  TemperPlan(temper::Target target, temper::Names inputs, temper::Names outputs);

  const temper::Target& target() const { return target_; }
  const temper::Names& input_names() const { return inputs_; }
  const temper::Names& output_names() const { return outputs_; }

  // Adds the target and the threads.
  void describe(const temper::Json& fields);

  DLTensor form_of(temper::DType dtype, std::span<const int64_t> shape) const;
  void check_workspace(std::span<const std::byte> workspace, int64_t needed) const;

  // With the caller's workspace, or else with one on loan.
  void run_with(const Arguments& arguments, int64_t needed,
                temper::FunctionRef<void(const temper::Call&)> run) const;

 private:
  struct Loan {
    std::shared_ptr<std::byte> memory;
    int64_t bytes = 0;
  };

  temper::Target target_;
  temper::Names inputs_;
  temper::Names outputs_;
  std::vector<const char*> input_list_;
  std::vector<const char*> output_list_;
  std::string description_;
  mutable std::mutex mutex_;
  mutable std::vector<Loan> idle_;  // The workspaces that it lends, while no call has them.
};

namespace temper::api {

// Parts of a description.
Json port_json(const std::string& name, const TensorType& last, const TensorType& first);
Json node_json(const std::string& name, const Workload& pass, std::string_view source,
               const Candidate& chosen);

std::unique_ptr<TemperPlan> declared_plan(const Registry& registry, const Target& target, Network network,
                                          const Choose& choose, const ExecutableOptions& options);

struct OpenPlanOptions {
  bool keeps_past = false;
  std::shared_ptr<const Instance> typical;  // What the description's nodes are of, if any.
  // Where `dims` leaves nothing open: its count of combinations, and the least. `typical` is then the
  // largest.
  std::optional<double> count;
  Integers least;
};

std::unique_ptr<TemperPlan> open_plan(std::unique_ptr<SizedExecutable> executable,
                                      const OpenPlanOptions& options);

}  // namespace temper::api

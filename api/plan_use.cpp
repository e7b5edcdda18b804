// Tables, and all that is done with a plan once it is made.
#include "api/handles.h"
#include "api/status.h"
#include "core/arithmetic.h"
#include "schedules/dispatch/table/table_file.h"

static_assert(TEMPER_WORKSPACE_ALIGNMENT == temper::workspace_alignment);

using temper::api::guarded;
using temper::api::required;

const char* temper_version() { return TEMPER_VERSION; }

TemperStatus temper_table_load(const char* path, TemperTable** table) {
  return guarded([&] {
    required(table, "table") = nullptr;
    *table = new TemperTable{std::make_shared<const temper::Table>(
        temper::read_table(&required(path, "path"), temper::api::registry().ops()))};
  });
}

void temper_table_free(TemperTable* table) { delete table; }
void temper_plan_free(TemperPlan* plan) { delete plan; }

const char* const* temper_plan_inputs(const TemperPlan* plan) {
  return plan != nullptr ? plan->input_list() : nullptr;
}
const char* const* temper_plan_outputs(const TemperPlan* plan) {
  return plan != nullptr ? plan->output_list() : nullptr;
}
const char* temper_plan_describe(const TemperPlan* plan) {
  return plan != nullptr ? plan->description().c_str() : nullptr;
}

size_t temper_plan_workspace_bytes(const TemperPlan* plan) {
  return plan != nullptr ? temper::round_up(plan->workspace_bytes(), temper::workspace_alignment) : 0;
}

TemperStatus temper_plan_workspace_for(const TemperPlan* plan, const DLTensor* inputs, size_t input_count,
                                       size_t* bytes) {
  return guarded([&] {
    required(plan, "plan").check_inputs({inputs, input_count});
    required(bytes, "bytes") =
        temper::round_up(plan->workspace_for({inputs, input_count}), temper::workspace_alignment);
  });
}

TemperStatus temper_plan_infer(const TemperPlan* plan, const DLTensor* inputs, size_t input_count,
                               DLTensor* outputs, size_t output_count) {
  return guarded([&] {
    required(plan, "plan").check_counts({inputs, input_count}, {outputs, output_count});
    plan->infer({inputs, input_count}, {outputs, output_count});
  });
}

TemperStatus temper_plan_call(const TemperPlan* plan, const DLTensor* inputs, size_t input_count,
                              const DLTensor* outputs, size_t output_count, void* workspace,
                              size_t workspace_bytes, void* stream) {
  return guarded([&] {
    required(plan, "plan").check_counts({inputs, input_count}, {outputs, output_count});
    plan->call({{inputs, input_count},
                {outputs, output_count},
                {static_cast<std::byte*>(workspace), workspace != nullptr ? workspace_bytes : 0},
                stream});
  });
}

TemperStatus temper_plan_synchronize(const TemperPlan* plan, void* stream) {
  return guarded([&] { required(plan, "plan").synchronize(stream); });
}

TemperStatus temper_plan_set_weight(TemperPlan* plan, const char* name, const DLTensor* weight) {
  return guarded(
      [&] { required(plan, "plan").set_weight(&required(name, "name"), required(weight, "weight")); });
}

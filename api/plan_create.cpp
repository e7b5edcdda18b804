// A plan for a workload.
#include "api/handles.h"
#include "api/status.h"
#include "api/tensors.h"
#include "device/device_memory.h"
#include "schedules/ops/expansion.h"
#include "schedules/ops/notation.h"
#include "schedules/ops/suite.h"

namespace temper::api {
namespace {

// The NAME=VALUE words for each op.
std::vector<Names> attribute_words(const TemperValue* given) {
  if (given == nullptr) return {};
  std::vector<Names> stages;
  for (const TemperValue& stage : given->kind == TEMPER_LIST ? items_of(*given) : std::span(given, 1)) {
    Names& own = stages.emplace_back();
    for (const auto& entry : map_of(&stage)) {
      if (entry.first.find('=') != std::string::npos) reject("{} is no attribute's name", quote(entry.first));
      own.push_back(entry.first + "=" +
                    rejecting_at(printable(entry.first), [&] { return typed_text(*entry.second); }));
    }
  }
  return stages;
}

Names with_attributes(const Names& tokens, std::span<const Names> stages) {
  Names all;
  for (size_t i = 0; i <= tokens.size(); ++i) {
    if (!stages.empty() && (i == tokens.size() || lower(tokens[i]) == "then")) {
      all.insert(all.end(), stages.front().begin(), stages.front().end());
      stages = stages.subspan(1);
    }
    if (i < tokens.size()) all.push_back(tokens[i]);
  }
  if (!stages.empty()) reject("attributes has more maps than the workload has ops");
  return all;
}

// Checks the caller's tensors against the network's constants, and has those loaded from them.
void attach_weights(Network& network, const ValueMap& given, const PlanOptions& options) {
  for (NetworkConstant& weight : network.constants) {
    const TemperValue& value = *given.at(weight.name);
    if (value.kind != TEMPER_TENSOR) reject("weight {} must be a tensor", quote(weight.name));
    check_tensor(required(value.tensor, "a weight's tensor"), SizedType(weight.type), options.target().device,
                 "weight", weight.name);
    weight.load = [from = data_of(*value.tensor), bytes = weight.type.bytes()](const Target& target,
                                                                               std::byte* to) {
      wait_for_device(target);
      copy_on(target, to, from, bytes);
    };
  }
}

TemperPlan* create_plan(const TemperTable* table, std::string_view text, const PlanOptions& options) {
  require_utf8(text);
  if (text.size() > max_line_bytes)
    reject("the workload is longer than the limit of {} bytes", max_line_bytes);
  const std::vector<Names> attributes =
      rejecting_at("attributes", [&] { return attribute_words(options.find("attributes")); });
  const Expansion sizes(text, max_variants);
  const auto workload_at = [&](int64_t index) {
    return parse_workload(registry().ops(), with_attributes(tokenize(sizes.at(index)), attributes));
  };
  const ValueMap given = rejecting_at("weights", [&] { return map_of(options.find("weights")); });
  std::vector<NetworkConstant> weights;
  weights.reserve(given.size());
  for (const auto& [name, value] : given) weights.push_back({.name = name});

  PlanMaker maker(table, options, sizes.size());
  Network network = maker.ranges().network_over(sizes, workload_at, std::move(weights));
  attach_weights(network, given, options);
  for (int64_t i = 0; maker.logs_misses() && i < sizes.size(); ++i) {
    const Workload workload = workload_at(i);
    maker.note_misses(network_of({&workload, 1}, {}).variants.front());
  }
  return maker.make(std::move(network), {.fixes_weights = true});
}

}  // namespace
}  // namespace temper::api

TemperStatus temper_plan_create(const TemperTable* table, const char* workload, const TemperValue* options,
                                TemperPlan** plan) {
  namespace api = temper::api;
  return api::guarded([&] {
    api::required(plan, "plan") = nullptr;
    const api::PlanOptions given(options, {"weights", "attributes"});
    *plan = api::create_plan(table, &api::required(workload, "workload"), given);
  });
}

#include "bench/inspect/catalog.h"

#include <algorithm>

#include "graph/executors/executors.h"
#include "import/suites/builtin_suites.h"
#include "schedules/ops/notation.h"
#include "schedules/ops/suite.h"

namespace temper::bench {
namespace {

Json describe_options(const std::vector<Option>& options) {
  Json list = Json::array();
  for (const Option& option : options) {
    list.push_back({{"name", option.name},
                    {"type", option.type_text()},
                    {"default", option.fallback ? Json(value_text(*option.fallback)) : Json()},
                    {"help", option.help}});
  }
  return list;
}

Json describe_implementations(const Registry& registry, const OpSchema& op, const Target& target) {
  const Workload example = parse_workload(registry.ops(), op.name + " " + op.example);
  const Strategy strategy = registry.strategy(op.family)(target);
  Json list = Json::array();
  for (const Strategy::Member& member : strategy.members()) {
    const Implementation& implementation = *member.implementation;
    if (std::ranges::count(implementation.devices, target.device) == 0) continue;
    if (implementation.is_from_plugin() && implementation.only_op != op.name) continue;
    Json knobs = Json::array();
    for (const Knob& knob : implementation.space(example, target).knobs) {
      knobs.push_back({{"name", knob.name}, {"values", values_text(knob)}, {"help", knob.help}});
    }
    list.push_back({{"name", implementation.name},
                    {"plevel", member.plevel},
                    {"extern", implementation.is_extern},
                    {"summary", implementation.summary},
                    {"knobs", knobs}});
  }
  return list;
}

Json describe_op(const Registry& registry, const std::string& name, const Target& target) {
  const auto op = registry.ops().find(name);
  Json types = Json::object();
  for (const TypeVariable& variable : op->types) {
    for (const DType dtype : variable.allowed) types[variable.name].push_back(name_of(dtype));
  }
  Json operand_types = Json::object();
  for (const auto* operands : {&op->inputs, &op->outputs}) {
    for (const Operand& operand : *operands) operand_types[operand.name] = operand.type;
  }
  return {{"name", op->name},
          {"since_version", op->since_version},
          {"summary", op->summary},
          {"inputs", operands_text(op->inputs)},
          {"outputs", operands_text(op->outputs)},
          {"operand_types", operand_types},
          {"types", types},
          {"example", op->name + " " + op->example},
          {"attributes", describe_options(op->attributes)},
          {"implementations", describe_implementations(registry, *op, target)}};
}

Json describe_target(const TargetKind& kind) {
  return {{"name", kind.name},
          {"summary", kind.summary},
          {"keys", kind.keys},
          {"options", describe_options(kind.options)}};
}

Json describe_suite(const OpTable& ops, const importer::BuiltinSuite& suite) {
  const SuiteText text{suite.name, suite.text};
  Json workloads = Json::array();
  for (const SuiteItem& item : parse_suite(ops, {&text, 1})) {
    workloads.push_back({{"workload", item.workload.text()}, {"name", item.label}, {"count", item.count}});
  }
  return {{"name", suite.name}, {"summary", suite.summary()}, {"workloads", workloads}, {"text", suite.text}};
}

}  // namespace

Json catalog(const Registry& registry, const Target& target) {
  Json all;
  for (const std::string& name : registry.ops().names())
    all["ops"].push_back(describe_op(registry, name, target));
  for (const TargetKind& kind : target_kinds()) all["targets"].push_back(describe_target(kind));
  for (const importer::BuiltinSuite& suite : importer::builtin_suites())
    all["suites"].push_back(describe_suite(registry.ops(), suite));
  for (const graph::ExecutorKind& kind : graph::executor_kinds())
    all["executors"].push_back(
        {{"name", kind.name}, {"summary", kind.summary}, {"options", describe_options(kind.options)}});
  return all;
}

}  // namespace temper::bench

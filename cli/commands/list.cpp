#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/commands/commands.h"
#include "cli/flags/selection.h"
#include "cli/print/output.h"
#include "graph/executors/executors.h"
#include "import/suites/builtin_suites.h"
#include "schedules/ops/notation.h"
#include "schedules/ops/suite.h"

namespace temper::cli {
namespace {

// Everything is described as JSON first, and the text is printed from that, so the two say the same.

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

Json describe_all(const Registry& registry, const Target& target) {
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

std::string field(const Json& json, const char* name) { return json.at(name).get<std::string>(); }

void print_options(const Json& options) {
  Columns columns("lll", "  ");
  for (const Json& option : options) {
    std::string help = field(option, "help");
    if (option.at("default").is_null()) {
      help += help.empty() ? "required" : "; required";
    } else if (!field(option, "default").empty()) {
      help += (help.empty() ? "default " : "; default ") + field(option, "default");
    }
    columns.add({field(option, "name"), field(option, "type"), help});
  }
  fmt::print("{}", columns.text());
}

void print_op(const Json& op) {
  fmt::print("{}({}) -> {}: {}\n", field(op, "name"), field(op, "inputs"), field(op, "outputs"),
             field(op, "summary"));
  for (const auto& [variable, dtypes] : op.at("types").items()) {
    Names operands;
    for (const auto& [operand, type] : op.at("operand_types").items()) {
      if (type == variable) operands.push_back(operand);
    }
    fmt::print("  dtype of {}: {}\n", join(operands), join(dtypes.get<Names>(), "|"));
  }
  print_options(op.at("attributes"));
  fmt::print("  for example: {}\n", field(op, "example"));
}

void print_implementations(const Json& op) {
  for (const Json& implementation : op.at("implementations")) {
    fmt::print("\n{} (plevel {}{}): {}\n", field(implementation, "name"), implementation.at("plevel").dump(),
               implementation.at("extern") == true ? ", extern" : "", field(implementation, "summary"));
    Columns columns("lll", "  ");
    for (const Json& knob : implementation.at("knobs")) {
      columns.add({field(knob, "name"), field(knob, "values"), field(knob, "help")});
    }
    fmt::print("{}", columns.text());
  }
}

// A target or an executor.
void print_kind(const Json& kind) {
  fmt::print("{}: {}\n", field(kind, "name"), field(kind, "summary"));
  if (kind.contains("keys"))
    fmt::print("  keys: {}\n", kind.at("keys").empty() ? "none" : join(kind.at("keys").get<Names>()));
  print_options(kind.at("options"));
}

void print_summaries(const Json& items, const std::string& indent) {
  Columns columns("ll", indent);
  for (const Json& item : items) columns.add({field(item, "name"), field(item, "summary")});
  fmt::print("{}", columns.text());
}

void print_group(const std::string& group, const Json& items) {
  if (group == "suites") return print_summaries(items, "");
  for (const Json& item : items) {
    if (&item != &items.front()) fmt::print("\n");
    group == "ops" ? print_op(item) : print_kind(item);
  }
}

void print_item(const std::string& group, const Json& item) {
  if (group == "suites") return fmt::print("{}", field(item, "text"));
  if (group != "ops") return print_kind(item);
  print_op(item);
  print_implementations(item);
}

void list(const Json& all, const std::string& name, bool json) {
  if (name.empty() && json) return print_json(all);
  Names known;
  for (const auto& [group, items] : all.items()) {
    if (name.empty()) {
      fmt::print("{}\n", group);
      print_summaries(items, "  ");
    }
    if (same_name(name, known.emplace_back(group)))
      return json ? print_json(items) : print_group(group, items);
    for (const Json& item : items) {
      if (same_name(name, known.emplace_back(field(item, "name"))))
        return json ? print_json(item) : print_item(group, item);
    }
  }
  if (!name.empty()) reject("{}", unknown_name("name", name, known));
}

struct ListFlags {
  std::string name;
  tuner::TargetOptions target;
  bool json = false;
};

}  // namespace

void add_list(Flags& parent, const Registry& registry) {
  Flags& flags = parent.command("list", "What exists, with its options, types and defaults");
  const auto given = std::make_shared<ListFlags>();
  flags.text("NAME", "", given->name, "ops, targets, suites or executors, or the name of one");
  declare_target(flags, given->target);
  flags.flag("--json", given->json, "Print JSON");
  flags.on_run([given, &registry] {
    list(describe_all(registry, given->target.resolve()), given->name, given->json);
    return exit_fine;
  });
}

}  // namespace temper::cli

// `temper list`: the catalog of ops, targets, suites and executors, whole or in part.

#include "bench/inspect/catalog.h"
#include "cli/commands/commands.h"

namespace temper::cli {
namespace {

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
  print(columns);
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
    fmt::print("\n{} (plevel {}{}): {}\n", field(implementation, "name"),
               implementation.at("plevel").get<int>(), implementation.at("extern") == true ? ", extern" : "",
               field(implementation, "summary"));
    Columns columns("lll", "  ");
    for (const Json& knob : implementation.at("knobs")) {
      columns.add({field(knob, "name"), field(knob, "values"), field(knob, "help")});
    }
    print(columns);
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
  print(columns);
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

void print_catalog(const Json& all, const std::string& name, bool json) {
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
  const Registry& registry;
  std::string name;
  tuner::TargetOptions target;
};

int run_list(const ListFlags& request, bool json) {
  print_catalog(bench::catalog(request.registry, request.target.resolve()), request.name, json);
  return exit_fine;
}

}  // namespace

void add_list(Flags& parent, const Registry& registry) {
  auto [flags, request, json] = add_command(
      parent, "list", "What exists, with its options, types and defaults", ListFlags{registry}, run_list);
  flags.text("NAME", "", request.name, "ops, targets, suites or executors, or the name of one");
  declare_target(flags, request.target);
  flags.flag("--json", json, "Print JSON");
}

}  // namespace temper::cli

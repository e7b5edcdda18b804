#include "import/import.h"

#include <nlohmann/json.hpp>

#include "cli/commands/commands.h"
#include "cli/flags/selection.h"
#include "cli/print/output.h"
#include "cli/print/progress.h"

namespace temper::cli {
namespace {

struct ImportFlags {
  std::string file;
  Names dims;
  bool json = false;
};

// It is the workload's text, which a repeat follows with _2, _3 and so on.
bool is_default_label(const std::string& label, const std::string& workload) {
  return label == workload ||
         (label.starts_with(workload + "_") && to_integer(label.substr(workload.size() + 1)));
}

importer::Imported merged_suite(const OpTable& ops, const SuiteText& text) {
  importer::Imported imported{.format = "a suite", .has_labels = true};
  for (const SuiteItem& item : merge_duplicates(parse_suite(ops, {&text, 1}))) {
    const std::string workload = item.workload.text();
    imported.calls.push_back({workload + (item.cache == Cache::cold ? " cache=cold" : ""),
                              is_default_label(item.label, workload) ? "" : item.label, item.count});
  }
  return imported;
}

Json imported_json(const importer::Imported& imported) {
  Json json{{"format", imported.format},
            {"workloads", Json::array()},
            {"left_out", Json::array()},
            {"notes", imported.notes}};
  for (const importer::ImportedCall& call : imported.calls)
    json["workloads"].push_back(
        {{"workload", call.workload}, {"name", imported.label_of(call)}, {"count", call.count}});
  for (const auto& [op, reason, count] : imported.left_out)
    json["left_out"].push_back({{"op", printable(op)}, {"reason", printable(reason)}, {"count", count}});
  return json;
}

int run_import(const OpTable& ops, const ImportFlags& given) {
  if (given.file.empty()) reject("give a FILE: an ONNX model, a log, a PyTorch trace or a benchdnn list");
  importer::Imported imported = importer::import_file(ops, given.file, given.dims);
  if (!given.dims.empty() && !imported.is_model)
    reject("--dim is for a model, and {} is not one", given.file);
  if (imported.format.empty()) imported = merged_suite(ops, {given.file, std::move(imported.suite)});
  given.json ? print_json(imported_json(imported)) : fmt::print("{}", imported.suite_text());
  fmt::print(stderr, "{}: {}\n", given.file, imported.summary());
  return exit_fine;
}

}  // namespace

void add_import(Flags& parent, const Registry& registry) {
  Flags& flags = parent.command("import", "Print the workloads of a model or a log, as a suite");
  const auto given = std::make_shared<ImportFlags>();
  flags.text("FILE", "", given->file,
             "An ONNX model, a PyTorch trace, a benchdnn list, or a log of oneDNN, cuBLASLt, rocBLAS, "
             "hipBLASLt or TunableOp");
  declare_dims(flags, given->dims);
  flags.flag("--json", given->json, "Print JSON, with what was left out");
  flags.on_run([given, &registry] { return run_import(registry.ops(), *given); });
}

}  // namespace temper::cli

// `temper import`: the workloads of a model or a log, as a suite.

#include "import/import.h"
#include "cli/commands/commands.h"

namespace temper::cli {
namespace {

struct ImportFlags {
  const Registry& registry;
  std::string file;
  Names dims;
};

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

int run_import(const ImportFlags& request, bool json) {
  if (request.file.empty()) reject("give a FILE: an ONNX model, a log, a PyTorch trace or a benchdnn list");
  const importer::Imported imported =
      importer::import_calls(request.registry.ops(), request.file, request.dims);
  json ? print_json(imported_json(imported)) : fmt::print("{}", imported.suite_text());
  fmt::print(stderr, "{}: {}\n", request.file, imported.summary());
  return exit_fine;
}

}  // namespace

void add_import(Flags& parent, const Registry& registry) {
  auto [flags, request, json] =
      add_command(parent, "import", "Print the workloads of a model or a log, as a suite",
                  ImportFlags{registry}, run_import);
  flags.text("FILE", "", request.file,
             "An ONNX model, a PyTorch trace, a benchdnn list, or a log of oneDNN, cuBLASLt, rocBLAS, "
             "hipBLASLt or TunableOp");
  declare_dims(flags, request.dims);
  flags.flag("--json", json, "Print JSON, with what was left out");
}

}  // namespace temper::cli

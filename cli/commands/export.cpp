// `temper export`: a CMake project that runs a model or a suite without temper.

#include "bench/models/export.h"
#include "cli/commands/commands.h"

namespace temper::cli {
namespace {

int run_export(const bench::ExportRequest& request, bool json) {
  const auto [name, header, entries, workspace_bytes] = bench::export_project(request, ProgressLine());
  if (json) {
    print_json(
        {{"name", name}, {"header", header}, {"entries", entries}, {"workspace_bytes", workspace_bytes}});
  } else {
    fmt::print(stderr, "wrote {}, with {} and a workspace of {}; link {}::{}, and see {}\n", request.out,
               counted(std::ssize(entries), "function"), format_bytes(static_cast<double>(workspace_bytes)),
               name, name, header);
  }
  return exit_fine;
}

}  // namespace

void add_export(Flags& parent, const Registry& registry) {
  auto [flags, request, json] = add_command(
      parent, "export", "Write a CMake project that runs a model or a suite, with its kernels fixed",
      bench::ExportRequest{registry}, run_export);
  declare_sources(flags, request.sources);
  declare_executor(flags, request.executor, "aot");
  flags.text("--out", "FOLDER", request.out, "Where to write it");
  flags.text("--name", "NAME", request.name,
             "Of the library, its header and its functions; default: the SOURCE's");
  declare_selector(flags, request.selector);
  declare_scope(flags, request.scope, json);
}

}  // namespace temper::cli

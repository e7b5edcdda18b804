#include <nlohmann/json.hpp>

#include "cli/commands/commands.h"
#include "cli/flags/selection.h"
#include "cli/networks.h"
#include "cli/print/output.h"
#include "cli/print/progress.h"
#include "graph/executors/aot/project.h"
#include "graph/executors/executors.h"
#include "import/import.h"

namespace temper::cli {
namespace {

struct ExportFlags {
  Sources sources;
  std::string executor;
  std::string out;
  std::string name;
  ScopeFlags scope;
  ChooserFlags chooser;
};

class Exporter {
 public:
  Exporter(const Scope& scope, const ExportFlags& given, aot::Project& project)
      : chooser_(scope.registry, given.chooser), project_(project) {
    const Path first = given.sources.names.front();
    if (given.sources.names.size() == 1 && importer::is_model_file(first)) {
      const auto model = std::make_shared<const graph::Model>(graph::read_model(first));
      const Executable& executable =
          make(scope, load_model(scope.registry.ops(), first, model, given.sources.dims));
      for (size_t i = 0; const NetworkVariant& variant : executable.network().variants)
        add(variant.sizes, "", executable, i++);
    } else {
      const Suite suite = load_sources(scope, given.sources, ProgressLine());
      if (suite.size() > aot::max_kernels)
        reject("it has more workloads than the limit of {}", aot::max_kernels);
      for (const SuiteItem& item : suite) {
        add(suite.size() > 1 ? item.label : "", item.workload.text(),
            make(scope.with(item.cache), network_of({&item.workload, 1}, {})), 0);
      }
    }
    chooser_.account_for_misses();
  }

 private:
  const Executable& make(const Scope& scope, Network network) {
    return *executables_.emplace_back(
        make_executable(scope, chooser_, std::move(network), aot::executable_options(project_.options)));
  }

  void add(const std::string& label, const std::string& comment, const Executable& executable,
           size_t variant) {
    project_.entries.push_back(
        aot::entry_of(namer_(project_.name + " " + label), comment, executable, variant));
  }

  Chooser chooser_;
  aot::Project& project_;
  aot::Namer namer_;
  std::vector<std::unique_ptr<Executable>> executables_;
};

std::string project_name(const ExportFlags& given) {
  if (!given.name.empty()) {
    if (aot::identifier(given.name) != given.name)
      reject("--name {} must be a C name in lower case, such as {}", quote(given.name),
             aot::identifier(given.name));
    return given.name;
  }
  const Path first = given.sources.names.front();
  std::error_code ignored;
  return aot::identifier(exists(first, ignored) ? first.stem().string()
                                                : split(trim(first.string()), " ").front());
}

int run_export(const Registry& registry, const ExportFlags& given) {
  const graph::Executor executor = graph::parse_executor(given.executor, "aot");
  Scope scope = given.scope.resolve(registry);
  if (scope.target.gpu) reject("aot writes code for a CPU, and the target is {}", scope.target.kind);
  scope.filter.no_extern = true;
  scope.filter.keeps_plugins = false;
  if (given.sources.names.empty()) reject("give a SOURCE: a model, a suite, or a quoted workload");
  if (given.out.empty()) reject("give --out, the folder to write");
  aot::check_folder(given.out);
  const std::unique_ptr<Device> device = open_device(scope.target);

  aot::Project project{project_name(given), executor.options};
  const Exporter exporter(scope, given, project);
  aot::write_project(project, given.out);
  const std::string header = (Path(given.out) / project.header_path()).string();
  if (given.scope.json) {
    print_json({{"name", project.name},
                {"header", header},
                {"entries", names_of(project.entries)},
                {"workspace_bytes", project.workspace_bytes()}});
  } else {
    fmt::print(stderr, "wrote {}, with {} and a workspace of {}; link {}::{}, and see {}\n", given.out,
               counted(std::ssize(project.entries), "function"),
               format_bytes(static_cast<double>(project.workspace_bytes())), project.name, project.name,
               header);
  }
  return exit_fine;
}

}  // namespace

void add_export(Flags& parent, const Registry& registry) {
  Flags& flags =
      parent.command("export", "Write a CMake project that runs a model or a suite, with its kernels fixed");
  const auto given = std::make_shared<ExportFlags>();
  declare_sources(flags, given->sources);
  declare_executor(flags, given->executor, "aot");
  flags.text("--out", "FOLDER", given->out, "Where to write it");
  flags.text("--name", "NAME", given->name,
             "Of the library, its header and its functions; default: the SOURCE's");
  given->chooser.declare(flags);
  given->scope.declare(flags);
  flags.on_run([given, &registry] { return run_export(registry, *given); });
}

}  // namespace temper::cli

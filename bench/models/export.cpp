#include "bench/models/export.h"

#include "bench/models/loading.h"
#include "graph/executors/aot/project.h"
#include "graph/executors/executors.h"
#include "import/import.h"

namespace temper::bench {
namespace {

std::string project_name(const ExportRequest& request) {
  if (!request.name.empty()) {
    if (aot::identifier(request.name) != request.name)
      reject("--name {} must be a C name in lower case, such as {}", quote(request.name),
             aot::identifier(request.name));
    return request.name;
  }
  const Path first = request.sources.names.front();
  std::error_code ignored;
  return aot::identifier(exists(first, ignored) ? first.stem().string()
                                                : split(trim(first.string()), " ").front());
}

}  // namespace

ExportResult export_project(const ExportRequest& request, const ProgressCallback& progress) {
  const graph::Executor executor = graph::parse_executor(request.executor, "aot");
  Scope scope = request.scope.resolve(request.registry);
  if (scope.target.gpu) reject("aot writes code for a CPU, and the target is {}", scope.target.kind);
  scope.filter.no_extern = true;
  scope.filter.keeps_plugins = false;
  if (request.sources.names.empty()) reject("give a SOURCE: a model, a suite, or a quoted workload");
  if (request.out.empty()) reject("give --out, the folder to write");
  aot::check_folder(request.out);
  const std::unique_ptr<Device> device = open_device(scope.target);

  aot::Project project{project_name(request), executor.options};
  Selector selector(scope.registry, request.selector, progress);
  std::vector<std::unique_ptr<Executable>> executables;  // The project's entries point into these.
  aot::Namer namer;
  const auto add = [&](Scope own, Network network, const std::string& label, const std::string& comment) {
    own.filter.exclude.emplace_back(
        "x86.unfused");  // It is several plans, and no kernel that can be written out.
    const Executable& executable = *executables.emplace_back(
        make_executable(own, selector, std::move(network), aot::executable_options(project.options)));
    for (size_t i = 0; const NetworkVariant& variant : executable.network().variants)
      project.entries.push_back(
          aot::entry_of(namer(project.name + " " + label + variant.sizes), comment, executable, i++));
  };
  const Names& names = request.sources.names;
  const Names& dims = request.sources.dims;
  if (names.size() == 1 && importer::is_model_file(names.front())) {
    add(scope, load_model(scope, names.front(), dims, {}, progress).network, "", "");
  } else {
    const Suite suite = load_sources(scope, request.sources, progress);
    if (suite.size() > aot::max_kernels)
      reject("it has more workloads than the limit of {}", aot::max_kernels);
    for (const SuiteItem& item : suite)
      add(scope.with(item.cache), network_of({&item.workload, 1}, {}), suite.size() > 1 ? item.label : "",
          item.workload.text());
  }
  selector.account_for_misses();
  aot::write_project(project, request.out);
  return {project.name, Path(request.out) / project.header_path(), names_of(project.entries),
          project.workspace_bytes()};
}

}  // namespace temper::bench

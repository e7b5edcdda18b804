#include "tuner/problems/kernel/kernel_source.h"

#include <algorithm>

namespace temper::tuner {

std::shared_ptr<const t1::KernelFile> kernel_file_among(const importer::Sources& sources, ScopeOptions& scope,
                                                        const ProgressCallback& progress) {
  const auto name = std::ranges::find_if(sources.names, importer::is_kernel_file);
  if (name == sources.names.end()) return nullptr;
  auto file = std::make_shared<const t1::KernelFile>(t1::read_kernel_file(*name));
  for (const std::string& warning : file->warnings) progress.message("warning: {}: {}", *name, warning);
  if (file->implements) {
    reject("{} implements {}, so it needs workloads: give those as the SOURCE, with --plugin {}", *name,
           quote(file->implements->workload), *name);
  }
  if (sources.names.size() > 1) reject("{} is a kernel file, which must be the only SOURCE", *name);
  if (!sources.dims.empty() || !scope.only.empty() || !scope.exclude.empty() || scope.no_extern)
    reject("--dim, --impl, --exclude and --no-extern mean nothing to a kernel file");
  if (scope.target.target.empty() && file->device != DeviceKind::cpu)
    scope.target.target = name_of(file->device);
  return file;
}

}  // namespace temper::tuner

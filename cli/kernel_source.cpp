#include "cli/kernel_source.h"

#include <algorithm>

namespace temper::cli {

std::shared_ptr<const tuner::t1::KernelFile> kernel_file_among(const Sources& sources, ScopeFlags& flags) {
  const auto name = std::ranges::find_if(sources.names, tuner::t1::is_kernel_file);
  if (name == sources.names.end()) return nullptr;
  auto file = std::make_shared<const tuner::t1::KernelFile>(tuner::t1::read_kernel_file(*name));
  for (const std::string& warning : file->warnings) fmt::print(stderr, "warning: {}: {}\n", *name, warning);
  if (file->claim) {
    reject("{} implements {}, so it needs workloads: give those as the SOURCE, with --plugin {}", *name,
           quote(file->claim->workload), *name);
  }
  if (sources.names.size() > 1) reject("{} is a kernel file, which must be the only SOURCE", *name);
  if (!sources.dims.empty() || !flags.only.empty() || !flags.exclude.empty() || flags.no_extern)
    reject("--dim, --impl, --exclude and --no-extern mean nothing to a kernel file");
  if (flags.target.target.empty() && file->device != DeviceKind::cpu)
    flags.target.target = name_of(file->device);
  return file;
}

}  // namespace temper::cli

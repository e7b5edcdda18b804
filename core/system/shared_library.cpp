#include "core/system/shared_library.h"

#include <dlfcn.h>

#include "core/system/file.h"

namespace temper {

SharedLibrary::SharedLibrary(const Names& files, const char* telltale, const Names& folders)
    : looked_for_(join(files)) {
  Names paths;
  for (const std::string& file : files) {
    paths.push_back(file);
    for (const std::string& folder : folders) paths.push_back(Path(folder) / file);
  }
  for (const std::string& path : paths) {
    handle_ = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
    if (Dl_info found{}; dladdr(address_of(telltale), &found) != 0) {
      file_ = resolved(found.dli_fname);
      return;
    }
  }
  handle_ = nullptr;
}

void* SharedLibrary::address_of(const char* name) const {
  return handle_ != nullptr ? dlsym(handle_, name) : nullptr;
}

}  // namespace temper

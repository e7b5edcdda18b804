// A temporary file that lives only in memory, for handing text or pages to another process.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <fstream>

#include "core/error.h"
#include "core/system/file.h"

namespace temper {

// A file that other programs can open by its path, and that nothing is left of however this process ends.
class MemoryFile {
 public:
  explicit MemoryFile(std::string_view contents) : file_(memfd_create("temper", MFD_CLOEXEC)) {
    if (file_.get() < 0 || !(std::ofstream(path(), std::ios::binary) << contents << std::flush))
      fail("can't make a file in memory: {}", system_error_text());
  }

  int descriptor() const { return file_.get(); }
  std::string path() const { return fmt::format("/proc/{}/fd/{}", getpid(), file_.get()); }

 private:
  Descriptor file_;
};

}  // namespace temper

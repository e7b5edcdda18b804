// Reads a large file, such as a model, without copying it into memory.
#pragma once

#include "core/system/file.h"

namespace temper {

// A file's bytes, of which only the pages that are touched are read. A pipe is read whole.
class MappedFile {
 public:
  explicit MappedFile(const Path& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::string_view bytes() const { return bytes_; }

 private:
  void* mapping_ = nullptr;
  std::string copy_;
  std::string_view bytes_;
};

}  // namespace temper

#include "core/system/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <limits>

#include "core/error.h"

namespace temper {

MappedFile::MappedFile(const Path& path) {
  std::error_code error;
  const size_t size = std::filesystem::file_size(path, error);
  if (error || size == 0) {
    // Protobuf's own limit on a message.
    bytes_ = copy_ = read_file(path, std::numeric_limits<int32_t>::max());
    return;
  }
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  mapping_ = file.get() < 0 ? MAP_FAILED : mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (mapping_ == MAP_FAILED) reject("can't read {}: {}", path.string(), system_error_text());
  bytes_ = {static_cast<const char*>(mapping_), size};
}

MappedFile::~MappedFile() {
  if (mapping_ != nullptr) munmap(mapping_, bytes_.size());
}

}  // namespace temper

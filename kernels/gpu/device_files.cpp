#include <map>

#include "kernels/gpu/source_writer.h"

namespace temper::gpu::inline codegen {

std::string_view device_file(std::string_view path) {
  static const std::map<std::string_view, std::string_view> files{
#include "device_files.inc"
  };
  return files.at(path);
}

}  // namespace temper::gpu::inline codegen

#include "core/error.h"

#include <cerrno>
#include <system_error>

#include "core/text.h"

namespace temper {

OutOfMemory::OutOfMemory(double bytes)
    : RunError("out of memory: could not allocate " + format_bytes(bytes)) {}

std::string system_error_text() { return std::generic_category().message(errno); }

}  // namespace temper

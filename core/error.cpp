#include "core/error.h"

#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "core/text.h"

namespace temper {

OutOfMemory::OutOfMemory(double bytes)
    : RunError("out of memory: could not allocate " + format_bytes(bytes)) {}

void broken_invariant(std::string_view what) {
  fmt::print(stderr, "temper: internal error: expected that {}\n", what);
  std::abort();
}

std::string system_error_text() { return std::generic_category().message(errno); }

}  // namespace temper

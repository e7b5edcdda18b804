#include "core/error.h"

#include <cerrno>
#include <cstdlib>
#include <system_error>

namespace temper {

void broken_invariant(std::string_view what) {
  fmt::print(stderr, "temper: internal error: expected that {}\n", what);
  std::abort();
}

std::string system_error_text() { return std::generic_category().message(errno); }

}  // namespace temper

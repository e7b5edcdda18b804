// Checks for temper's own bugs. They abort in every build, and are never for a user's input (see
// core/error.h).
#pragma once

#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace temper {

[[noreturn, gnu::cold, gnu::noinline]] inline void broken_invariant(std::string_view what) {
  (void)std::fprintf(stderr, "temper: internal error: expected that %.*s\n", static_cast<int>(what.size()),
                     what.data());
  std::abort();
}

inline void ensure(bool holds, std::string_view what) {
  if (!holds) broken_invariant(what);
}

}  // namespace temper

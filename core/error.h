// Bad input and failed runs throw, and `main` turns them into exit statuses. A broken invariant aborts.
// A bad candidate is none of these: it is data (measure/trial.h).
#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <utility>

#include "core/invariant.h"

namespace temper {

// The user can mend it by changing an argument or a file.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The input was fine, but the work could not be done.
class RunError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class OutOfMemory : public RunError {
 public:
  explicit OutOfMemory(double bytes);
};

template <class... Args>
[[noreturn]] void reject(fmt::format_string<Args...> format, Args&&... args) {
  throw InputError(fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw RunError(fmt::format(format, std::forward<Args>(args)...));
}

// Calls `body`, and puts `place` (a file and line, an op) before the message of any InputError.
template <class Body>
auto rejecting_at(std::string_view place, Body body) {
  try {
    return body();
  } catch (const InputError& error) {
    reject("{}: {}", place, error.what());
  }
}

// What errno says.
std::string system_error_text();

}  // namespace temper

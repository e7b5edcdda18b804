// No exception may cross the C ABI. Each of its functions runs inside `guarded`, which turns one into a
// status code and the message of `temper_last_error`.
#pragma once

#include "core/error.h"
#include "core/function_ref.h"
#include "temper/c_api.h"

namespace temper::api {

TemperStatus guarded(FunctionRef<void()> body) noexcept;

template <class Pointee>
Pointee& required(Pointee* pointer, const char* name) {
  if (pointer == nullptr) reject("{} is NULL", name);
  return *pointer;
}

}  // namespace temper::api

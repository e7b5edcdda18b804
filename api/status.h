// Where exceptions become status codes.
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

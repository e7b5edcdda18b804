#include "api/status.h"

#include <array>
#include <cstdio>

namespace temper::api {
namespace {

// Of a fixed size, so that it can say that memory has run out.
thread_local std::array<char, 4096> last_error;

TemperStatus failed(TemperStatus status, const char* text) {
  (void)std::snprintf(last_error.data(), last_error.size(), "%s", text);
  return status;
}

}  // namespace

TemperStatus guarded(FunctionRef<void()> body) noexcept {
  try {
    body();
    return TEMPER_OK;
  } catch (const InputError& error) {
    return failed(TEMPER_BAD_INPUT, error.what());
  } catch (const OutOfMemory& error) {
    return failed(TEMPER_OUT_OF_MEMORY, error.what());
  } catch (const std::bad_alloc&) {
    return failed(TEMPER_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return failed(TEMPER_FAILED, error.what());
  } catch (...) {
    return failed(TEMPER_FAILED, "a library threw something that is no std::exception");
  }
}

}  // namespace temper::api

const char* temper_last_error() { return temper::api::last_error.data(); }

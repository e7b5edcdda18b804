// A reference to a callable, for passing a callback without allocating.
#pragma once

#include <concepts>
#include <utility>

namespace temper {

template <class Signature>
class FunctionRef;

// It doesn't own the callable, which must outlive it. Kernels pass their loop bodies with it.
template <class Result, class... Args>
class FunctionRef<Result(Args...)> {
 public:
  template <std::invocable<Args...> Callable>
  FunctionRef(const Callable& callable)
      : object_(&callable), call_([](const void* object, Args... args) -> Result {
          return (*static_cast<const Callable*>(object))(std::forward<Args>(args)...);
        }) {}

  Result operator()(Args... args) const { return call_(object_, std::forward<Args>(args)...); }

 private:
  const void* object_;
  Result (*call_)(const void*, Args...);
};

}  // namespace temper

// Calls a user's function on arguments that lie one after another, each aligned as its type asks. This text
// goes before the user's, which may be as old as C++11.
#ifndef TEMPER_EMULATE_UNPACK_H
#define TEMPER_EMULATE_UNPACK_H

template <class T>
const T& temper_take(const void* bytes, unsigned long& end) {
  end = (end + alignof(T) - 1) / alignof(T) * alignof(T) + sizeof(T);
  return *reinterpret_cast<const T*>(static_cast<const char*>(bytes) + end - sizeof(T));
}

// Only braces evaluate their arguments in order.
template <class Result, class... Parameters>
void temper_call(Result (*function)(Parameters...), const void* bytes) {
  struct Call {
    Call(Result (*callee)(Parameters...), Parameters... arguments) { callee(arguments...); }
  };
  unsigned long end = 0;
  Call{function, temper_take<Parameters>(bytes, end)...};
}

#endif

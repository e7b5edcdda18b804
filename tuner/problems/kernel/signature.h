// Holds a kernel's parameters to the file's Arguments, at compile time. This text goes before the user's.
#ifndef TEMPER_T1_SIGNATURE_H
#define TEMPER_T1_SIGNATURE_H

// 0 for a pointer. For any other type its size, negated if it is a real number.
template <class T>
struct TemperKind {
  static constexpr int value = sizeof(T);
};
template <class T>
struct TemperKind<T*> {
  static constexpr int value = 0;
};
template <>
struct TemperKind<float> {
  static constexpr int value = -4;
};
template <>
struct TemperKind<double> {
  static constexpr int value = -8;
};

template <int... Kinds>
struct TemperKinds {};

template <class Function, class Kinds>
struct TemperTakes {
  static constexpr bool temper_holds = false;
};
template <class... Parameters>
struct TemperTakes<void(Parameters...), TemperKinds<TemperKind<Parameters>::value...>> {
  static constexpr bool temper_holds = true;
};

// Without its result, or noexcept.
template <class Function>
struct TemperPlain;
template <class Result, class... Parameters>
struct TemperPlain<Result (*)(Parameters...)> {
  using TemperType = void(Parameters...);
};
#if __cpp_noexcept_function_type
template <class Result, class... Parameters>
struct TemperPlain<Result (*)(Parameters...) noexcept> : TemperPlain<Result (*)(Parameters...)> {};
#endif

#endif

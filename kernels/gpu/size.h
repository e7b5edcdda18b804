// Tells the numbers that may be constants in a kernel's text from those that must be its arguments, because a
// model's sizes are given at call time.
//
// The structs in kernels/shapes/ hold plain numbers. So each is worked out twice, for this call and for
// another in which all the varying axes differ (schedules/gpu/varying.h), and a number varies if the two
// disagree. A kernel's values are always this call's. To take a varying number for a fixed one is therefore
// never wrong: it only makes another text, and costs a compilation.
#pragma once

#include <algorithm>
#include <functional>
#include <numeric>
#include <optional>
#include <vector>

#include "core/arithmetic.h"

namespace temper::gpu::inline codegen {

// A count, a stride or an offset, and what is known of it in every call.
class Size {
 public:
  Size(int64_t fixed = 0) : now_(fixed), factor_(fixed) {}

  static Size varying(int64_t now, int64_t factor = 1) {
    Size size(now);
    size.factor_ = std::gcd(std::gcd(now, factor), largest_factor);
    size.varies_ = true;
    return size;
  }

  // From its values in two calls.
  static Size between(int64_t now, int64_t other) { return now == other ? Size(now) : varying(now, other); }

  int64_t now() const { return now_; }
  bool varies() const { return varies_; }
  int64_t factor() const { return factor_; }  // It always divides the size. A fixed one is its own.
  bool is(int64_t value) const { return !varies_ && now_ == value; }
  bool is_multiple_of(int64_t step) const { return factor_ % step == 0; }

  // Any other number that follows from this one.
  Size giving(int64_t value) const { return varies_ ? varying(value) : Size(value); }

  friend Size operator+(Size a, Size b) { return of(a, b, a.now_ + b.now_, std::gcd(a.factor_, b.factor_)); }
  friend Size operator-(Size a, Size b) { return of(a, b, a.now_ - b.now_, std::gcd(a.factor_, b.factor_)); }
  friend Size operator*(Size a, Size b) { return of(a, b, a.now_ * b.now_, a.factor_ * b.factor_); }
  friend Size operator/(Size a, Size b) { return of(a, b, a.now_ / b.now_, 1); }
  friend Size ceil_div(Size a, Size b) { return of(a, b, temper::ceil_div(a.now_, b.now_), 1); }
  friend Size round_up(Size a, Size b) { return ceil_div(a, b) * b; }
  friend Size at_most(Size a, Size b) { return of(a, b, std::min(a.now_, b.now_), 1); }
  friend Size at_least(Size a, Size b) { return of(a, b, std::max(a.now_, b.now_), 1); }

  // No access is wider, so no larger factor matters.
  static constexpr int64_t largest_factor = 64;

 private:
  static Size of(Size a, Size b, int64_t now, int64_t factor) {
    return a.varies_ || b.varies_ ? varying(now, factor) : Size(now);
  }

  int64_t now_;
  int64_t factor_;
  bool varies_ = false;
};

// A T as it is in this call, and if any size varies, as it is in the other.
template <class T>
struct Varying : T {
  Varying(T now, std::optional<T> in_other_call = std::nullopt)
      : T(std::move(now)), other(std::move(in_other_call)) {}

  std::optional<T> other;

  const T& now() const { return *this; }
  const T& other_or_now() const { return other ? *other : now(); }

  // `part` is a function of a T, or a pointer to a member.
  template <class Part>
  auto map(Part part) const {
    using Result = std::decay_t<std::invoke_result_t<Part, const T&>>;
    if (!other) return Varying<Result>(std::invoke(part, now()));
    return Varying<Result>(std::invoke(part, now()), std::invoke(part, *other));
  }

  template <class Part>
  Size size_from(Part part) const {
    const int64_t in_this_call = std::invoke(part, now());
    return other ? Size::between(in_this_call, std::invoke(part, *other)) : Size(in_this_call);
  }

  // The same for a list of numbers.
  template <class Part>
  std::vector<Size> sizes_from(Part part) const {
    const Varying<std::vector<int64_t>> lists = map(part);
    const std::vector<int64_t>& others = lists.other_or_now();
    std::vector<Size> sizes(lists.size());
    for (size_t i = 0; i < sizes.size(); ++i)
      sizes[i] = others.size() == sizes.size() ? Size::between(lists[i], others[i]) : Size::varying(lists[i]);
    return sizes;
  }
};

}  // namespace temper::gpu::inline codegen

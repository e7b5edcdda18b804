#include "tuner/problems/kernel/expression/python_value.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace temper::tuner::t1 {
namespace {

using SharedList = std::shared_ptr<const List>;
using Operands = std::span<const PythonValue>;

template <class Kind>
bool is(const PythonValue& value) {
  return std::holds_alternative<Kind>(value.held);
}

PythonValue truth(bool holds) { return {int64_t{holds}}; }

[[noreturn]] void overflow() { reject("a number does not fit in 64 bits"); }

int64_t whole(double number) {
  if (!(std::abs(number) < 0x1p63)) overflow();
  return static_cast<int64_t>(number);
}

int64_t times(int64_t left, int64_t right) {
  if (__builtin_mul_overflow(left, right, &left)) overflow();
  return left;
}

int64_t power(int64_t base, int64_t exponent) {
  int64_t result = 1;
  for (; exponent > 0; exponent /= 2) {
    if (exponent % 2 != 0) result = times(result, base);
    if (exponent > 1) base = times(base, base);
  }
  return result;
}

// Nothing where the result is not an integer.
std::optional<int64_t> on_integers(std::string_view symbol, int64_t x, int64_t y) {
  if (symbol == "+" || symbol == "-") {
    if (symbol == "+" ? __builtin_add_overflow(x, y, &x) : __builtin_sub_overflow(x, y, &x)) overflow();
    return x;
  }
  if (symbol == "*") return times(x, y);
  if (symbol == "**" && y >= 0) return power(x, y);
  if (symbol == "&") return x & y;
  if (symbol == "|") return x | y;
  if (symbol == "^") return x ^ y;
  if (symbol == "<<" || symbol == ">>") {
    if (y < 0) reject("a shift is negative");
    return symbol == "<<" ? times(x, power(2, y)) : x >> std::min<int64_t>(y, 63);
  }
  if ((symbol != "//" && symbol != "%") || y == 0) return std::nullopt;
  if (y == -1) return symbol == "%" ? 0 : times(x, y);
  const bool rounds_down = x % y != 0 && (x < 0) != (y < 0);
  return symbol == "%" ? x % y + (rounds_down ? y : 0) : x / y - (rounds_down ? 1 : 0);
}

double on_reals(std::string_view symbol, double x, double y) {
  if (symbol == "+") return x + y;
  if (symbol == "-") return x - y;
  if (symbol == "*") return x * y;
  if (symbol == "**") return std::pow(x, y);
  if (symbol != "/" && symbol != "//" && symbol != "%") reject("{} needs integers", symbol);
  if (y == 0) reject("it divides by zero");
  if (symbol == "/") return x / y;
  const double rest = std::fmod(x, y);
  const double remainder = rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
  return symbol == "%" ? remainder : std::round((x - remainder) / y);
}

PythonValue finite(double number) {
  if (!std::isfinite(number)) reject("a result is not a finite number");
  return {number};
}

bool is_less(const PythonValue& left, const PythonValue& right) {
  if (is<std::string>(left) && is<std::string>(right)) return left.text() < right.text();
  return is<int64_t>(left) && is<int64_t>(right) ? left.integer() < right.integer()
                                                 : left.real() < right.real();
}

bool is_equal(const PythonValue& left, const PythonValue& right) {
  if (is<SharedList>(left) != is<SharedList>(right) || is<std::string>(left) != is<std::string>(right))
    return false;
  if (is<SharedList>(left)) return std::ranges::equal(left.list(), right.list(), is_equal);
  return !is_less(left, right) && !is_less(right, left);
}

PythonValue item_of(const List& items, int64_t index) {
  if (index < -std::ssize(items) || index >= std::ssize(items))
    reject("a list of {} has no item {}", items.size(), index);
  return items[index < 0 ? index + std::ssize(items) : index];
}

PythonValue range_of(Operands given) {
  const int64_t stop = given[given.size() > 1 ? 1 : 0].integer();
  const int64_t step = given.size() > 2 ? given[2].integer() : 1;
  if (step == 0) reject("a range has a step of 0");
  List items;
  for (int64_t i = given.size() > 1 ? given[0].integer() : 0;
       (step > 0 ? i < stop : i > stop) && std::ssize(items) <= max_list_items;
       i = *on_integers("+", i, step)) {
    items.push_back({i});
  }
  return PythonValue::of(std::move(items));
}

template <bool is_greatest>
PythonValue extreme(Operands given) {
  const Operands items = given.size() == 1 ? given[0].list() : given;
  if (items.empty()) reject("an empty list has no least or greatest item");
  return is_greatest ? *std::ranges::max_element(items, is_less) : *std::ranges::min_element(items, is_less);
}

PythonValue sum_of(Operands given) {
  PythonValue sum;
  for (const PythonValue& item : given[0].list()) sum = apply_operator("+", sum, item);
  return sum;
}

template <double (*function)(double)>
PythonValue rounded(Operands given) {
  return is<int64_t>(given[0]) ? given[0] : PythonValue{whole(function(given[0].real()))};
}

template <double (*function)(double)>
PythonValue of_real(Operands given) {
  return finite(function(given[0].real()));
}

struct Builtin {
  size_t least;
  size_t most;
  PythonValue (*body)(Operands);
};

const std::map<std::string_view, Builtin>& builtins() {
  static const std::map<std::string_view, Builtin> table{
      {"abs", {1, 1, [](Operands x) { return x[0].real() < 0 ? apply_operator("-", {}, x[0]) : x[0]; }}},
      {"all",
       {1, 1, [](Operands x) { return truth(std::ranges::all_of(x[0].list(), &PythonValue::is_true)); }}},
      {"any",
       {1, 1, [](Operands x) { return truth(std::ranges::any_of(x[0].list(), &PythonValue::is_true)); }}},
      {"ceil", {1, 1, rounded<::ceil>}},
      {"cos", {1, 1, of_real<::cos>}},
      {"exp", {1, 1, of_real<::exp>}},
      {"float", {1, 1, [](Operands x) { return PythonValue{x[0].real()}; }}},
      {"floor", {1, 1, rounded<::floor>}},
      {"int", {1, 1, rounded<::trunc>}},
      {"len", {1, 1, [](Operands x) { return PythonValue{std::ssize(x[0].list())}; }}},
      {"list", {1, 1, [](Operands x) { return PythonValue::of(x[0].list()); }}},
      {"log", {1, 1, of_real<::log>}},
      {"log2", {1, 1, of_real<::log2>}},
      {"max", {1, SIZE_MAX, extreme<true>}},
      {"min", {1, SIZE_MAX, extreme<false>}},
      {"pow", {2, 2, [](Operands x) { return apply_operator("**", x[0], x[1]); }}},
      {"range", {1, 3, range_of}},
      {"round", {1, 1, rounded<::nearbyint>}},
      {"sin", {1, 1, of_real<::sin>}},
      {"sqrt", {1, 1, of_real<::sqrt>}},
      {"sum", {1, 1, sum_of}}};
  return table;
}

}  // namespace

PythonValue PythonValue::of(List items) {
  if (std::ssize(items) > max_list_items) reject("a list has more than {} items", max_list_items);
  PythonValue list{std::make_shared<const List>(std::move(items))};
  if (list.weight() > 10 * max_list_items) reject("a list holds too much");
  return list;
}

int64_t PythonValue::integer() const {
  if (is<int64_t>(*this)) return std::get<int64_t>(held);
  if (real() != std::floor(real())) reject("{} is not a whole number", text());
  return whole(real());
}

double PythonValue::real() const {
  if (is<int64_t>(*this)) return static_cast<double>(std::get<int64_t>(held));
  if (!is<double>(*this)) reject("{} is not a number", quote(text()));
  return std::get<double>(held);
}

const List& PythonValue::list() const {
  if (!is<SharedList>(*this)) reject("{} is not a list", quote(text()));
  return *std::get<SharedList>(held);
}

bool PythonValue::is_true() const {
  if (is<SharedList>(*this)) return !list().empty();
  return is<std::string>(*this) ? !text().empty() : real() != 0;
}

int64_t PythonValue::weight() const {
  if (!is<SharedList>(*this)) return is<std::string>(*this) ? 1 + std::ssize(std::get<std::string>(held)) : 1;
  int64_t total = 1;
  for (const PythonValue& item : list()) total += item.weight();
  return total;
}

std::string PythonValue::text() const {
  if (is<int64_t>(*this)) return std::to_string(integer());
  if (is<std::string>(*this)) return std::get<std::string>(held);
  if (is<double>(*this)) {
    const std::string digits = fmt::format("{}", real());
    return digits.find_first_of(".e") == std::string::npos ? digits + ".0" : digits;
  }
  Names items;
  for (const PythonValue& item : list()) items.push_back(item.text());
  return "[" + join(items) + "]";
}

PythonValue apply_operator(std::string_view symbol, const PythonValue& left, const PythonValue& right) {
  if (is<int64_t>(left) && is<int64_t>(right)) {
    if (const auto exact = on_integers(symbol, left.integer(), right.integer())) return {*exact};
  }
  if (symbol == "==" || symbol == "!=") return truth(is_equal(left, right) == (symbol == "=="));
  if (symbol == "<" || symbol == ">=") return truth(is_less(left, right) == (symbol == "<"));
  if (symbol == ">" || symbol == "<=") return truth(is_less(right, left) == (symbol == ">"));
  if (symbol == "in" || symbol == "not in") {
    const auto matches = [&](const PythonValue& item) { return is_equal(left, item); };
    return truth(std::ranges::any_of(right.list(), matches) == (symbol == "in"));
  }
  if (symbol == "[") return item_of(left.list(), right.integer());
  if (symbol == "+" && is<SharedList>(left)) {
    List items = left.list();
    items.insert(items.end(), right.list().begin(), right.list().end());
    return PythonValue::of(std::move(items));
  }
  return finite(on_reals(symbol, left.real(), right.real()));
}

Names function_names() {
  Names names;
  for (const auto& [name, builtin] : builtins()) names.emplace_back(name);
  return names;
}

PythonValue call_function(std::string_view name, std::span<const PythonValue> arguments) {
  const Builtin& builtin = builtins().at(name);
  if (arguments.size() < builtin.least || arguments.size() > builtin.most)
    reject("{} can't take {}", name, counted(std::ssize(arguments), "argument"));
  return builtin.body(arguments);
}

}  // namespace temper::tuner::t1

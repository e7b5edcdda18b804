// Named, typed values: an op's attributes, a target's options, an implementation's knobs.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace temper {

using Integers = std::vector<int64_t>;
using Reals = std::vector<double>;
using Value = std::variant<int64_t, bool, std::string, Integers, double, Reals>;

std::string value_text(const Value& value);

// Sorted by name. Asking for a name or type that is not there is a bug: user input is checked on its way in.
class Values {
 public:
  using Map = std::map<std::string, Value, std::less<>>;

  Values() = default;
  Values(std::initializer_list<Map::value_type> values) : values_(values) {}

  void set(const std::string& name, Value value) { values_.insert_or_assign(name, std::move(value)); }
  void set_all(const Values& others);

  bool has(std::string_view name) const { return values_.contains(name); }
  const Value& at(std::string_view name) const;
  int64_t integer(std::string_view name) const { return std::get<int64_t>(at(name)); }
  double real(std::string_view name) const { return std::get<double>(at(name)); }
  const Reals& reals(std::string_view name) const { return std::get<Reals>(at(name)); }
  bool flag(std::string_view name) const { return std::get<bool>(at(name)); }
  const std::string& word(std::string_view name) const { return std::get<std::string>(at(name)); }
  const Integers& integers(std::string_view name) const { return std::get<Integers>(at(name)); }

  // "a=1,b=2"
  std::string text() const;

  bool empty() const { return values_.empty(); }
  Map::const_iterator begin() const { return values_.begin(); }
  Map::const_iterator end() const { return values_.end(); }
  bool operator==(const Values&) const = default;

 private:
  Map values_;
};

}  // namespace temper

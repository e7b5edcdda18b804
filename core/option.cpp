#include "core/option.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/tensor/tensor.h"

namespace temper {
namespace {

std::optional<bool> to_flag(const std::string& text) {
  if (text == "true" || text == "1") return true;
  if (text == "false" || text == "0") return false;
  return std::nullopt;
}

bool is_zero_or_one(const Option& option) { return option.least == 0 && option.most == 1; }

[[noreturn]] void reject_value(const Option& option, std::string_view text) {
  reject("{} is {}, but must be {}", option.name, quote(text), option.type_text());
}

int64_t parse_integer(const Option& option, const std::string& text, std::string_view whole) {
  if (const auto set = to_flag(text); set && is_zero_or_one(option)) return *set ? 1 : 0;
  const auto number = to_integer(text);
  if (!number || (*number < option.least && option.least >= 0)) reject_value(option, whole);
  if (const int64_t nearest = std::clamp(*number, option.least, option.most); nearest != *number) {
    reject("{} is {}, but the limit is {}", option.name, quote(whole), nearest);
  }
  return *number;
}

double parse_real(const Option& option, const std::string& text, std::string_view whole) {
  const double number = to_real(text).value_or(NAN);
  if (std::isnan(number)) reject_value(option, whole);
  return number;
}

// Takes a list as Python prints it too: [3,3] or (3,3).
template <class Number>
std::vector<Number> parse_list(const Option& option, std::string_view text,
                               Number (*parse)(const Option&, const std::string&, std::string_view)) {
  std::string_view list = text;
  if ((list.starts_with('[') && list.ends_with(']')) || (list.starts_with('(') && list.ends_with(')'))) {
    list = list.substr(1, list.size() - 2);
  }
  std::vector<Number> numbers;
  for (const std::string& item : split(list, ",x")) numbers.push_back(parse(option, item, text));
  return numbers;
}

std::string parse_word(const Option& option, const std::string& text) {
  if (option.choices.empty()) return text;
  for (const std::string& allowed : option.choices) {
    if (same_name(text, allowed)) return allowed;
  }
  reject("{}", unknown_name(option.name, text, option.choices));
}

Value parse_value(const Option& option, std::string_view typed) {
  const std::string text = lower(typed);
  if (text.empty()) reject_value(option, typed);
  switch (option.kind) {
    case Option::Kind::integer:
      return parse_integer(option, text, typed);
    case Option::Kind::integers:
      return parse_list(option, text, parse_integer);
    case Option::Kind::real:
      return parse_real(option, text, typed);
    case Option::Kind::reals:
      return parse_list(option, text, parse_real);
    case Option::Kind::dtype:
      if (std::string name(name_of(parse_dtype(text))); std::ranges::count(option.choices, name) != 0)
        return name;
      break;
    case Option::Kind::word:
      return parse_word(option, text);
    case Option::Kind::flag:
      if (const auto set = to_flag(text)) return *set;
  }
  reject_value(option, typed);
}

}  // namespace

std::string Option::type_text() const {
  if (kind == Kind::flag) return "true|false";
  if (kind == Kind::real || kind == Kind::reals) return kind == Kind::real ? "a number" : "numbers";
  if (kind == Kind::word || kind == Kind::dtype) return choices.empty() ? "a word" : join(choices, "|");
  if (is_zero_or_one(*this)) return "0|1";
  const std::string noun = kind == Kind::integer ? "an integer" : "integers";
  return least < 0 ? noun : fmt::format("{} >= {}", noun, least);
}

Option choice(std::string name, Names choices, std::string help) {
  return {.name = std::move(name),
          .kind = Option::Kind::word,
          .fallback = choices.front(),
          .help = std::move(help),
          .choices = std::move(choices)};
}

Option flag(std::string name, bool fallback, std::string help) {
  return {.name = std::move(name), .kind = Option::Kind::flag, .fallback = fallback, .help = std::move(help)};
}

Option zero_or_one(std::string name, int64_t fallback, std::string help) {
  return {.name = std::move(name), .fallback = fallback, .help = std::move(help), .least = 0, .most = 1};
}

Option real(std::string name, double fallback, std::string help) {
  return {.name = std::move(name), .kind = Option::Kind::real, .fallback = fallback, .help = std::move(help)};
}

Option integer_list(std::string name, std::optional<Value> fallback, std::string help, int64_t least) {
  return {.name = std::move(name),
          .kind = Option::Kind::integers,
          .fallback = std::move(fallback),
          .help = std::move(help),
          .least = least};
}

Setting parse_setting(std::string_view text) {
  const size_t equals = text.find('=');
  if (equals == std::string_view::npos) reject("expected NAME=VALUE, but got {}", quote(text));
  return {trim(text.substr(0, equals)), trim(text.substr(equals + 1))};
}

Values parse_options(std::string_view what, std::span<const Option> options,
                     std::span<const Setting> settings) {
  Values values;
  for (const Setting& setting : settings) {
    const auto option = std::ranges::find_if(
        options, [&](const Option& known) { return same_name(known.name, setting.name); });
    if (option == options.end()) reject("{}", unknown_name(what, setting.name, names_of(options)));
    if (values.has(option->name)) reject("{} {} is given twice", what, option->name);
    values.set(option->name, parse_value(*option, setting.value));
  }
  for (const Option& option : options) {
    if (values.has(option.name)) continue;
    if (!option.fallback) reject("{} {} is required ({})", what, option.name, option.type_text());
    values.set(option.name, *option.fallback);
  }
  return values;
}

Values parse_dashed_options(std::span<const Option> options, std::span<const std::string> words) {
  std::vector<Setting> settings;
  for (const std::string& word : words) {
    const std::string text = word.substr(std::min(word.find_first_not_of('-'), word.size()));
    const bool is_flag = std::ranges::any_of(options, [&](const Option& option) {
      return option.kind == Option::Kind::flag && same_name(option.name, text);
    });
    settings.push_back(is_flag ? Setting{text, "true"} : parse_setting(text));
  }
  return parse_options("option", options, settings);
}

}  // namespace temper

// Reads the members of a kernel file's JSON objects.
#pragma once

#include "schedules/dispatch/table/ranking_json.h"
#include "tuner/problems/kernel/file/kernel_file.h"

namespace temper::tuner::t1 {

// Writers put null for what they leave out.
inline bool has(const Json& json, const char* name) { return json.contains(name) && !json[name].is_null(); }

inline std::string word_at(const Json& json, const char* name) { return member(json, name, "string"); }

inline std::optional<double> number_at(const Json& json, const char* name) {
  if (!has(json, name)) return std::nullopt;
  return member(json, name, "number").get<double>();
}

inline const Json& items_at(const Json& json, const char* name) {
  static const Json none = Json::array();
  return has(json, name) ? member(json, name, "array") : none;
}

// JSON's numbers, truth values and lists are expressions too.
inline std::string text_of(const Json& json) {
  return json.is_string() ? json.get<std::string>() : json_text(json);
}

inline Expression expression_at(const Json& json, const char* name, const Names& known) {
  if (!has(json, name)) reject("it has no \"{}\"", name);
  return {name, text_of(json[name]), known};
}

// The place of its word among the choices.
template <class Result = size_t>
Result choice_at(const Json& json, const char* name, const Names& choices) {
  const std::string word = word_at(json, name);
  for (size_t i = 0; i < choices.size(); ++i) {
    if (lower(word) == lower(choices[i])) return static_cast<Result>(i);
  }
  reject("\"{}\" is {}, but temper takes {}", name, quote(word), join(choices));
}

// What the expressions of a candidate may use.
Names names_in(const KernelFile& file);

void read_arguments(const Json& kernel, KernelFile& file);

}  // namespace temper::tuner::t1

#include "graph/onnx/dimensions.h"

#include <algorithm>
#include <set>

#include "core/error.h"
#include "core/option.h"
#include "graph/onnx/size_ladder.h"
#include "schedules/ops/expansion.h"

namespace temper::graph {
namespace {

// A sum of products of numbers and names. Text that is anything more, such as `floor(h/2 + 1)`, is one name.
std::vector<Names> terms_of(const std::string& expression) {
  std::vector<Names> terms;
  for (const std::string& term : split(expression, "+")) {
    terms.push_back(split(term, "*"));
    for (const std::string& factor : terms.back()) {
      if (factor.empty() || factor.find_first_of("()/,") != std::string::npos ||
          factor.find(" - ") != std::string::npos)
        return {{expression}};
    }
  }
  return terms;
}

Names names_in(const std::string& expression) {
  Names names;
  for (const Names& term : terms_of(expression)) {
    for (const std::string& factor : term) {
      if (!to_integer(factor)) names.push_back(factor);
    }
  }
  return names;
}

// A value given to the whole expression, as if it were a name, comes first.
std::optional<int64_t> evaluate(const std::string& expression, const Dimensions& dimensions) {
  if (dimensions.contains(expression)) return dimensions.at(expression);
  int64_t sum = 0;
  for (const Names& term : terms_of(expression)) {
    int64_t value = 1;
    for (const std::string& factor : term) {
      const auto number = dimensions.contains(factor) ? dimensions.at(factor) : to_integer(factor);
      if (!number) return std::nullopt;
      value = size_product(value, *number);
    }
    sum = size_sum(sum, value);
  }
  return sum;
}

Names sizes_in(const std::vector<Declaration>& tensors) {
  Names sizes;
  for (const Declaration& tensor : tensors) {
    if (tensor.sizes) sizes.insert(sizes.end(), tensor.sizes->begin(), tensor.sizes->end());
  }
  return sizes;
}

// The names in the expressions that are not among `given`, each once, in order.
Names names_lacking(const Names& expressions, std::set<std::string> given) {
  Names names;
  for (const std::string& expression : expressions) {
    if (given.contains(expression)) continue;
    for (const std::string& name : names_in(expression)) {
      if (given.insert(name).second) names.push_back(name);
    }
  }
  return names;
}

// The sizes of the inputs, and the sums among the settings.
Names needed_expressions(const Graph& graph, std::span<const Setting> settings) {
  Names needed = sizes_in(graph.inputs);
  for (const Setting& setting : settings) {
    if (!is_size_list(setting.value)) needed.push_back(setting.value);
  }
  return needed;
}

// A name that nothing uses is dropped, unless it may be a missing one mistyped.
void drop_unused_names(const Graph& graph, std::vector<Setting>& settings, Names& notes) {
  std::set<std::string> used;
  for (const Names& expressions :
       {needed_expressions(graph, settings), sizes_in(graph.outputs), sizes_in(graph.intermediates)}) {
    for (const std::string& name : names_lacking(expressions, {})) used.insert(name);
    used.insert(expressions.begin(), expressions.end());
  }
  const bool lacks_some = !missing_dimensions(graph, settings).empty();
  std::erase_if(settings, [&](const Setting& setting) {
    if (used.contains(setting.name) && !to_integer(setting.name)) return false;
    if (lacks_some || to_integer(setting.name))
      reject("{}", unknown_name("dimension", setting.name, missing_dimensions(graph, {})));
    notes.push_back(
        fmt::format("it has no dimension {}, so that --dim changes nothing", quote(setting.name)));
    return true;
  });
}

// `advice` ends the error for the dimensions that lack a value.
void check_names(const Graph& graph, std::vector<Setting>& settings, std::string_view advice, Names& notes) {
  const Names missing = missing_dimensions(graph, settings);
  drop_unused_names(graph, settings, notes);
  Names flags;
  for (const std::string& name : missing)
    flags.push_back("--dim " +
                    (name.find_first_of(" ()") == std::string::npos ? name + "=N" : "'" + name + "=N'"));
  if (!missing.empty()) {
    reject("{} no value; add {}{}",
           counted(std::ssize(missing), "dimension") + (missing.size() == 1 ? " has" : " have"),
           printable(join(flags, " ")), advice);
  }
}

// They may use each other, in any order.
void add_sums(Dimensions& dimensions, std::vector<Setting> sums) {
  while (!sums.empty()) {
    const size_t solved = std::erase_if(sums, [&](const Setting& sum) {
      const auto value = evaluate(sum.value, dimensions);
      if (value) dimensions[sum.name] = *value;
      return value.has_value();
    });
    if (solved == 0) reject("--dim goes in a circle, so these have no value: {}", join(names_of(sums)));
  }
}

std::vector<Setting> parse_dimension_settings(const Names& settings) {
  std::vector<Setting> parsed;
  for (const std::string& text : settings) {
    parsed.push_back(rejecting_at("--dim", [&] { return parse_setting(text); }));
    const std::string& value = parsed.back().value;
    const auto is_name = [](const std::string& name) {
      return name.find_first_of(",()/+*") == std::string::npos && name.find_first_of("-.0123456789") != 0;
    };
    if (value.empty() || value.find("+-") != std::string::npos || value.starts_with('-') ||
        (!is_size_list(value) && !std::ranges::all_of(names_in(value), is_name))) {
      reject("--dim {} must give sizes from 0 up, as in 1,2,4..8, or a sum, as in past+length", quote(text));
    }
    if (std::ranges::count(parsed, parsed.back().name, &Setting::name) > 1)
      reject("--dim {} is given twice", quote(parsed.back().name));
  }
  return parsed;
}

std::vector<Dimensions> combinations_of(const std::vector<Setting>& parsed) {
  std::vector<Dimensions> combinations(1);
  std::vector<Setting> sums;
  for (const Setting& setting : parsed) {
    if (!is_size_list(setting.value)) {
      sums.push_back(setting);
      continue;
    }
    const Expansion values = rejecting_at("--dim " + setting.name, [&] {
      return Expansion("{" + setting.value + "}", max_dimension_combinations);
    });
    if (values.size() * std::ssize(combinations) > max_dimension_combinations)
      reject("the lists of --dim have more combinations than the limit of {}", max_dimension_combinations);
    for (const Dimensions& before : std::exchange(combinations, {})) {
      for (int64_t i = 0; i < values.size(); ++i)
        combinations.emplace_back(before)[setting.name] = std::stoll(values.at(i));
    }
  }
  for (Dimensions& dimensions : combinations) add_sums(dimensions, sums);
  return combinations;
}

SizeList size_list_of(const Setting& setting) {
  constexpr int64_t longest = int64_t{1} << 40;  // No tensor has so long an axis.
  const Expansion values =
      rejecting_at("--dim " + setting.name, [&] { return Expansion("{" + setting.value + "}", longest); });
  SizeList list;
  for (const Expansion::Run& run : values.runs()) list.push_back({run.first, run.first + (run.count - 1)});
  return list;
}

}  // namespace

bool is_size_list(const std::string& value) {
  return value.find_first_not_of("0123456789,. ") == std::string::npos;
}

Names missing_dimensions(const Graph& graph, std::span<const Setting> settings) {
  const Names given = names_of(settings);
  return names_lacking(needed_expressions(graph, settings), {given.begin(), given.end()});
}

std::vector<Setting> checked_dimension_settings(const Graph& graph, const Names& settings) {
  std::vector<Setting> parsed = parse_dimension_settings(settings);
  Names notes;
  drop_unused_names(graph, parsed, notes);
  if (!notes.empty()) reject("{}", notes.front());
  return parsed;
}

std::vector<Dimensions> bind_dimensions(const Graph& graph, const Names& settings, Names& notes) {
  std::vector<Setting> parsed = parse_dimension_settings(settings);
  check_names(graph, parsed, "", notes);
  return combinations_of(parsed);
}

PickedDimensions pick_dimensions(const Graph& graph, const Names& settings, Names& notes) {
  std::vector<Setting> parsed = parse_dimension_settings(settings);
  check_names(graph, parsed, ", where N may be a range such as 1..512, or a sum of other dimensions", notes);
  std::vector<SizeList> lists(parsed.size());
  for (size_t i = 0; i < parsed.size(); ++i) {
    if (is_size_list(parsed[i].value)) lists[i] = size_list_of(parsed[i]);
  }
  const std::optional<std::vector<Integers>> sizes = pick_sizes(lists);
  PickedDimensions result{.has_picks = sizes.has_value()};
  for (size_t i = 0; sizes && i < parsed.size(); ++i) {
    bool has_range = false;
    for (const ListedRange range : lists[i]) {
      has_range |= range.least < range.most;
      if (range.least == range.most) result.listed.emplace(parsed[i].name, range.least);
    }
    if (!has_range) continue;
    parsed[i].value = value_text((*sizes)[i]);
    notes.push_back(fmt::format("picked {}={}", printable(parsed[i].name), parsed[i].value));
  }
  result.combinations = combinations_of(parsed);
  return result;
}

std::optional<TensorType> declared_type(const Declaration& declared, const Dimensions& dimensions) {
  if (!declared.dtype || !declared.sizes) return std::nullopt;
  TensorType type{.dtype = *declared.dtype};
  for (const std::string& expression : *declared.sizes) {
    const auto size = evaluate(expression, dimensions);
    if (!size) return std::nullopt;
    type.shape.push_back(*size);
  }
  return type;
}

std::string dimensions_text(const Dimensions& dimensions) {
  Names settings;
  for (const auto& [name, size] : dimensions) settings.push_back(fmt::format("{}={}", name, size));
  return join(settings);
}

int64_t size_sum(int64_t left, int64_t right) {
  int64_t sum = 0;
  if (__builtin_add_overflow(left, right, &sum)) reject("the size {} + {} overflows 64 bits", left, right);
  return sum;
}

int64_t size_product(int64_t left, int64_t right) {
  int64_t result = 0;
  if (__builtin_mul_overflow(left, right, &result)) reject("the size {} * {} overflows 64 bits", left, right);
  return result;
}

}  // namespace temper::graph

#include "tuner/problems/kernel/file/kernel_file.h"

#include <algorithm>
#include <set>

#include "core/json.h"
#include "tuner/problems/kernel/file/fields.h"
#include "tuner/problems/kernel/file/source_files.h"

namespace temper::tuner::t1 {
namespace {

constexpr std::array axis_names{"X", "Y", "Z"};

// As the parameter's type has it.
PythonValue typed(const PythonValue& value, const std::string& type) {
  if (type == "float") return {value.real()};
  if (type == "bool") return {int64_t{value.real() != 0}};
  if (type == "uint" && value.integer() < 0) reject("{} is not a uint", value.text());
  if (type != "string") return {value.integer()};
  if (printable(value.text()) != value.text() || value.text().ends_with('\\'))
    reject("{} can't be the text of a define", quote(value.text()));
  return {value.text()};
}

Parameter read_parameter(const Json& json, KernelFile& file, Parameter parameter) {
  const Names types{"int", "uint", "float", "bool", "string"};
  const std::string& type = types[choice_at(json, "Type", types)];
  Bindings constants = file.constants;
  const PythonValue values = expression_at(json, "Values", names_of(constants))(constants);
  std::set<std::string> seen;
  for (const PythonValue& given : values.list()) {
    const PythonValue value = typed(given, type);
    if (seen.insert(value.text()).second) parameter.values.push_back(value);
  }
  if (parameter.values.empty()) reject("it has no values");
  if (!has(json, "Default")) return parameter;

  // Kernel Tuner never reads it, so published files have lists and stray values there.
  const Json& written =
      json["Default"].is_array() && json["Default"].size() == 1 ? json["Default"][0] : json["Default"];
  const PythonValue given = type == "string" ? PythonValue{text_of(written)}
                                             : Expression("Default", text_of(written), {})(constants);
  const auto found = std::ranges::find(parameter.values, typed(given, type).text(), &PythonValue::text);
  if (found != parameter.values.end()) {
    parameter.default_place = found - parameter.values.begin();
  } else {
    file.warnings.push_back(
        fmt::format("the Default of {}, {}, is not among its Values", parameter.name, quote(given.text())));
  }
  return parameter;
}

void read_space(const Json& space, KernelFile& file) {
  const Json& parameters = member(space, "TuningParameters", "array");
  if (parameters.size() > max_parameters) reject("it has over {} parameters", max_parameters);
  double combinations = 1;
  for (const Json& json : parameters) {
    const std::string name = rejecting_at("a parameter", [&] { return word_at(json, "Name"); });
    if (!is_identifier(name)) reject("{} can't be the name of a define", quote(name));
    if (std::ranges::count(names_in(file), lower(name), lower) != 0)
      reject("two things are named {}, apart from case", name);
    file.parameters.push_back(
        rejecting_at("parameter " + name, [&] { return read_parameter(json, file, {name}); }));
    combinations *= static_cast<double>(file.parameters.back().values.size());
  }
  if (combinations > 1e18) reject("its parameters have over 10^18 combinations");
  for (const Json& json : items_at(space, "Conditions"))
    file.conditions.push_back(expression_at(json, "Expression", names_in(file)));
}

std::string size_along(const Json& kernel, const char* name, size_t axis) {
  const Json& sizes = member(kernel, name, "object");
  if (axis == 0 && !has(sizes, "X")) reject("\"{}\" has no \"X\"", name);
  return has(sizes, axis_names.at(axis)) ? text_of(sizes[axis_names.at(axis)]) : "1";
}

// Kernel Tuner divides ProblemSize by the GridDivs, or by the block along an axis that has none.
std::string grid_along(const Json& kernel, KernelFile& file, size_t axis) {
  const auto divided = [](const std::string& size, const std::string& step) {
    return fmt::format("-(-({}) // ({}))", size, step);
  };
  const auto divisors = [&](const char* along) -> const Json& {
    return items_at(kernel, fmt::format("GridDiv{}", along).c_str());
  };
  const std::string block = size_along(kernel, "LocalSize", axis);
  if (std::ranges::all_of(axis_names, &Json::empty, divisors) &&
      (file.constants.empty() || has(kernel, "GlobalSize"))) {
    if (axis == 0 && !file.constants.empty())
      file.warnings.emplace_back(
          "with no GridDiv the grid is GlobalSize, where Kernel Tuner would divide ProblemSize by LocalSize");
    const bool counts_threads = has(kernel, "GlobalSizeType") &&
                                choice_at(kernel, "GlobalSizeType", {"OpenCL", "CUDA", "Vulkan"}) == 0;
    const std::string size = size_along(kernel, "GlobalSize", axis);
    return counts_threads ? divided(size, block) : size;
  }
  if (file.constants.empty()) reject("it has a GridDiv, but no \"ProblemSize\"");
  Names factors;
  for (const Json& factor : divisors(axis_names.at(axis))) factors.push_back("(" + text_of(factor) + ")");
  const List& sizes = file.constants.front().value.list();
  return divided(axis < sizes.size() ? sizes[axis].text() : "1",
                 factors.empty() ? block : join(factors, " * "));
}

void read_geometry(const Json& kernel, KernelFile& file) {
  const Names known = names_in(file);
  for (size_t axis = 0; axis < axis_names.size(); ++axis) {
    const std::string along = axis_names.at(axis);
    file.block.at(axis) = {"LocalSize " + along, size_along(kernel, "LocalSize", axis), known};
    file.grid.at(axis) = {"the grid's " + along, grid_along(kernel, file, axis), known};
  }
  if (has(kernel, "SharedMemory")) file.shared_bytes = expression_at(kernel, "SharedMemory", known);
}

ImplementedOp read_implemented_op(const Json& json, const KernelFile& file) {
  ImplementedOp implements{
      .workload = word_at(json, "Workload"),
      .name = has(json, "Name") ? word_at(json, "Name") : tokens_of(file.name).front(),
      .plevel = static_cast<int>(std::clamp(number_at(json, "Plevel").value_or(10), 0.0, 1000.0))};
  const Names pieces = split(implements.workload, "{}");
  for (size_t i = 1; i < pieces.size(); i += 2) {
    if (!is_identifier(pieces[i])) reject("{} can't be the name of a dimension", quote(pieces[i]));
    if (std::ranges::count(implements.dimensions, pieces[i]) == 0) implements.dimensions.push_back(pieces[i]);
  }
  return implements;
}

void read_budget(const Json& json, KernelFile& file) {
  const double value = member(json, "BudgetValue", "number");
  if (value <= 0) reject("its BudgetValue must be above 0");
  const std::array limits{&file.budget_seconds, &file.most_trials, &file.most_fraction};
  *limits.at(choice_at(json, "Type", {"TuningDuration", "ConfigurationCount", "ConfigurationFraction"})) =
      value;
}

void read_kernel(const Json& kernel, KernelFile& file) {
  constexpr std::array devices{DeviceKind::cuda, DeviceKind::rocm, DeviceKind::cpu};
  file.device = devices.at(choice_at(kernel, "Language", {"CUDA", "HIP", "C++"}));
  file.name = trim(word_at(kernel, "KernelName"));
  if (printable(file.name) != file.name || file.name.empty() || !is_identifier(tokens_of(file.name).front()))
    reject("{} can't be the name of a function", quote(file.name));
  for (const Json& option : items_at(kernel, "CompilerOptions")) file.options.push_back(text_of(option));
  if (has(kernel, "ProblemSize")) {
    const PythonValue sizes = expression_at(kernel, "ProblemSize", {})(file.constants);
    file.constants.push_back(
        {"ProblemSize", kernel["ProblemSize"].is_number() ? PythonValue::of({sizes}) : sizes});
  }
  file.timeout_seconds = number_at(kernel, "Timeout");
  if (file.timeout_seconds && *file.timeout_seconds <= 0) reject("its Timeout must be above 0");
  if (has(kernel, "Implements"))
    file.implements = rejecting_at(
        "Implements", [&] { return read_implemented_op(member(kernel, "Implements", "object"), file); });
}

// Writers add members of their own, so only one that is nearly a known name is remarked on.
void note_typos(const Json& json, Names& warnings) {
  static const Names known = words(
      "AccessType Arguments Attributes Budget BudgetValue CompilerOptions Conditions DataSource Default "
      "Expression FillType FillValue Fixed GlobalSize GlobalSizeType GridDivX GridDivY GridDivZ Implements "
      "LocalSize MemoryType MemType Name Output OutputFile Parameters Plevel ProblemSize RandomSeed "
      "ReferenceArguments SharedMemory Size Timeout TimeUnit Tolerance Type TypeSize ValidationMethod "
      "ValidationThreshold Value Values");
  for (const auto& [name, value] : json.items()) {
    const std::string near = json.is_object() ? nearest_name(name, known).value_or(name) : name;
    if (std::ranges::count(known, name) == 0 && near != name && near.size() <= name.size() + 1)
      warnings.push_back(fmt::format("{} is ignored; did you mean {}?", quote(name), quote(near)));
    if (value.is_structured()) note_typos(value, warnings);
  }
}

Json parse_kernel_json(const std::string& text) {
  try {
    return parse_json(text, {.max_nesting = max_expression_depth, .allows_comments = true});
  } catch (const Json::exception& error) {
    reject("it is not valid JSON: {}", printable(cause_of(error)));
  }
}

}  // namespace

Names names_in(const KernelFile& file) {
  Names names = names_of(file.parameters);
  for (const Binding& constant : file.constants) names.push_back(constant.name);
  if (file.implements)
    names.insert(names.end(), file.implements->dimensions.begin(), file.implements->dimensions.end());
  return names;
}

bool KernelFile::has_references() const {
  return std::ranges::any_of(arguments,
                             [](const Argument& argument) { return argument.reference.has_value(); });
}

bool KernelFile::needs_default() const {
  return std::ranges::any_of(arguments,
                             [](const Argument& each) { return each.is_checked && !each.reference; });
}

KernelFile read_kernel_file(const Path& path) {
  const std::string text = read_file(path, max_file_bytes);
  return rejecting_at(path.string(), [&] {
    const Json json = parse_kernel_json(text);
    const Json& kernel = member(json, "KernelSpecification", "object");
    KernelFile file{.path = std::filesystem::absolute(path).lexically_normal()};
    note_typos(json, file.warnings);
    read_kernel(kernel, file);
    read_space(member(json, "ConfigurationSpace", "object"), file);
    if (file.device != DeviceKind::cpu) read_geometry(kernel, file);
    read_arguments(kernel, file);
    for (const Json& budget : items_at(json, "Budget"))
      rejecting_at("Budget", [&] { read_budget(budget, file); });
    read_source_files(file, word_at(kernel, "KernelFile"),
                      json_text(kernel) + json_text(json["ConfigurationSpace"]));
    return file;
  });
}

}  // namespace temper::tuner::t1

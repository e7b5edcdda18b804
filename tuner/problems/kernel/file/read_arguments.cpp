#include <algorithm>

#include "tuner/problems/kernel/file/fields.h"

namespace temper::tuner::t1 {
namespace {

constexpr double usual_threshold = 1e-4;  // KTT's, for a method that is named without one.

Filling read_filling(const Json& json, const KernelFile& file, const Names& known) {
  Filling filling;
  if (has(json, "FillType"))
    filling.kind =
        choice_at<Filling::Kind>(json, "FillType", {"Constant", "Random", "Generator", "BinaryRaw"});
  if (!has(json, "FillType") && has(json, "DataSource")) reject("it has a DataSource, but no \"FillType\"");
  filling.is_signed = !has(json, "FillValue") || !file.constants.empty();
  if (const auto seed = number_at(json, "RandomSeed")) filling.seed = PythonValue{*seed}.integer();
  if (filling.kind == Filling::Kind::file) {
    filling.path = file.path.parent_path() / word_at(json, "DataSource");
  } else if (filling.kind == Filling::Kind::generator) {
    Names with_index = known;
    with_index.emplace_back("i");
    filling.value = expression_at(json, "DataSource", with_index);
  } else if (has(json, "FillValue")) {
    filling.value = expression_at(json, "FillValue", known);
  }
  return filling;
}

Argument read_argument(const Json& json, const KernelFile& file, Argument argument) {
  using Kind = Argument::Kind;
  argument.kind = choice_at<Kind>(json, "MemoryType", {"Scalar", "Vector", "Local", "Symbol"});
  const std::string type = word_at(json, "Type");
  argument.type = element_type(type, PythonValue{number_at(json, "TypeSize").value_or(0)}.integer());
  argument.fills_symbol = argument.kind == Kind::symbol || json.value("MemType", Json()) == "Constant";
  if (has(json, "AccessType"))
    argument.access = choice_at<Argument::Access>(json, "AccessType", {"ReadOnly", "WriteOnly", "ReadWrite"});
  if (argument.fills_symbol || argument.kind != Kind::vector) argument.access = Argument::Access::read;
  const auto is_set = [&](const char* flag) {
    return has(json, flag) && json[flag] != 0 && json[flag] != false;
  };
  argument.is_checked = is_set("Output");
  argument.is_fixed = is_set("Fixed");
  argument.filling = read_filling(json, file, names_in(file));

  if (file.device == DeviceKind::cpu && (argument.fills_symbol || argument.kind == Kind::local))
    reject("a C++ kernel takes only Scalar and Vector arguments");
  if (argument.fills_symbol && (file.implements || !is_identifier(argument.name)))
    reject("{}",
           file.implements ? "a built-in op has no data for a symbol" : "a symbol needs its variable's Name");
  if (argument.kind == Kind::scalar) {
    if (type == "custom" || argument.filling.kind != Filling::Kind::constant || !argument.filling.value)
      reject("a Scalar needs a Type of numbers and a constant FillValue");
  } else if (has(json, "Size") || argument.kind == Kind::local ||
             (!file.implements && argument.filling.kind != Filling::Kind::file)) {
    argument.size = expression_at(json, "Size", names_in(file));
  } else {
    argument.size = {"Size", "0", {}};
  }
  return argument;
}

void read_reference(const Json& json, KernelFile& file) {
  const std::string target = word_at(json, "TargetName");
  const auto found = std::ranges::find(file.arguments, target, &Argument::name);
  if (found == file.arguments.end()) reject("{}", unknown_name("argument", target, names_of(file.arguments)));
  if (found->access == Argument::Access::read) reject("the kernel can't write to {}", quote(target));
  found->reference = read_filling(json, file, names_in(file));
  if (found->reference->kind == Filling::Kind::random) reject("a reference can't be Random");

  const std::optional<double> threshold = number_at(json, "ValidationThreshold");
  if (!threshold && !has(json, "ValidationMethod")) return;
  if (threshold && *threshold < 0) reject("its ValidationThreshold is negative");
  found->comparison = {Comparison::Method::absolute, threshold.value_or(usual_threshold)};
  if (!has(json, "ValidationMethod")) return;
  const Names methods{"SideBySideComparison", "SideBySideRelativeComparison", "AbsoluteDifference"};
  found->comparison.method =
      static_cast<Comparison::Method>(1 + choice_at(json, "ValidationMethod", methods));
}

// Those with a reference or marked as output, or else all that may be written.
void choose_checked(KernelFile& file) {
  const bool is_told = file.has_references() || std::ranges::any_of(file.arguments, &Argument::is_checked);
  for (Argument& argument : file.arguments)
    argument.is_checked =
        argument.access != Argument::Access::read && (argument.is_checked || argument.reference || !is_told);
  if (std::ranges::none_of(file.arguments, &Argument::is_checked))
    reject("no argument is a Vector that the kernel may write to, so no result could be checked");
}

}  // namespace

void read_arguments(const Json& kernel, KernelFile& file) {
  const std::optional<double> tolerance = number_at(kernel, "Tolerance");
  if (tolerance && *tolerance < 0) reject("its Tolerance is negative");
  if (items_at(kernel, "Arguments").size() > gpu::max_parameters)
    reject("it has over {} arguments", gpu::max_parameters);
  for (const Json& json : items_at(kernel, "Arguments")) {
    const std::string name =
        has(json, "Name") ? word_at(json, "Name") : fmt::format("{}", file.arguments.size() + 1);
    Argument argument =
        rejecting_at("argument " + printable(name), [&] { return read_argument(json, file, {name}); });
    const LaneType& lane = *argument.type.lane;
    argument.comparison.threshold = lane.is_real() ? tolerance.value_or(lane.tolerance) : 0;
    file.arguments.push_back(std::move(argument));
  }
  for (const Json& json : items_at(kernel, "ReferenceArguments"))
    rejecting_at("ReferenceArguments", [&] { read_reference(json, file); });
  choose_checked(file);
}

}  // namespace temper::tuner::t1

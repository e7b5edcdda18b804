#include "tuner/problems/kernel/points.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "device/gpu/traits.h"

namespace temper::tuner::t1 {
namespace {

constexpr uint64_t most_looks_for_a_default = 200'000;
constexpr int64_t max_shared_bytes = 227 << 10;

// Tables and stores keep knobs as integers and words.
Value knob_value(const PythonValue& value) {
  return std::holds_alternative<int64_t>(value.held) ? Value(value.integer()) : Value(value.text());
}

PythonValue parameter_value(const Parameter& parameter, const Knobs& point) {
  const Value& value = point.at(parameter.name);
  if (const auto* integer = std::get_if<int64_t>(&value)) return {*integer};
  return *std::ranges::find(parameter.values, std::get<std::string>(value), &PythonValue::text);
}

// Such as dividing by zero, an error only shows that the point makes no sense.
std::optional<std::string> broken_rule(const KernelFile& file, Bindings bindings) {
  try {
    for (const Expression& condition : file.conditions) {
      if (!condition(bindings).is_true()) return "it does not hold that " + printable(condition.text());
    }
    if (file.device != DeviceKind::cpu) launch_of(file, bindings);
    return std::nullopt;
  } catch (const InputError& error) {
    return error.what();
  }
}

int64_t size_within(const Expression& size, Bindings& bindings, const char* what, int64_t most) {
  const int64_t value = size.integer(bindings);
  if (value < 1 || value > most)
    reject("the {} {} is {}, but must be from 1 to {}", what, quote(size.text()), value, most);
  return value;
}

}  // namespace

Bindings bindings_of(const KernelFile& file, const Dimensions& dimensions, const Knobs& point) {
  Bindings bindings = file.constants;
  bindings.insert(bindings.end(), dimensions.begin(), dimensions.end());
  for (const Parameter& parameter : file.parameters)
    bindings.push_back({parameter.name, parameter_value(parameter, point)});
  return bindings;
}

gpu::Launch launch_of(const KernelFile& file, Bindings& bindings) {
  gpu::Launch launch{.shared_bytes = file.shared_bytes.integer(bindings)};
  for (size_t axis = 0; axis < file.grid.size(); ++axis) {
    const int64_t threads =
        size_within(file.block.at(axis), bindings, "block size", axis < 2 ? gpu::max_block_threads : 64);
    const int64_t blocks =
        size_within(file.grid.at(axis), bindings, "grid size", axis == 0 ? INT32_MAX : 65535);
    launch.threads *= threads;
    launch.grid *= blocks;
    if (axis == 0) continue;
    launch.block_yz.at(axis - 1) = threads;
    launch.grid_yz.at(axis - 1) = blocks;
  }
  for (const Argument& argument : file.arguments) {
    if (argument.kind == Argument::Kind::local)
      launch.shared_bytes +=
          size_within(argument.size, bindings, "Size", max_shared_bytes) * argument.type.bytes();
  }
  if (launch.threads > gpu::max_block_threads || launch.shared_bytes < 0 ||
      launch.shared_bytes > max_shared_bytes)
    reject("no GPU has blocks of {} threads and {} bytes of shared memory", launch.threads,
           launch.shared_bytes);
  return launch;
}

Space space_of(const KernelFile& file, const Dimensions& dimensions) {
  Space space;
  for (const Parameter& parameter : file.parameters) {
    Knob& knob = space.knobs.emplace_back(Knob{parameter.name});
    for (const PythonValue& value : parameter.values) knob.values.push_back(knob_value(value));
  }
  Names rules;
  for (const Expression& condition : file.conditions) rules.push_back(printable(condition.text()));
  if (file.device != DeviceKind::cpu) rules.emplace_back("a GPU can launch it");
  space.constraints.push_back({join(rules, ", and "), [&file, dimensions](const Point& point) {
                                 return !broken_rule(file, bindings_of(file, dimensions, point.named()));
                               }});
  return space;
}

Knobs default_point(const KernelFile& file, const Dimensions& dimensions) {
  const Space space = space_of(file, dimensions);
  Places places;
  for (const Parameter& parameter : file.parameters) places.push_back(parameter.default_place.value_or(0));
  Knobs first = space.point(places);
  const std::optional<std::string> broken = broken_rule(file, bindings_of(file, dimensions, first));
  if (!broken) return first;

  // A condition on a workload's sizes alone rules out every point.
  Bindings bindings = bindings_of(file, dimensions, first);
  for (const Expression& condition : file.conditions) {
    const auto is_parameter = [&](const std::string& name) { return first.has(name); };
    if (std::ranges::none_of(condition.names(), is_parameter) && !condition(bindings).is_true())
      reject("it does not hold that {}", printable(condition.text()));
  }

  // The parameters that have a Default keep it, if they can.
  Space narrowed = space;
  for (size_t i = 0; i < places.size(); ++i) {
    if (file.parameters[i].default_place) narrowed.knobs[i].values = {space.knobs[i].values[places[i]]};
  }
  for (const Space& rest : {narrowed, space}) {
    const bool is_large = rest.size() > most_looks_for_a_default;
    for (uint64_t look = 0; look < std::min(rest.size(), most_looks_for_a_default); ++look) {
      const Places tried = rest.places(is_large ? scramble(look) % rest.size() : look);
      if (rest.worth_trying(tried)) return rest.point(tried);
    }
  }
  reject("no valid default was found: with {}, {}", first.text(), *broken);
}

std::string defines_of(const KernelFile& file, const Knobs& point) {
  std::string text;
  for (const Parameter& parameter : file.parameters) {
    // As in Kernel Tuner, since `#pragma unroll` does not expand a macro.
    const bool is_constant = file.device != DeviceKind::cpu && is_unroll_factor(parameter.name);
    text += fmt::format(fmt::runtime(is_constant ? "constexpr int {} = {};\n" : "#define {} {}\n"),
                        parameter.name, value_text(point.at(parameter.name)));
  }
  return text;
}

}  // namespace temper::tuner::t1

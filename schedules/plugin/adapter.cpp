#include "schedules/plugin/adapter.h"

#include <algorithm>
#include <set>

#include "device/gpu/gpu.h"
#include "schedules/cpu/common.h"
#include "schedules/plugin/frame.h"

namespace temper::inline schedules {
namespace {

// A plain loop on one core. It only decides how many threads a call gets by default.
constexpr double plugin_flops_a_ns = 20;

// A space's points are numbered in 64 bits, with the thread knobs too.
constexpr double max_plugin_points = 1e15;

std::string text_or_empty(const char* text) { return text != nullptr ? printable(text) : ""; }

DeviceKind device_of(const TemperImplementation& given) {
  for (const DeviceKind kind : {DeviceKind::cpu, DeviceKind::cuda, DeviceKind::rocm}) {
    if (dl_device_of(kind).device_type != given.device) continue;
    if (given.is_parallel != 0 && kind != DeviceKind::cpu) reject("is_parallel is only for a CPU");
    return kind;
  }
  reject("device is {}, but must be kDLCPU, kDLCUDA or kDLROCM", given.device);
}

Knob checked_knob(const TemperKnob& given) {
  Knob knob{.name = text_or_empty(given.name), .help = text_or_empty(given.help)};
  if (knob.name.empty() ||
      knob.name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos)
    reject("a knob is named {}, but a name must be made of a-z, 0-9 and _", quote(knob.name));
  const auto values = checked_list(given.values, given.value_count, "values");
  const std::set<int64_t> sorted(values.begin(), values.end());
  knob.values.assign(sorted.begin(), sorted.end());
  if (!sorted.contains(given.default_value)) {
    reject("the default of knob {} is {}, which is not among its values ({})", knob.name, given.default_value,
           values_text(knob));
  }
  return knob;
}

std::vector<Knob> checked_knobs(const TemperImplementation& given) {
  std::vector<Knob> knobs;
  double points = 1;
  for (const TemperKnob& declared : checked_list(given.knobs, given.knob_count, "knobs")) {
    Knob knob = checked_knob(declared);
    if (knob.name == threads_knob || (given.is_parallel != 0 && knob.name == "tasks"))
      reject("the knob {} is temper's own, which is_parallel adds", knob.name);
    if (std::ranges::count(knobs, knob.name, &Knob::name) != 0)
      reject("it has two knobs named {}", knob.name);
    points *= static_cast<double>(knob.values.size());
    knobs.push_back(std::move(knob));
  }
  if (points > max_plugin_points)
    reject("its knobs have {:.3g} combinations, and the limit is {:g}", points, max_plugin_points);
  return knobs;
}

void check_callbacks(const TemperImplementation& given, const OpSchema& op) {
  if (given.run == nullptr) reject("it has no run");
  if (!checked_list(given.rules, given.rule_count, "rules").empty() && given.holds == nullptr)
    reject("it has rules, but no holds");
  for (const char* name : checked_list(given.attributes, given.attribute_count, "attributes")) {
    if (std::ranges::count(op.attributes, text_or_empty(name), &Option::name) == 0)
      reject("{}: {}", op.name, unknown_name("attribute", text_or_empty(name), names_of(op.attributes)));
  }
}

// The callbacks that choose and describe, none of which touches a tensor.
class Adapter {
 public:
  explicit Adapter(const TemperImplementation& given) : given_(&given), knobs_(checked_knobs(given)) {}

  Space space(const Workload& workload, const Target& target) const {
    Space result = given_->is_parallel != 0 ? shared_space(target, knobs_) : Space{knobs_};
    const auto frame = std::make_shared<const Frame>(*given_, workload.stages.front(), target);
    for (size_t rule = 0; rule < given_->rule_count; ++rule) {
      result.constraints.push_back({text_or_empty(given_->rules[rule]), [frame, rule](const Point& point) {
                                      const Tuning tuning = frame->tuning(point.named());
                                      const TemperCall call = frame->call(&tuning);
                                      return frame->implementation().holds(&call, rule) != 0;
                                    }});
    }
    return result;
  }

  Knobs default_knobs(const Workload& workload, const Target& target) const {
    Knobs knobs = given_->is_parallel != 0 ? shared_defaults(workload, target, plugin_flops_a_ns) : Knobs();
    for (size_t i = 0; i < knobs_.size(); ++i) knobs.set(knobs_[i].name, given_->knobs[i].default_value);
    if (given_->defaults == nullptr) return knobs;
    const Frame frame(*given_, workload.stages.front(), target);
    Tuning tuning = frame.tuning(knobs);
    const TemperCall call = frame.call(&tuning);
    if (const char* failure = given_->defaults(&call, tuning.values.data()))
      fail("its defaults failed: {}", printable(failure));
    for (size_t i = 0; i < knobs_.size(); ++i) knobs.set(knobs_[i].name, tuning.values[i]);
    return knobs;
  }

  std::optional<std::string> obstacle(const Workload& workload, const Target& target) const {
    if (target.gpu && target.gpu->parts().is_emulated) return "needs a real GPU";
    const Stage& stage = workload.stages.front();
    if (auto unheeded = unheeded_attribute(stage)) return unheeded;
    if (given_->condition != nullptr) {
      const Frame frame(*given_, stage, target);
      const TemperCall call = frame.call(nullptr);
      if (const char* reason = given_->condition(&call)) return printable(reason);
    }
    // Select and the tuner both start from the defaults.
    try {
      const auto violation = space(workload, target).violation(default_knobs(workload, target));
      return violation ? std::optional("its default knobs are not valid here: " + *violation) : std::nullopt;
    } catch (const RunError& error) {
      return error.what();
    }
  }

 private:
  std::optional<std::string> unheeded_attribute(const Stage& stage) const {
    const std::span heeded(given_->attributes, given_->attribute_count);
    for (const Option& option : stage.op->attributes) {
      const Value& value = stage.attributes.at(option.name);
      if (option.fallback != value && std::ranges::count(heeded, option.name) == 0) {
        return fmt::format("{0} is {1}, and it does not name {0} among its attributes", option.name,
                           value_text(value));
      }
    }
    return std::nullopt;
  }

  const TemperImplementation* given_;
  std::vector<Knob> knobs_;
};

}  // namespace

Addition adapt_implementation(const OpTable& ops, const TemperImplementation& given) {
  const std::string name = text_or_empty(given.name);
  return rejecting_at("implementation " + quote(name), [&] {
    const std::shared_ptr<const OpSchema> op = ops.find(text_or_empty(given.op));
    check_callbacks(given, *op);
    const auto adapter = std::make_shared<const Adapter>(given);
    return Addition{.implementation = {.name = name,
                                       .version = given.version,
                                       .summary = text_or_empty(given.summary),
                                       .devices = {device_of(given)},
                                       .space = std::bind_front(&Adapter::space, adapter),
                                       .default_knobs = std::bind_front(&Adapter::default_knobs, adapter),
                                       .prepare = std::bind_front(prepare_plugin, &given),
                                       .only_op = op->name,
                                       // Optional ones are asked for by an attribute, which it must heed.
                                       .writes_further_outputs = true},
                    .priority = {given.plevel},
                    .condition = std::bind_front(&Adapter::obstacle, adapter)};
  });
}

}  // namespace temper::inline schedules

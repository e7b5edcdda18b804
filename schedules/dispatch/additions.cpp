// The part of the registry that takes implementations from outside.
#include <algorithm>
#include <set>

#include "schedules/dispatch/prepare.h"
#include "schedules/ops/notation.h"

namespace temper::inline schedules {
namespace {

// A name is listed with commas on the command line, and one with a colon is a peer's.
void check_new_name(const std::string& name, const Names& taken) {
  const auto is_allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '.' || c == '_' || c == '-';
  };
  if (name.empty() || name.front() == '-' || !std::ranges::all_of(name, is_allowed))
    reject("an implementation is named {}, but a name must be made of letters, digits, '.', '_' and '-'",
           quote(name));
  for (const std::string& other : taken) {
    if (same_name(name, other)) reject("there is already an implementation named {}", quote(other));
  }
}

// The pass's anchor, as a workload by itself.
Workload anchor_alone(const Workload& pass) {
  Anchored anchored = split_around_anchor(pass);
  return std::move(anchored.passes[anchored.main].work);
}

// A chain hands floats on as f32, so it can give an op dtypes that the op never has by itself.
bool stands_alone(const OpTable& ops, const Workload& alone) {
  const auto is_f32 = [](const TensorType& type) { return type.dtype == DType::f32; };
  const Stage& stage = alone.stages.front();
  if (std::ranges::all_of(stage.outputs, is_f32) && std::ranges::all_of(stage.inputs, is_f32)) return true;
  try {
    return std::ranges::equal(parse_workload(ops, alone.text()).outputs(), stage.outputs, {},
                              &TensorType::dtype, &TensorType::dtype);
  } catch (const InputError&) {
    return false;
  }
}

// Makes functions that take one op into functions that take a pass.
Strategy::Member member_for(const Registry& registry, Addition addition) {
  const std::shared_ptr<const OpSchema> op = registry.ops().find(addition.implementation.only_op);
  Implementation whole = std::move(addition.implementation);
  whole.only_op = op->name;
  whole.space = [space = whole.space](const Workload& pass, const Target& target) {
    return space(anchor_alone(pass), target);
  };
  whole.default_knobs = [defaults = whole.default_knobs](const Workload& pass, const Target& target) {
    return defaults(anchor_alone(pass), target);
  };
  whole.prepare = [&registry, prepare = whole.prepare](const Workload& pass, const Target& target,
                                                       const Knobs& knobs, Constants& constants) {
    if (pass.stages.size() == 1) return prepare(pass, target, knobs, constants);
    return prepare_around(
        registry, split_around_anchor(pass), target, constants,
        [&](const Workload& alone, Constants& own) { return prepare(alone, target, knobs, own); });
  };
  const auto condition = [&registry, op, own = addition.condition](
                             const Workload& pass, const Target& target) -> std::optional<std::string> {
    if (pass.anchor().op->name != op->name) return "implements only " + op->name;
    const Workload alone = anchor_alone(pass);
    if (!stands_alone(registry.ops(), alone))
      return fmt::format("this chain keeps values in f32 that {} by itself would not", op->name);
    return own ? own(alone, target) : std::nullopt;
  };
  return {std::make_shared<const Implementation>(std::move(whole)), addition.priority.plevel, condition};
}

// To whichever strategy each kind of target with one of its devices gets.
void add_member(GenericFunction<Strategy>& function, const Strategy::Member& member) {
  std::map<std::string, Strategy> strategies = function.all();
  std::set<std::string> keys;
  for (const TargetKind& kind : target_kinds()) {
    if (std::ranges::count(member.implementation->devices, kind.device) == 0) continue;
    const auto key =
        std::ranges::find_if(kind.keys, [&](const std::string& k) { return strategies.contains(k); });
    keys.insert(key != kind.keys.end() ? *key : "");
  }
  for (const std::string& key : keys) {
    strategies[key].when(member.condition).add(*member.implementation, {member.plevel});
    function.on(key, strategies[key], Replace::yes);
  }
}

}  // namespace

void Registry::add_plugin(Plugin plugin, std::vector<Addition> additions) {
  const std::lock_guard lock(plugins_mutex_);
  if (std::ranges::count(plugins_, plugin.build, &Plugin::build) != 0) return;
  if (additions.empty()) reject("it has no implementations");
  Names taken = implementation_names();
  std::vector<Strategy::Member> members;
  for (Addition& addition : additions) {
    Implementation& implementation = addition.implementation;
    check_new_name(implementation.name, taken);
    taken.push_back(implementation.name);
    plugin.implementations.push_back(implementation.name);
    implementation.is_extern = true;
    implementation.library = [text = "plugin build " + plugin.build.substr(0, 13)] { return text; };
    members.push_back(member_for(*this, std::move(addition)));
  }
  for (const Strategy::Member& member : members)
    add_member(strategy(ops_.find(member.implementation->only_op)->family), member);
  plugins_.push_back(std::move(plugin));
}

std::vector<Plugin> Registry::plugins() const {
  const std::lock_guard lock(plugins_mutex_);
  return plugins_;
}

bool Registry::has_plugin(const std::string& build) const {
  return std::ranges::count(plugins(), build, &Plugin::build) != 0;
}

}  // namespace temper::inline schedules

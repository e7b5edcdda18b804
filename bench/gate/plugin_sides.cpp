#include "bench/gate/plugin_sides.h"

#include <algorithm>

#include "schedules/builtin.h"
#include "schedules/ops/notation.h"
#include "tuner/plugins.h"

namespace temper::gate {

PluginSides::PluginSides(const Both<std::string>& paths, Filter names) : names_(std::move(names)) {
  for (const size_t side : {base_side, new_side}) {
    add_builtins(registries_[side]);
    tuner::load_plugin(registries_[side], paths[side]);
  }
}

Names PluginSides::implementations() const {
  Names all = plugin(new_side).implementations;
  for (const std::string& name : plugin(base_side).implementations) {
    if (std::ranges::count(all, name) == 0) all.push_back(name);
  }
  const Names only = tuner::known_implementations(names_.only, all);
  const Names exclude = tuner::known_implementations(names_.exclude, all);
  std::erase_if(all, [&](const std::string& name) {
    return (!only.empty() && std::ranges::count(only, name) == 0) || std::ranges::count(exclude, name) != 0;
  });
  if (all.empty()) reject("--impl and --exclude leave none of the plugin's implementations");
  return all;
}

std::optional<std::string> PluginSides::obstacle(const tuner::Scope& scope, const SuiteItem& item,
                                                 const std::string& name) const {
  const Target target = scope.with(item.cache).target;
  std::string reason = "it is for another op or device";
  for (const Registry& registry : registries_) {
    const Workload workload = parse_workload(registry.ops(), item.workload.text());
    const std::optional<Alternative> alternative =
        BoundStrategy(registry, workload, target, scope.filter).alternative(name);
    if (!alternative) continue;
    if (!alternative->obstacle) return std::nullopt;
    reason = *alternative->obstacle;
  }
  return reason;
}

std::vector<Subject> PluginSides::subjects(const tuner::Scope& scope, const importer::Sources& sources,
                                           const ProgressCallback& progress) const {
  const Names all = implementations();
  tuner::Scope unnarrowed = scope;  // Its registry has neither side, and so none of their knobs.
  unnarrowed.filter = {};
  std::vector<Subject> found;
  Names left_out;
  Names first_obstacles;
  for (const SuiteItem& item : check_suite(unnarrowed, sources, progress)) {
    Names applying;
    for (const std::string& name : all) {
      const std::optional<std::string> reason = obstacle(scope, item, name);
      if (!reason) applying.push_back(name);
      if (reason && left_out.empty()) first_obstacles.push_back(name + ": " + *reason);
    }
    if (applying.empty()) left_out.push_back(item.label);
    for (const std::string& name : applying) {
      Subject& subject = found.emplace_back(subject_of(item));
      if (applying.size() > 1) subject.name += "/" + name;
      subject.request.push_back(name);
    }
  }
  if (found.empty()) {
    reject("neither build of the plugin applies to any of the workloads, such as {} ({})", left_out.front(),
           join(first_obstacles, ". "));
  }
  if (!left_out.empty())
    progress.message("note: left out, since neither build of the plugin applies: {}", join(left_out));
  return found;
}

}  // namespace temper::gate

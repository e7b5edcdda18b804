#include "api/handles.h"

#include <algorithm>

#include "core/system/host.h"
#include "schedules/builtin.h"
#include "schedules/dispatch/table/miss_log.h"

namespace temper::api {
namespace {

std::vector<const char*> c_names(const Names& names) {
  std::vector<const char*> list(names.size() + 1);
  std::ranges::transform(names, list.begin(), &std::string::c_str);
  return list;
}

}  // namespace

// It is never destroyed, since a plan in a static object may outlive it.
const Registry& registry() {
  static const Registry* const builtins = [] {
    auto* const made = new Registry;
    add_builtins(*made);
    return made;
  }();
  return *builtins;
}

PlanOptions::PlanOptions(const TemperValue* options, const Names& own) {
  Names known{"target", "threads", "no-extern", "cache", "log-misses"};
  known.insert(known.end(), own.begin(), own.end());
  for (const auto& [typed, value] : rejecting_at("options", [&] { return map_of(options); })) {
    const std::string name = replace_all(typed, "_", "-");
    if (std::ranges::count(known, name) == 0)
      reject("unknown option {}; the options are {}", quote(typed), join(known));
    given_[name] = value;
  }
  const std::vector<Option> numbers{{.name = "threads",
                                     .fallback = int64_t{std::min(host::usable_cpus(), max_threads)},
                                     .least = 1,
                                     .most = max_threads},
                                    flag("no-extern", false, "")};
  std::vector<Setting> settings;
  for (const Option& option : numbers) {
    if (find(option.name) != nullptr) settings.push_back({option.name, text(option.name)});
  }
  const Values values = parse_options("option", numbers, settings);
  target_ = parse_target(text("target"), static_cast<int>(values.integer("threads")));
  if (find("cache") != nullptr) target_.cache = parse_cache(text("cache"));
  filter_.no_extern = values.flag("no-extern");
  // A CBLAS may start its threads as soon as it is loaded.
  if (target_.threads == 1) filter_.exclude = {"cblas"};
}

const TemperValue* PlanOptions::find(const std::string& name) const {
  const auto found = given_.find(name);
  return found == given_.end() ? nullptr : found->second;
}

std::string PlanOptions::text(const std::string& name) const {
  const TemperValue* value = find(name);
  return value == nullptr ? "" : rejecting_at(name, [&] { return typed_text(*value); });
}

TemperPlan* PlanOptions::make_plan(const TemperTable* table, Network network,
                                   const ExecutableOptions& options) const {
  const Table no_entries;
  const Filter filter = filter_for(network, target_, filter_);
  const Conditions conditions = conditions_of(target_);
  const std::string miss_log = text("log-misses");
  Suite misses;
  const auto choose = [&](const Workload& workload) {
    Selection selection = select(registry(), workload, target_, filter,
                                 table != nullptr ? table->table : no_entries, conditions);
    if (selection.is_miss() && !miss_log.empty())
      misses.push_back({workload, workload.text(), 1, target_.cache});
    return selection;
  };
  std::unique_ptr<TemperPlan> plan(
      new TemperPlan{{registry(), target_, std::move(network), choose, options}});
  if (!miss_log.empty()) log_misses(miss_log, registry().ops(), misses);
  plan->inputs = c_names(plan->executable.network().inputs);
  plan->outputs = c_names(plan->executable.network().outputs);
  plan->description = description_of(plan->executable);
  return plan.release();
}

}  // namespace temper::api

#include "api/handles.h"

#include <algorithm>

#include "core/system/host.h"
#include "schedules/builtin.h"
#include "schedules/dispatch/table/miss_log.h"

namespace temper::api {

std::shared_ptr<const Table> table_of(const TemperTable* table) {
  static const auto* const no_entries = new std::shared_ptr<const Table>(std::make_shared<Table>());
  return table != nullptr ? table->table : *no_entries;
}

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
  const Option threads{.name = "threads",
                       .fallback = int64_t{std::min(host::usable_cpus(), max_threads)},
                       .least = 1,
                       .most = max_threads};
  target_ = parse_target(text("target"), static_cast<int>(std::get<int64_t>(value_of(threads))));
  if (find("cache") != nullptr) target_.cache = parse_cache(text("cache"));
  filter_.no_extern = flag("no-extern");
  // A CBLAS may start its threads as soon as it is loaded.
  if (target_.threads == 1) filter_.exclude = {"cblas"};
}

Value PlanOptions::value_of(const Option& option) const {
  std::vector<Setting> settings;
  if (find(option.name) != nullptr) settings.push_back({option.name, text(option.name)});
  return parse_options("option", {&option, 1}, settings).at(option.name);
}

bool PlanOptions::flag(const std::string& name) const {
  return std::get<bool>(value_of(temper::flag(name, false, "")));
}

const TemperValue* PlanOptions::find(const std::string& name) const {
  const auto found = given_.find(name);
  return found == given_.end() ? nullptr : found->second;
}

std::string PlanOptions::text(const std::string& name) const {
  const TemperValue* value = find(name);
  return value == nullptr ? "" : rejecting_at(name, [&] { return typed_text(*value); });
}

PlanMaker::PlanMaker(const TemperTable* table, const PlanOptions& options, int64_t sizes)
    : target_(options.target()),
      miss_log_(options.text("log-misses")),
      ranges_(registry(), target_, filter_for(sizes, target_, options.filter()), *table_of(table)) {}

void PlanMaker::note_misses(const NetworkVariant& variant) {
  for (const NetworkNode& node : variant.nodes) {
    if (noted_.insert(node.tuned_as).second && ranges_.selection_for(node).is_miss())
      misses_.push_back({*node.tuned_as, node.tuned_as->text(), 1, target_.cache});
  }
}

TemperPlan* PlanMaker::make(Network network, const ExecutableOptions& options) const {
  const auto choose = [&](const Workload& workload) { return ranges_.choose(workload); };
  std::unique_ptr<TemperPlan> plan = declared_plan(registry(), target_, std::move(network), choose, options);
  if (logs_misses()) log_misses(miss_log_, registry().ops(), misses_);
  return plan.release();
}

}  // namespace temper::api

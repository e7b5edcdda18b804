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

std::vector<Integers> smaller_shapes_of(const NetworkVariant& variant) {
  std::vector<Integers> shapes(variant.range.count > 1 ? variant.outputs.size() : 0);
  for (size_t i = 0; i < shapes.size(); ++i) {
    shapes[i].reserve(variant.range.count * variant.outputs[i].shape.size());
    for (int64_t below = 1; below < variant.range.count; ++below)
      std::ranges::copy(variant.output(i, below).shape(), std::back_inserter(shapes[i]));
  }
  return shapes;
}

const Table& table_of(const TemperTable* table) {
  static const Table* const no_entries = new Table;
  return table != nullptr ? table->table : *no_entries;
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

PlanMaker::PlanMaker(const TemperTable* table, const PlanOptions& options, int64_t sizes)
    : target_(options.target()),
      miss_log_(options.text("log-misses")),
      ranges_(registry(), target_, filter_for(sizes, target_, options.filter()), table_of(table)) {}

void PlanMaker::note_misses(const NetworkVariant& variant) {
  for (const NetworkNode& node : variant.nodes) {
    if (noted_.insert(node.tuned_as).second && ranges_.selection_for(node).is_miss())
      misses_.push_back({*node.tuned_as, node.tuned_as->text(), 1, target_.cache});
  }
}

TemperPlan* PlanMaker::make(Network network, const ExecutableOptions& options) const {
  const auto choose = [&](const Workload& workload) { return ranges_.choose(workload); };
  std::unique_ptr<TemperPlan> plan(
      new TemperPlan{{registry(), target_, std::move(network), choose, options}});
  if (logs_misses()) log_misses(miss_log_, registry().ops(), misses_);
  for (const NetworkVariant& variant : plan->executable.network().variants)
    plan->smaller_shapes.push_back(smaller_shapes_of(variant));
  plan->inputs = c_names(plan->executable.network().inputs);
  plan->outputs = c_names(plan->executable.network().outputs);
  plan->description = description_of(plan->executable);
  return plan.release();
}

}  // namespace temper::api

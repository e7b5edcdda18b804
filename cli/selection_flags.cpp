#include "cli/selection_flags.h"

#include <algorithm>

#include "core/system/host.h"
#include "device/emulator/emulator.h"
#include "schedules/dispatch/table/table_file.h"

namespace temper::cli {

Names known_implementations(const Names& typed, const Names& known) {
  Names found;
  for (const std::string& name : typed) {
    const auto match =
        std::ranges::find_if(known, [&](const std::string& k) { return same_name(k, trim(name)); });
    if (match == known.end()) reject("{}", unknown_name("implementation", name, known));
    found.push_back(*match);
  }
  return found;
}

void TargetFlags::declare(Flags& flags) {
  flags.text("--target", "TARGET", target,
             "Such as \"x86 -isa=avx2\", cuda, rocm or generic; default: this processor");
  flags.text("--threads", "N", threads,
             "The most that a kernel may use, or that compile for a GPU; default: the usable CPUs. tune "
             "takes a list");
}

std::vector<int> TargetFlags::thread_counts() const {
  if (threads.empty()) return {std::min(host::usable_cpus(), max_threads)};
  std::vector<int> counts;
  for (const std::string& part : split(threads, ",")) {
    const int64_t count = to_integer(trim(part)).value_or(0);
    if (count < 1 || count > max_threads)
      reject("--threads: {} is not a whole number from 1 to {}", quote(part), max_threads);
    if (std::ranges::count(counts, count) == 0) counts.push_back(static_cast<int>(count));
  }
  return counts;
}

Target TargetFlags::resolve() const {
  const std::vector<int> counts = thread_counts();
  if (counts.size() > 1)
    reject("--threads lists {} counts, but only tune takes more than one", counts.size());
  return parse_target(target, counts.front());
}

void TableFlag::declare(Flags& flags) {
  flags.text("--table", "FILE", named, "The schedule table; default: temper-table.json");
}

void TableFlag::declare_positional(Flags& flags) {
  flags.text("FILE", "", positional, "The same as --table");
}

Path TableFlag::path() const {
  if (positional.empty()) return named.empty() ? "temper-table.json" : named;
  if (!named.empty() && named != positional)
    reject("two tables are named: {}, and --table {}", positional, named);
  return positional;
}

Table TableFlag::read(const OpTable& ops) const {
  return named.empty() && positional.empty() ? read_table_if_any(path(), ops) : read_table(path(), ops);
}

Scope Scope::with(Cache cache) const {
  Scope scope = *this;
  if (!cache_is_fixed) scope.target.cache = cache;
  scope.conditions.cache = name_of(scope.target.cache);
  return scope;
}

std::string Scope::toolchain() const {
  if (!target.gpu) return TEMPER_TOOLCHAIN;
  return target.gpu->compiler()->name() + ", " + gpu::describe_device(target.device).driver;
}

Selection Scope::select(const Workload& workload, const Table& table) const {
  return temper::select(registry, workload, target, filter, table, conditions);
}

std::optional<Scope> Scope::of_entry(const TableEntry& entry) const {
  const Conditions& tuned = entry.conditions;
  const bool is_cold = tuned.cache == name_of(Cache::cold);
  if (tuned.device != conditions.device || tuned.threads > max_threads ||
      !(is_cold || tuned.cache == name_of(Cache::warm)))
    return std::nullopt;
  Scope scope = *this;
  scope.conditions = tuned;
  scope.target.cache = is_cold ? Cache::cold : Cache::warm;
  if (!target.gpu) scope.target.threads = tuned.threads;
  return scope;
}

Staleness Scope::staleness(const TableEntry& entry) const {
  const std::optional<Scope> own = of_entry(entry);
  const bool is_present = own && (!target.gpu || gpu::find_device(target.device));
  return staleness_of(entry, registry,
                      is_present ? std::optional(Present{own->target, toolchain()}) : std::nullopt);
}

bool Scope::is_outdated(const TableEntry& entry) const {
  const Staleness found = staleness(entry);
  return found.is_foreign || !found.reasons.empty();
}

void ScopeFlags::declare(Flags& flags) {
  target.declare(flags);
  flags.names("--impl", only, "Consider only these implementations");
  flags.names("--exclude", exclude, "Leave these implementations out");
  flags.flag("--no-extern", no_extern, "Leave out implementations that call a library");
  flags.text("--knobs", "A=1,B=2", knobs, "Fix these knobs, whatever the table says");
  flags.text("--cache", "warm|cold", cache,
             "Whether a call finds its tensors in cache; default: as the suite says, or else warm");
  flags.flag("--emulate", emulate, "Run a GPU target's kernels on the CPU, to check them");
  flags.flag("--json", json, "Print JSON");
}

Scope ScopeFlags::resolve(const Registry& registry) const {
  Target resolved = target.resolve();
  if (!cache.empty()) resolved.cache = rejecting_at("--cache", [&] { return parse_cache(cache); });
  if (emulate) resolved = emulate::emulated(resolved);
  const Names known = only.empty() && exclude.empty() ? Names() : registry.implementation_names();
  return {.registry = registry,
          .target = resolved,
          .filter = {.only = known_implementations(only, known),
                     .exclude = known_implementations(exclude, known),
                     .no_extern = no_extern,
                     .knobs = rejecting_at("--knobs", [&] { return parse_knob_settings(knobs); }),
                     .keeps_plugins = true},
          .conditions = conditions_of(resolved),
          .cache_is_fixed = !cache.empty()};
}

Scope ScopeFlags::resolve_for_timing(const Registry& registry) const {
  if (emulate)
    reject(
        "an emulated kernel's time says nothing of a GPU's, so --emulate is only for verify, run and "
        "explain");
  return resolve(registry);
}

void declare_seed(Flags& flags, int64_t& seed) {
  flags.number("--seed", seed, 0, std::numeric_limits<int64_t>::max(),
               "For inputs and random choices; default: 0");
}

}  // namespace temper::cli

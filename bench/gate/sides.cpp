#include "bench/gate/sides.h"

#include <algorithm>
#include <fstream>
#include <set>

#include "bench/results/result_file.h"
#include "schedules/dispatch/table/table_file.h"
#include "schedules/ops/notation.h"
#include "tuner/plugins.h"

namespace temper::gate {
namespace {

std::string_view describe_kind(SideKind kind) {
  return std::array{"a program", "a schedule table", "a stored run", "a plugin"}.at(
      static_cast<size_t>(kind));
}

// A JSON file may have been made executable by a careless copy, so its first character decides.
SideKind kind_of_side(const std::string& path) {
  std::error_code ignored;
  std::ifstream file(path);
  if (!file) reject("can't read {}: {}", path, system_error_text());
  if (!std::filesystem::is_regular_file(path, ignored)) reject("{} is not a plain file", path);
  if (tuner::is_plugin_file(path)) return SideKind::plugin;
  std::string start(256, ' ');
  file.read(start.data(), std::ssize(start));
  const std::vector<TextLine> lines = filled_lines(start);
  if (!lines.empty() && trim(lines.front().text).starts_with('{')) {
    const std::string text = read_file(path, bench::max_result_file_bytes);
    return text.find("\"temper-table\"") < text.find("\"benchmarks\"") ? SideKind::table : SideKind::results;
  }
  if (access(path.c_str(), X_OK) == 0) return SideKind::program;
  if (start.starts_with("\x7f"
                        "ELF") ||
      start.starts_with("#!"))
    reject("{} is not executable; chmod +x it", path);
  reject("{} is neither a program, a schedule table nor Google Benchmark's JSON", path);
}

Suite workloads_in(const tuner::Scope& scope, std::span<const Table> tables) {
  std::set<std::pair<std::string, Cache>> seen;
  Suite suite;
  for (const Table& table : tables) {
    for (const TableEntry* entry : table.entries()) {
      const std::optional<tuner::Scope> own = scope.of_entry(*entry);
      if (!own || !entry->parsed) continue;
      const Cache cache = scope.with(own->target.cache).target.cache;
      const std::string label = entry->workload + (cache == Cache::cold ? " cache=cold" : "");
      if (seen.emplace(entry->workload, cache).second) suite.push_back({*entry->parsed, label, 1, cache});
    }
  }
  return suite;
}

Suite check_suite(const tuner::Scope& scope, const importer::Sources& sources,
                  const ProgressCallback& progress) {
  return load_sources(scope, sources.empty() ? importer::Sources{.names = {"gate"}} : sources, progress);
}

Subject subject_of(const SuiteItem& item) {
  return {item.label, {"open", item.workload.text(), std::string(name_of(item.cache))}};
}

// Of either build, less those that `names` leaves out.
Names plugin_implementations(const Both<Registry>& plugins, const Filter& names) {
  Names all = plugins[new_side].plugins().front().implementations;
  const Names of_base = plugins[base_side].plugins().front().implementations;
  for (const std::string& name : of_base) {
    if (std::ranges::count(all, name) == 0) all.push_back(name);
  }
  const Names only = tuner::known_implementations(names.only, all);
  const Names exclude = tuner::known_implementations(names.exclude, all);
  std::erase_if(all, [&](const std::string& name) {
    return (!only.empty() && std::ranges::count(only, name) == 0) || std::ranges::count(exclude, name) != 0;
  });
  if (all.empty()) reject("--impl and --exclude leave none of the plugin's implementations");
  return all;
}

// Why neither build runs the workload with that implementation, if neither does.
std::optional<std::string> plugin_obstacle(const Both<Registry>& plugins, const tuner::Scope& scope,
                                           const SuiteItem& item, const std::string& name) {
  const Target target = scope.with(item.cache).target;
  std::string reason = "it is for another op or device";
  for (const Registry& registry : plugins) {
    const Workload workload = parse_workload(registry.ops(), item.workload.text());
    const std::optional<Alternative> alternative =
        BoundStrategy(registry, workload, target, scope.filter).alternative(name);
    if (!alternative) continue;
    if (!alternative->obstacle) return std::nullopt;
    reason = *alternative->obstacle;
  }
  return reason;
}

}  // namespace

SideKind kind_of_sides(const Both<std::string>& sides) {
  const SideKind base = kind_of_side(sides[base_side]);
  const SideKind next = kind_of_side(sides[new_side]);
  if (base != next) {
    reject("{} is {}, but {} is {}", sides[base_side], describe_kind(base), sides[new_side],
           describe_kind(next));
  }
  return base;
}

std::vector<Subject> subjects_of(const tuner::Scope& scope, const importer::Sources& sources,
                                 std::span<const std::string> tables, const ProgressCallback& progress) {
  std::vector<Table> read;
  for (const std::string& path : tables) read.push_back(read_table(path, scope.registry.ops()));
  const Suite suite =
      sources.empty() && !tables.empty() ? workloads_in(scope, read) : check_suite(scope, sources, progress);
  std::vector<Subject> subjects;
  for (const SuiteItem& item : suite) subjects.push_back(subject_of(item));
  return subjects;
}

std::vector<Subject> plugin_subjects(const Both<Registry>& plugins, const Filter& names,
                                     const tuner::Scope& scope, const importer::Sources& sources,
                                     const ProgressCallback& progress) {
  const Names all = plugin_implementations(plugins, names);
  tuner::Scope unnarrowed = scope;  // Its registry has neither side, and so none of their knobs.
  unnarrowed.filter = {};
  std::vector<Subject> found;
  Names left_out;
  Names first_obstacles;
  for (const SuiteItem& item : check_suite(unnarrowed, sources, progress)) {
    Names applying;
    for (const std::string& name : all) {
      const std::optional<std::string> reason = plugin_obstacle(plugins, scope, item, name);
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

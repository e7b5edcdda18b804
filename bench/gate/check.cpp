#include "bench/gate/check.h"

#include <algorithm>

#include "bench/gate/live/workload_worker.h"
#include "bench/gate/output/documents.h"
#include "bench/gate/sides.h"
#include "bench/gate/stored.h"
#include "core/system/file_uses.h"
#include "measure/workers/worker_process.h"
#include "schedules/builtin.h"
#include "tuner/plugins.h"

namespace temper::gate {
namespace {

// The default budget. Each benchmark's part is for its first normal-length run on both sides.
constexpr double shared_budget_seconds = 120;
constexpr double budget_seconds_a_benchmark = 3;

void refuse_workload_flags(const CheckRequest& request, std::string_view sides) {
  if (!request.sources.dims.empty()) reject("--dim means nothing to {}", sides);
  if (!request.sources.names.empty())
    reject("a SOURCE means nothing to {}; --filter picks among their benchmarks", sides);
  if (const Names flags = flags_for_worker(request.registry, request.scope, request.table); !flags.empty())
    reject("{} means nothing to {}", flags.front().substr(0, flags.front().find('=')), sides);
}

void note_idle_patterns(Findings& findings, const Rules& rules, const Names& names) {
  for (const std::string& pattern : rules.idle_patterns(names))
    findings.notes.push_back(fmt::format("no benchmark matches {}", quote(pattern)));
  if (!names.empty() &&
      std::ranges::none_of(names, [&](const std::string& name) { return rules.includes(name); }))
    reject("--filter and --skip leave none of the {}, such as {}", counted(std::ssize(names), "benchmark"),
           quote(names.front()));
}

void check_stored(Findings& findings, const CheckRequest& request, const Rules& rules) {
  refuse_workload_flags(request, "stored runs");
  const Both<bench::ResultFile> files{bench::read_result_file(request.sides[base_side]),
                                      bench::read_result_file(request.sides[new_side])};
  if (const Names differences = machine_differences(files); !differences.empty()) {
    const std::string text = "the runs are from different machines: " + join(differences, "; ");
    if (!request.allows_different_machines)
      reject("{}. --allow-different-machines compares them anyway", text);
    findings.notes.push_back(text);
  }
  Names names = names_of(files[new_side].rows);
  std::ranges::copy(names_of(files[base_side].rows), std::back_inserter(names));
  note_idle_patterns(findings, rules, names);
  compare_stored(findings, files, rules);
}

PairOptions pair_options(const CheckRequest& request, int threads, bool compares_tables) {
  if (compares_tables && !request.table.named.empty())
    reject("--table means nothing where --base and --new are tables");
  if (compares_tables && !request.scope.knobs.empty()) reject("--knobs would leave both tables unread");
  PairOptions options{.threads = threads, .timeout_seconds = request.timeout_seconds};
  for (const size_t side : {base_side, new_side}) {
    const std::string& name = request.sides[side];
    Names flags = flags_for_worker(request.registry, request.scope,
                                   compares_tables ? tuner::TableOption{name} : request.table);
    flags.insert(flags.end(), {fmt::format("--threads={}", threads), fmt::format("--seed={}", request.seed)});
    options.programs[side] = {compares_tables ? this_binary : name, name, flags};
  }
  return options;
}

// Runs both sides alternately. Two tables or two plugins are each run by this binary.
// NOLINTNEXTLINE(performance-unnecessary-value-param): the copy is changed.
void check_live(Findings& findings, CheckRequest request, SideKind kind, const Rules& rules, double start,
                const ProgressCallback& progress) {
  // What this process has loaded by itself, or for --plugin, is no part of either side.
  const MappedFiles own = files_mapped_by(getpid());
  request.allowed_libraries.insert(request.allowed_libraries.end(), own.libraries.begin(),
                                   own.libraries.end());
  // A plugin's subjects name their implementations, so the workers need no --impl or --exclude, whose names
  // one side may lack.
  Filter names;
  if (kind == SideKind::plugin)
    names = {std::exchange(request.scope.only, {}), std::exchange(request.scope.exclude, {})};
  const tuner::Scope scope = request.scope.resolve_for_timing(request.registry);
  PairOptions pair = pair_options(request, scope.target.threads, kind == SideKind::table);

  std::vector<Subject> subjects;
  if (kind == SideKind::plugin) {
    Both<Registry> plugins;
    for (const size_t side : {base_side, new_side}) {
      add_builtins(plugins[side]);
      tuner::load_plugin(plugins[side], request.sides[side]);
      const std::string path = plugins[side].plugins().front().path;
      pair.programs[side].path = this_binary;
      pair.programs[side].flags.push_back("--plugin=" + path);
      request.allowed_libraries.push_back(std::filesystem::weakly_canonical(path));
    }
    subjects = plugin_subjects(plugins, names, scope, request.sources, progress);
  } else if (kind == SideKind::table) {
    subjects = subjects_of(scope, request.sources, request.sides, progress);
  } else if (std::optional<std::vector<Subject>> listed = list_benchmarks(pair)) {
    refuse_workload_flags(request, "Google Benchmark programs");
    subjects = std::move(*listed);
  } else {
    subjects = subjects_of(scope, request.sources, {}, progress);
  }
  note_idle_patterns(findings, rules, names_of(subjects));
  std::erase_if(subjects, [&](const Subject& subject) { return !rules.includes(subject.name); });

  const double total =
      request.budget_seconds > 0
          ? request.budget_seconds
          : shared_budget_seconds + budget_seconds_a_benchmark * static_cast<double>(subjects.size());
  measure::Budget budget(total - (measure::steady_seconds() - start));
  compare_paired(findings, subjects, rules,
                 {pair, static_cast<uint64_t>(request.seed), request.allowed_libraries, progress}, budget);
  if (findings.is_moot()) {
    findings.notes.push_back(fmt::format("entries were looked up for {} and {}",
                                         scope.conditions.device.text(),
                                         counted(scope.conditions.threads, "thread")));
  }
}

void claim_documents(const CheckRequest& request) {
  // Workers open these.
  for (const std::string& side : request.sides) note_input(side);
  note_input(request.table.path(), FileKind::table);
  for (const auto& [flag, output] :
       {std::pair{"--out", request.out}, {"--markdown", request.markdown}, {"--junit", request.junit}}) {
    if (!output.empty()) claim_output(flag, output);
  }
}

}  // namespace

Findings check(const CheckRequest& request, const ProgressCallback& progress) {
  const double start = measure::steady_seconds();
  if (request.sides[base_side].empty() || request.sides[new_side].empty())
    reject(
        "check needs --base and --new: two temper binaries, plugins, schedule tables, benchmark programs or "
        "stored runs");
  if (request.inconclusive != "pass" && request.inconclusive != "fail")
    reject("--inconclusive: {}", unknown_name("value", request.inconclusive, {"fail", "pass"}));
  const Rules rules(request.thresholds, request.only, request.skipped);
  const SideKind kind = kind_of_sides(request.sides);
  claim_documents(request);

  Findings findings{.sides = request.sides, .compares_tables = kind == SideKind::table};
  if (kind == SideKind::results) {
    check_stored(findings, request, rules);
  } else {
    check_live(findings, request, kind, rules, start, progress);
  }
  findings.seconds = measure::steady_seconds() - start;
  const int64_t added = findings.count(Verdict::added);
  const int64_t removed = findings.count(Verdict::removed);
  if (added + removed == std::ssize(findings.benchmarks) && !findings.is_moot())
    reject("the two sides have no benchmark in common: {} only in {}, and {} only in {}", removed,
           request.sides[base_side], added, request.sides[new_side]);
  return findings;
}

Ending conclude(const CheckRequest& request, const Findings& findings) {
  const bool inconclusive_passes = request.inconclusive == "pass";
  if (!request.out.empty()) replace_file(request.out, {findings_json(findings)});
  if (!request.markdown.empty()) replace_file(request.markdown, {findings_markdown(findings)});
  if (!request.junit.empty()) replace_file(request.junit, {findings_junit(findings, inconclusive_passes)});
  if (findings.result() == Result::fail) return Ending::failed;
  return findings.result() == Result::pass || (inconclusive_passes && !findings.has_suspect())
             ? Ending::fine
             : Ending::inconclusive;
}

}  // namespace temper::gate

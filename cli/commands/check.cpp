#include <algorithm>

#include "bench/gate/output/documents.h"
#include "bench/gate/stored.h"
#include "cli/check_plugins.h"
#include "cli/check_sides.h"
#include "cli/commands/commands.h"
#include "cli/flags/selection.h"
#include "cli/print/output.h"
#include "cli/print/progress.h"
#include "core/system/file_uses.h"
#include "measure/workers/worker_process.h"

namespace temper::cli {
namespace {

using gate::base_side;
using gate::Both;
using gate::Findings;
using gate::new_side;

// The default budget. Each benchmark's part is for its first normal-length run on both sides.
constexpr double shared_budget_seconds = 120;
constexpr double budget_seconds_a_benchmark = 3;

struct CheckFlags {
  Sources sources;
  Both<std::string> sides;
  Names thresholds;
  Names only;
  Names skipped;
  Names allowed_libraries;
  double budget_seconds = 0;  // If it is given.
  double timeout_seconds = gate::PairOptions().timeout_seconds;
  std::string inconclusive = "fail";
  bool allows_different_machines = false;
  std::string out;
  std::string markdown;
  std::string junit;
  int64_t seed = 0;
  ScopeFlags scope;
  tuner::TableOption table;
};

void refuse_workload_flags(const Registry& registry, const CheckFlags& given, std::string_view sides) {
  if (!given.sources.dims.empty()) reject("--dim means nothing to {}", sides);
  if (!given.sources.names.empty())
    reject("a SOURCE means nothing to {}; --filter picks among their benchmarks", sides);
  if (const Names flags = flags_for_worker(registry, given.scope, given.table); !flags.empty())
    reject("{} means nothing to {}", flags.front().substr(0, flags.front().find('=')), sides);
}

void note_idle_patterns(Findings& findings, const gate::Rules& rules, const Names& names) {
  for (const std::string& pattern : rules.idle_patterns(names))
    findings.notes.push_back(fmt::format("no benchmark matches {}", quote(pattern)));
  if (!names.empty() &&
      std::ranges::none_of(names, [&](const std::string& name) { return rules.includes(name); }))
    reject("--filter and --skip leave none of the {}, such as {}", counted(std::ssize(names), "benchmark"),
           quote(names.front()));
}

void check_stored(Findings& findings, const Registry& registry, const CheckFlags& given,
                  const gate::Rules& rules) {
  refuse_workload_flags(registry, given, "stored runs");
  const Both<bench::ResultFile> files{bench::read_result_file(given.sides[base_side]),
                                      bench::read_result_file(given.sides[new_side])};
  if (const Names differences = gate::machine_differences(files); !differences.empty()) {
    const std::string text = "the runs are from different machines: " + join(differences, "; ");
    if (!given.allows_different_machines) reject("{}. --allow-different-machines compares them anyway", text);
    findings.notes.push_back(text);
  }
  Names names = names_of(files[new_side].rows);
  std::ranges::copy(names_of(files[base_side].rows), std::back_inserter(names));
  note_idle_patterns(findings, rules, names);
  gate::compare_stored(findings, files, rules);
}

gate::PairOptions pair_options(const Registry& registry, const CheckFlags& given, int threads,
                               bool compares_tables) {
  if (compares_tables && !given.table.named.empty())
    reject("--table means nothing where --base and --new are tables");
  if (compares_tables && !given.scope.knobs.empty()) reject("--knobs would leave both tables unread");
  gate::PairOptions options{.threads = threads, .timeout_seconds = given.timeout_seconds};
  for (const size_t side : {base_side, new_side}) {
    const std::string& name = given.sides[side];
    Names flags =
        flags_for_worker(registry, given.scope, compares_tables ? tuner::TableOption{name} : given.table);
    flags.insert(flags.end(), {fmt::format("--threads={}", threads), fmt::format("--seed={}", given.seed)});
    options.programs[side] = {compares_tables ? this_binary : name, name, flags};
  }
  return options;
}

// What this process has loaded by itself, or for --plugin, is no part of either side.
void allow_own_libraries(CheckFlags& given) {
  const gate::MappedFiles own = gate::files_mapped_by(getpid());
  for (const Path& library : own.libraries) given.allowed_libraries.push_back(library);
}

void compare_subjects(Findings& findings, std::vector<gate::Subject>&& listed, const gate::PairOptions& pair,
                      const CheckFlags& given, const gate::Rules& rules, double start) {
  std::vector<gate::Subject> subjects = std::move(listed);
  note_idle_patterns(findings, rules, names_of(subjects));
  std::erase_if(subjects, [&](const gate::Subject& subject) { return !rules.includes(subject.name); });

  const double total =
      given.budget_seconds > 0
          ? given.budget_seconds
          : shared_budget_seconds + budget_seconds_a_benchmark * static_cast<double>(subjects.size());
  measure::Budget budget(total - (measure::steady_seconds() - start));
  ProgressLine progress;
  const auto show = [&](const std::string& text) { progress.show(budget.elapsed() / budget.total(), text); };
  gate::compare_paired(findings, subjects, rules,
                       {pair, static_cast<uint64_t>(given.seed), given.allowed_libraries, show}, budget);
}

// Each subject names its implementation, so the workers need no --impl or --exclude, whose names one side may
// lack.
void check_plugins(Findings& findings, const Registry& registry, CheckFlags given, const gate::Rules& rules,
                   double start) {
  allow_own_libraries(given);
  const PluginSides sides(given.sides);
  const Filter names{std::exchange(given.scope.only, {}), std::exchange(given.scope.exclude, {})};
  const Scope scope = given.scope.resolve_for_timing(registry);
  gate::PairOptions pair = pair_options(registry, given, scope.target.threads, false);
  for (const size_t side : {base_side, new_side}) {
    pair.programs[side].path = this_binary;
    pair.programs[side].flags.push_back("--plugin=" + sides.plugin(side).path);
    given.allowed_libraries.push_back(std::filesystem::weakly_canonical(sides.plugin(side).path));
  }
  compare_subjects(findings, sides.subjects(scope, given.sources, names), pair, given, rules, start);
}

void check_paired(Findings& findings, const Registry& registry, CheckFlags given, const gate::Rules& rules,
                  double start) {
  const Scope scope = given.scope.resolve_for_timing(registry);
  allow_own_libraries(given);
  const gate::PairOptions pair =
      pair_options(registry, given, scope.target.threads, findings.compares_tables);
  auto subjects =
      findings.compares_tables ? subjects_of(scope, given.sources, given.sides) : gate::list_benchmarks(pair);
  if (!subjects) {
    subjects = subjects_of(scope, given.sources, {});
  } else if (!findings.compares_tables) {
    refuse_workload_flags(registry, given, "Google Benchmark programs");
  }
  compare_subjects(findings, std::move(*subjects), pair, given, rules, start);
  if (findings.is_moot()) {
    findings.notes.push_back(fmt::format("entries were looked up for {} and {}",
                                         scope.conditions.device.text(),
                                         counted(scope.conditions.threads, "thread")));
  }
}

void check_outputs(const CheckFlags& given) {
  // Workers open these.
  for (const std::string& side : given.sides) note_input(side);
  note_input(given.table.path(), FileKind::table);
  for (const auto& [flag, output] :
       {std::pair{"--out", given.out}, {"--markdown", given.markdown}, {"--junit", given.junit}}) {
    if (!output.empty()) claim_output(flag, output);
  }
}

void print_findings(const Findings& findings) {
  Columns columns("llrrrrrrl");
  columns.add(gate::finding_headings());
  for (const gate::Finding& finding : findings.benchmarks) columns.add(gate::finding_cells(finding));
  if (!findings.benchmarks.empty()) fmt::print("{}", columns.text());
  fmt::print("\n");
  for (const std::string& remark : gate::remarks_on(findings)) fmt::print("{}\n", remark);
  fmt::print("{}{}\n", gate::summary_of(findings),
             findings.is_paired ? ", in " + format_seconds(findings.seconds) : "");
}

int run_check(const Registry& registry, const CheckFlags& given) {
  const double start = measure::steady_seconds();
  if (given.sides[base_side].empty() || given.sides[new_side].empty())
    reject(
        "check needs --base and --new: two temper binaries, plugins, schedule tables, benchmark programs or "
        "stored "
        "runs");
  const bool inconclusive_passes = given.inconclusive == "pass";
  if (!inconclusive_passes && given.inconclusive != "fail")
    reject("--inconclusive: {}", unknown_name("value", given.inconclusive, {"fail", "pass"}));
  const gate::Rules rules(given.thresholds, given.only, given.skipped);
  const SideKind kind = kind_of_sides(given.sides);
  check_outputs(given);

  Findings findings{.sides = given.sides, .compares_tables = kind == SideKind::table};
  if (kind == SideKind::results) {
    check_stored(findings, registry, given, rules);
  } else if (kind == SideKind::plugin) {
    check_plugins(findings, registry, given, rules, start);
  } else {
    check_paired(findings, registry, given, rules, start);
  }
  findings.seconds = measure::steady_seconds() - start;
  const int64_t added = findings.count(gate::Verdict::added);
  const int64_t removed = findings.count(gate::Verdict::removed);
  if (added + removed == std::ssize(findings.benchmarks) && !findings.is_moot())
    reject("the two sides have no benchmark in common: {} only in {}, and {} only in {}", removed,
           given.sides[base_side], added, given.sides[new_side]);

  given.scope.json ? fmt::print("{}", gate::findings_json(findings)) : print_findings(findings);
  (void)std::fflush(stdout);
  if (!given.out.empty()) replace_file(given.out, {gate::findings_json(findings)});
  if (!given.markdown.empty()) replace_file(given.markdown, {gate::findings_markdown(findings)});
  if (!given.junit.empty()) replace_file(given.junit, {gate::findings_junit(findings, inconclusive_passes)});
  if (findings.result() == gate::Result::fail) return exit_failed;
  return findings.result() == gate::Result::pass || (inconclusive_passes && !findings.has_suspect())
             ? exit_fine
             : exit_inconclusive;
}

}  // namespace

void add_check(Flags& parent, const Registry& registry) {
  Flags& flags = parent.command("check", "Fail if the new side is slower than the base, or wrong");
  const auto given = std::make_shared<CheckFlags>();
  declare_sources(flags, given->sources);
  flags.text(
      "--base", "FILE", given->sides[base_side],
      "A temper binary, a plugin, a schedule table, a program linked with temper::benchmark_main, or Google "
      "Benchmark's JSON");
  flags.text("--new", "FILE", given->sides[new_side], "Another of the same kind");
  flags.repeated("--threshold", "[PATTERN=]N%", given->thresholds,
                 "How much slower a benchmark may get; default: 3%");
  flags.repeated("--filter", "PATTERN", given->only, "Check only the benchmarks that match, with * and ?");
  flags.repeated("--skip", "PATTERN", given->skipped, "Leave out those that match");
  flags.duration("--budget", given->budget_seconds,
                 "When to stop sampling; default: 2m, and 3s for each benchmark");
  flags.duration("--timeout", given->timeout_seconds, "When a silent worker counts as hung; default: 60s");
  flags.text("--inconclusive", "fail|pass", given->inconclusive,
             "Whether that exits with 3 or 0; default: fail");
  flags.flag("--allow-different-machines", given->allows_different_machines,
             "Compare stored runs wherever they are from");
  flags.repeated("--allow-shared-library", "PATTERN", given->allowed_libraries,
                 "A library that is not what is measured, which both sides may load from one place");
  flags.text("--out", "FILE", given->out, "Also write the JSON here");
  flags.text("--markdown", "FILE", given->markdown, "Write a summary for a pull request here");
  flags.text("--junit", "FILE", given->junit, "Write JUnit XML here");
  declare_table(flags, given->table);
  declare_seed(flags, given->seed);
  given->scope.declare(flags);
  flags.on_run([given, &registry] { return run_check(registry, *given); });
}

}  // namespace temper::cli

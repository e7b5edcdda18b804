#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/chooser.h"
#include "cli/commands/commands.h"
#include "cli/flags/selection.h"
#include "cli/networks.h"
#include "cli/print/output.h"
#include "cli/print/progress.h"
#include "schedules/ops/fusion.h"

namespace temper::cli {
namespace {

struct ExplainFlags {
  Sources sources;
  ScopeFlags scope;
  ChooserFlags chooser;
};

struct Explanation {
  const Workload& workload;
  const Scope& scope;
  Selection selection;
  std::vector<Alternative> alternatives;
  Names stale;

  std::string match() const { return describe_match(selection.entry->conditions, scope.conditions); }
  Names passed_over() const {
    Names all = selection.passed_over;
    all.insert(all.end(), selection.not_borrowed.begin(), selection.not_borrowed.end());
    return all;
  }
};

std::string reason_for(const Alternative& alternative, const Explanation& explanation) {
  const Selection& selection = explanation.selection;
  if (alternative.obstacle) return *alternative.obstacle;
  const bool chosen = alternative.name() == selection.chosen.impl;
  if (selection.entry != nullptr) {
    const std::string judge = selection.is_borrowed ? "a near shape's entry" : "the table";
    return chosen ? "chosen by " + judge : judge + " chose " + selection.chosen.impl;
  }
  if (chosen) return "the highest plevel that applies";
  const int top =
      std::ranges::find(explanation.alternatives, selection.chosen.impl, &Alternative::name)->plevel;
  return alternative.plevel == top ? selection.chosen.impl + " has the same plevel, and was registered first"
                                   : selection.chosen.impl + " has a higher plevel";
}

// A plugin's kernel fuses nothing, so what the main pass has around it runs apart.
Anchored passes_of(const Explanation& explanation) {
  std::vector<Pass> passes = split_into_passes(explanation.workload);
  const size_t main = main_pass(passes);
  const auto chosen =
      std::ranges::find(explanation.alternatives, explanation.selection.chosen.impl, &Alternative::name);
  if (!chosen->implementation->is_from_plugin()) return {passes, main};
  Anchored apart = split_around_anchor(passes[main].work);
  apart.passes.front().reason = passes[main].reason;
  passes.insert(passes.erase(passes.begin() + static_cast<ptrdiff_t>(main)), apart.passes.begin(),
                apart.passes.end());
  return {passes, main + apart.main};
}

Json passes_json(const Explanation& explanation) {
  const auto [passes, main] = passes_of(explanation);
  Json list = Json::array();
  for (const Pass& pass : passes) {
    Names ops;
    for (const Stage& stage : pass.work.stages) ops.push_back(stage.op->name);
    list.push_back(
        {{"ops", ops}, {"fused", ops.size() > 1}, {"main", list.size() == main}, {"reason", pass.reason}});
  }
  return list;
}

void add_passes(Columns& facts, const Explanation& explanation) {
  const Json passes = passes_json(explanation);
  for (size_t i = 0; i < passes.size(); ++i) {
    const Json& pass = passes[i];
    std::string text = join(pass["ops"].get<Names>()) + (pass["fused"] == true ? ", fused" : "");
    if (passes.size() > 1 && pass["main"] == true) text += " (the pass that is chosen for)";
    if (i > 0) text += "; a separate pass, since " + pass["reason"].get<std::string>();
    facts.add({fmt::format("pass {} of {}", i + 1, passes.size()), text});
  }
}

Json explanation_json(const Explanation& explanation) {
  const auto& [workload, scope, selection, alternatives, stale] = explanation;

  Json candidates = Json::array();
  for (const Alternative& alternative : alternatives) {
    candidates.push_back({{"impl", alternative.name()},
                          {"plevel", alternative.plevel},
                          {"applies", !alternative.obstacle},
                          {"reason", reason_for(alternative, explanation)}});
  }
  return {{"workload", workload.text()},
          {"source", selection.source()},
          {"chosen", selection.chosen},
          {"candidates", candidates},
          {"passes", passes_json(explanation)},
          {"target", scope.target.text()},
          {"threads", scope.target.threads},
          {"match", selection.entry != nullptr ? Json(explanation.match()) : Json()},
          {"entry", selection.entry != nullptr ? Json(selection.entry->workload) : Json()},
          {"stale", stale},
          {"passed_over", explanation.passed_over()}};
}

void print_explanation(const Explanation& explanation, const Path& table) {
  const auto& [workload, scope, selection, alternatives, stale] = explanation;

  Columns facts("ll");
  facts.add({"workload", workload.text() + " -> " + workload.output().text()});
  facts.add({"target", fmt::format("{}, {}", scope.target.text(), counted(scope.target.threads, "thread"))});
  facts.add({"chosen", selection.chosen.text()});
  if (selection.entry != nullptr) {
    const Ranking& ranking = selection.entry->ranking;
    const std::string whose =
        selection.is_borrowed ? fmt::format("nearest, {}, in ", selection.entry->workload) : "";
    facts.add({"source", fmt::format("{}table {} ({}): {}{}, against {} for {}", whose, table.string(),
                                     explanation.match(), selection.is_borrowed ? "that shape took " : "",
                                     format_seconds(selection.timed().seconds.estimate),
                                     format_seconds(ranking.baseline.seconds.estimate),
                                     ranking.baseline.candidate.text())});
  } else {
    facts.add({"source", scope.filter.knobs.empty() ? "plevel, with default knobs" : "plevel, with --knobs"});
  }
  for (const std::string& reason : stale) facts.add({"stale", reason});
  for (const std::string& note : explanation.passed_over()) facts.add({"passed over", note});
  if (workload.stages.size() > 1) add_passes(facts, explanation);
  fmt::print("{}", facts.text());

  Columns candidates("lrll");
  candidates.add({"implementation", "plevel", "applies", "reason"});
  for (const Alternative& alternative : alternatives) {
    candidates.add({alternative.name(), std::to_string(alternative.plevel),
                    alternative.obstacle ? "no" : "yes", reason_for(alternative, explanation)});
  }
  fmt::print("\n");
  fmt::print("{}", candidates.text());
}

// A model gives its distinct calls.
Suite suite_to_explain(const OpTable& ops, const Sources& sources) {
  if (names_one_model(sources.names)) return read_sources(ops, sources, ProgressLine());
  if (!sources.dims.empty()) reject("--dim is for a model, and this is a workload");
  return {importer::read_workload(ops, sources.names)};
}

int explain(const Registry& registry, const ExplainFlags& given) {
  const Scope given_scope = given.scope.resolve(registry);
  const Suite suite = suite_to_explain(registry.ops(), given.sources);
  Chooser chooser(registry, given.chooser);
  Json all = Json::array();
  for (const SuiteItem& item : suite) {
    const Scope scope = given_scope.with(item.cache);
    Explanation explanation{item.workload, scope, chooser.choose(scope, item),
                            find_alternatives(registry, item.workload, scope.target, scope.filter)};
    if (const TableEntry* entry = explanation.selection.entry)
      explanation.stale = scope.staleness(*entry).reasons;
    if (given.scope.json) {
      all.push_back(explanation_json(explanation));
      continue;
    }
    if (&item != &suite.front()) fmt::print("\n");
    print_explanation(explanation, given.chooser.table.path());
  }
  if (given.scope.json) print_json(names_one_model(given.sources.names) ? all : all.front());
  chooser.account_for_misses();
  return exit_fine;
}

}  // namespace

void add_explain(Flags& parent, const Registry& registry) {
  Flags& flags = parent.command(
      "explain", "What would run a workload or a model's calls, and why each other candidate lost");
  const auto given = std::make_shared<ExplainFlags>();
  declare_workload(flags, given->sources.names);
  declare_dims(flags, given->sources.dims);
  given->chooser.declare(flags);
  given->scope.declare(flags);
  flags.on_run([given, &registry] { return explain(registry, *given); });
}

}  // namespace temper::cli

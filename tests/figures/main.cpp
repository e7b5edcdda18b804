// Measures the figures of docs/performance.md that need temper's insides.
//
//   temper-figures race SUITE THREADS TABLE...
//     Each table's choices over the first's, in paired rounds. `none` is no table.
//   temper-figures select [TARGET]
//     The time of a select that borrows from a table of 10,000 entries.
#include <algorithm>
#include <numeric>
#include <random>

#include "import/suites/builtin_suites.h"
#include "measure/budget.h"
#include "measure/sampling/sampler.h"
#include "measure/workers/local_runner.h"
#include "schedules/builtin.h"
#include "schedules/dispatch/select.h"
#include "schedules/dispatch/table/table_file.h"
#include "schedules/ops/notation.h"
#include "schedules/ops/suite.h"
#include "tuner/problems/op_problem.h"

namespace temper {

using namespace importer;
using namespace measure;
using namespace tuner;
namespace {

constexpr int samples = 24;  // Each with new tensors and packed weights.

Suite read_suite(const OpTable& ops, const std::string& name) {
  const std::vector<BuiltinSuite> suites = builtin_suites();
  const auto builtin = std::ranges::find(suites, name, &BuiltinSuite::name);
  const SuiteText text{
      name, builtin != suites.end() ? std::string(builtin->text) : read_file(name, max_suite_bytes)};
  return parse_suite(ops, {&text, 1});
}

// The first's time, and each one's over it. Equal candidates are timed once.
std::pair<double, std::vector<Interval>> race_choices(Runner& runner, const Problem& problem,
                                                      const std::vector<Candidate>& chosen) {
  std::vector<Candidate> distinct;
  for (const Candidate& candidate : chosen) {
    if (std::ranges::count(distinct, candidate) == 0) distinct.push_back(candidate);
  }
  const auto take_sample = [&] {
    const Race race = runner.race(problem, distinct, {.rounds = 3, .fresh = true});
    if (!race.outcome.ok()) fail("{}: {}", problem.key(), race.outcome.text());
    return race.seconds;
  };
  const Samples taken = take_samples(take_sample, after_samples(samples));
  std::vector<Interval> intervals(chosen.size());
  for (size_t i = 0; i < chosen.size(); ++i)
    intervals[i] =
        geometric_interval(taken.ratios(std::ranges::find(distinct, chosen[i]) - distinct.begin(), 0));
  return {median(taken.seconds(0)), intervals};
}

void race_tables(const Registry& registry, const Suite& suite, int threads, const Names& files) {
  const Target target = parse_target("", threads);
  const Filter no_filter;
  const auto device = open_device(target);
  std::vector<Table> tables(files.size());
  for (size_t i = 0; i < files.size(); ++i)
    tables[i] = files[i] == "none" ? Table() : read_table(files[i], registry.ops());
  std::vector<double> totals(files.size());
  std::vector<std::vector<double>> all(files.size());
  for (const SuiteItem& item : suite) {
    std::vector<Candidate> chosen(tables.size());
    std::ranges::transform(tables, chosen.begin(), [&](const Table& table) {
      return select(registry, item.workload, target, no_filter, table, {identify(target), threads}).chosen;
    });
    LocalRunner runner(*device, 0, 0);
    const auto [seconds, intervals] =
        race_choices(runner, OpProblem(registry, item.workload, target, no_filter), chosen);
    fmt::print("{:<32}{:>10}", item.label, format_seconds(seconds));
    for (size_t i = 0; i < files.size(); ++i) {
      totals[i] += static_cast<double>(item.count) * seconds * intervals[i].estimate;
      all[i].push_back(intervals[i].estimate);
      if (i > 0)
        fmt::print("   {:.3f} ({:.3f} to {:.3f})", intervals[i].estimate, intervals[i].low,
                   intervals[i].high);
    }
    fmt::print("\n");
  }
  for (size_t i = 1; i < files.size(); ++i) {
    fmt::print("{} over {}: total by count {:.3f}, mean {:.3f}, least {:.3f}, most {:.3f}\n", files[i],
               files[0], totals[i] / totals[0],
               std::reduce(all[i].begin(), all[i].end()) / static_cast<double>(suite.size()),
               std::ranges::min(all[i]), std::ranges::max(all[i]));
  }
}

// The hardest table for the index: every entry is a dense product, so all are comparable.
void time_select(const Registry& registry, const std::string& target_text) {
  const Target target = parse_target(target_text, 2);
  const Conditions conditions{identify(target), 2};
  std::mt19937_64 random(samples);
  const auto draw = [&] {
    const auto size = [&](double least, double most) {
      return std::lround(std::exp2(std::uniform_real_distribution(least, most)(random)));
    };
    const int64_t depth = size(6, 12);
    return std::make_shared<const Workload>(parse_workload(
        registry.ops(), fmt::format("dense {}x{} {}x{}", size(0, 11), depth, size(6, 12), depth)));
  };
  Table table;
  for (int entries = 0; entries < 10'000;) {
    const auto workload = draw();
    const Timed plain{select(registry, *workload, target, {}, {}, {}).chosen, 1, {1, 1, 1}};
    Timed faster{plain.candidate, 1, {0.5, 0.5, 0.5}};
    if (faster.candidate.knobs.has("tasks")) faster.candidate.knobs.set("tasks", 16);
    entries += table.find(conditions, workload->key()) == nullptr ? 1 : 0;
    table.put({.conditions = conditions,
               .workload = workload->key(),
               .ranking = {faster, plain},
               .parsed = workload,
               .plevel_choice = PlevelChoice::passed});
  }
  std::vector<double> seconds;
  while (seconds.size() < 10'000) {
    const auto workload = draw();
    const double start = steady_seconds();
    const bool is_borrowed = select(registry, *workload, target, {}, table, conditions).is_borrowed;
    if (is_borrowed) seconds.push_back(steady_seconds() - start);
  }
  std::ranges::sort(seconds);
  fmt::print("median {}, 99th percentile {}\n", format_seconds(median(seconds)),
             format_seconds(seconds[seconds.size() * 99 / 100]));
}

void print_figures(const Names& words) {
  Registry registry;
  add_builtins(registry);
  if (!words.empty() && words[0] == "select") return time_select(registry, words.size() > 1 ? words[1] : "");
  if (words.size() < 5 || words[0] != "race")
    reject("usage: temper-figures race SUITE THREADS TABLE TABLE..., or select [TARGET]");
  race_tables(registry, read_suite(registry.ops(), words[1]), std::stoi(words[2]),
              {words.begin() + 3, words.end()});
}

}  // namespace
}  // namespace temper

int main(int argc, char** argv) {
  try {
    temper::print_figures({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}

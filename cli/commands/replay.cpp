#include "tuner/problems/recorded/replay.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/commands/commands.h"
#include "cli/flags/selection.h"
#include "cli/print/output.h"
#include "cli/print/progress.h"
#include "core/arithmetic.h"

namespace temper::cli {
namespace {

struct ReplayFlags {
  std::string space;
  Names priors;
  int64_t trials = 100;
  int64_t repeats = 20;
  int64_t seed = 0;
  std::string search = tuner::SearchOptions().name;
  bool json = false;
};

using Runs = std::vector<std::vector<size_t>>;

std::vector<tuner::Record> read_priors(const Names& files, const Space& space) {
  std::vector<tuner::Record> priors;
  for (const std::string& file : files) {
    const Knobs& point = priors.emplace_back(tuner::read_record(file)).front().point;
    if (std::ranges::none_of(space.knobs, [&](const Knob& knob) { return point.has(knob.name); }))
      reject("--prior {} has none of the space's knobs: {}", file, join(names_of(space.knobs)));
  }
  return priors;
}

double mean_score(const tuner::Record& record, const Runs& runs, size_t trials) {
  double sum = 0;
  for (const std::vector<size_t>& rows : runs)
    sum += tuner::replay_score(record, std::span(rows).first(std::min(trials, rows.size())));
  return sum / static_cast<double>(runs.size());
}

void print_scores(const tuner::Record& record, const Runs& runs, const Runs& random,
                  const ReplayFlags& given) {
  const size_t trials = runs.front().size();
  Columns columns("rrr");
  columns.add({"trials", given.search + (given.priors.empty() ? "" : " with prior"), "random"});
  for (const size_t step : std::initializer_list<size_t>{10, 25, 50, 100, 200, 500, 1000, SIZE_MAX}) {
    const size_t count = std::min(step, trials);
    columns.add({std::to_string(count), fmt::format("{:.3f}", mean_score(record, runs, count)),
                 fmt::format("{:.3f}", mean_score(record, random, count))});
    if (count == trials) break;
  }
  fmt::print("{}", columns.text());
  fmt::print("\noptimum / best found, as a mean of {} on {}\n", counted(given.repeats, "repeat"),
             counted(std::ssize(record), "row"));
}

int replay_space(const ReplayFlags& given) {
  if (given.space.empty()) reject("give a recorded space: a CSV with a column for each knob, and time_ms");
  const tuner::Record record = tuner::read_record(given.space);
  const auto space =
      rejecting_at(given.space, [&] { return std::make_unique<tuner::RecordedSpace>(record); });
  const std::vector<tuner::Record> priors = read_priors(given.priors, space->space());
  Runs runs;
  Runs random;
  for (ProgressLine progress; std::ssize(runs) < given.repeats;) {
    progress.show(static_cast<double>(runs.size()) / static_cast<double>(given.repeats),
                  fmt::format("repeat {}", runs.size() + 1));
    const uint64_t seed = random_bits(given.seed, runs.size());
    runs.push_back(tuner::replay(record, *space, {given.search, seed, [&] { return std::vector(priors); }},
                                 given.trials));
    random.push_back(tuner::replay(record, *space, {"random", seed}, given.trials));
  }
  if (given.json) {
    fmt::print("{}\n", Json{{"score", mean_score(record, runs, given.trials)},
                            {"random_score", mean_score(record, random, given.trials)},
                            {"runs", runs}}
                           .dump());
  } else {
    print_scores(record, runs, random, given);
  }
  return exit_fine;
}

}  // namespace

void add_replay(Flags& parent, const Registry& /*registry*/) {
  Flags& flags =
      parent.command("replay", "Run the search on a recorded space, and score it beside random search");
  const auto given = std::make_shared<ReplayFlags>();
  flags.text("SPACE", "", given->space,
             "A CSV: a column for each knob, and time_ms, which is empty for a failure");
  flags.number("--trials", given->trials, 1, tuner::max_recorded_rows,
               "Rows to try in each run; default: 100");
  flags.number("--repeats", given->repeats, 1, 10'000, "Runs, each with a seed of its own; default: 20");
  flags.repeated("--prior", "CSV", given->priors, "The same knobs, recorded on another device or shape");
  flags.text("--search", join(tuner::search_names(), "|"), given->search,
             "Which search to score; default: " + given->search);
  declare_seed(flags, given->seed);
  flags.flag("--json", given->json, "Print JSON");
  flags.on_run([given] { return replay_space(*given); });
}

}  // namespace temper::cli

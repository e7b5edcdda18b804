#include "cli/flags/selection.h"

#include <fstream>

#include "tuner/plugins.h"

namespace temper::cli {

void declare_dims(Flags& flags, Names& dims) {
  flags.repeated("--dim", "NAME=N", dims, "A size that a model leaves open; also N,M,..., N..M or A+B");
}

void declare_sources(Flags& flags, Sources& sources) {
  flags.texts("SOURCE", "", sources.names,
              "A built-in suite, a suite file, a model, a log, or one quoted workload");
  declare_dims(flags, sources.dims);
}

void declare_workload(Flags& flags, Names& words) {
  flags.texts("WORKLOAD", "", words, "Such as \"dense 128x768 768x768\"");
}

void declare_target(Flags& flags, tuner::TargetOptions& target) {
  flags.text("--target", "TARGET", target.target,
             "Such as \"x86 -isa=avx2\", cuda, rocm or generic; default: this processor");
  flags.text("--threads", "N", target.threads,
             "The most that a kernel may use, or that compile for a GPU; default: the usable CPUs. tune "
             "takes a list");
}

void declare_scope(Flags& flags, tuner::ScopeOptions& scope, bool& json) {
  declare_target(flags, scope.target);
  flags.names("--impl", scope.only, "Consider only these implementations");
  flags.names("--exclude", scope.exclude, "Leave these implementations out");
  flags.flag("--no-extern", scope.no_extern, "Leave out implementations that call a library");
  flags.text("--knobs", "A=1,B=2", scope.knobs, "Fix these knobs, whatever the table says");
  flags.text("--cache", "warm|cold", scope.cache,
             "Whether a call finds its tensors in cache; default: as the suite says, or else warm");
  flags.flag("--emulate", scope.emulate, "Run a GPU target's kernels on the CPU, to check them");
  flags.flag("--json", json, "Print JSON");
}

void declare_selector(Flags& flags, bench::SelectorOptions& selector) {
  declare_table(flags, selector.table);
  flags.text("--log-misses", "FILE", selector.miss_log,
             "Add workloads that have no entry of their own to this suite, with counts");
  flags.flag("--strict", selector.strict, "Fail if a workload has no entry of its own");
}

void declare_executor(Flags& flags, std::string& executor, std::string_view needed) {
  flags.text("--executor", "SPEC", executor,
             fmt::format("{0} with its options, which `list {0}` shows", needed));
}

void declare_seed(Flags& flags, int64_t& seed) {
  flags.number("--seed", seed, 0, std::numeric_limits<int64_t>::max(),
               "For inputs and random choices; default: 0");
}

void declare_shards(Flags& flags, tuner::ShardOptions& shards) {
  flags.text("--shard", "I/N", shards.part,
             "Take only the Ith of N parts of the workloads, which are alike in cost");
  flags.text("--devices", "all|0,1", shards.devices, "Share the workloads among these GPUs of this machine");
  flags.optional_text("--slurm", "OPTIONS", shards.slurm,
                      "Share the workloads among the jobs of a Slurm array, with these options for sbatch");
  flags.number("--jobs", shards.jobs, 1, tuner::max_shards, "How many jobs; default: 1");
  flags.text("--shard-dir", "FOLDER", shards.folder,
             "Where the shards of --slurm or --devices work until they are merged; default: temper-shards");
  flags.hidden("--as-shard", shards.as_shard);
  flags.hidden("--launcher", shards.launcher);

  // A shard that ran out of time or memory needs other options for sbatch, and is still the same work.
  std::ifstream own("/proc/self/cmdline");
  for (std::string word; std::getline(own, word, '\0'); shards.command.push_back(word)) {
    if (!shards.command.empty() && shards.command.back() != "--slurm" && !word.starts_with("--slurm") &&
        word != "--json")
      shards.identity += word + "\n";
  }
}

void declare_table(Flags& flags, tuner::TableOption& table, bool is_argument) {
  if (is_argument) {
    const auto argument = std::make_shared<std::string>();
    flags.text("FILE", "", *argument, "The same as --table");
    flags.before_run([argument, &table] {
      if (argument->empty()) return;
      if (!table.named.empty() && table.named != *argument)
        reject("two tables are named: {}, and --table {}", *argument, table.named);
      table.named = *argument;
    });
  }
  flags.text("--table", "FILE", table.named, "The schedule table; default: temper-table.json");
}

void declare_plugins(Flags& flags, Registry& registry) {
  const auto paths = std::make_shared<Names>();
  for (Flags* command : flags.leaf_commands()) {
    command->repeated("--plugin", "FILE", *paths,
                      "Add the implementations in this shared library, C++ file or kernel file. It is code, "
                      "and runs as you");
  }
  flags.before_run([paths, &registry] {
    for (const std::string& path : *paths) tuner::load_plugin(registry, path);
  });
}

}  // namespace temper::cli

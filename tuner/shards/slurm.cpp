// A job array, with a task for each shard. Its jobs are known by the path of their script, so a launcher
// finds those of one that was killed, and no option of the user's has to be taken over to mark them.
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <set>

#include "core/error.h"
#include "core/system/process.h"
#include "tuner/shards/backend.h"
#include "tuner/shards/shard.h"

namespace temper::tuner {
namespace {

// At white space outside quotes, which are dropped. Nothing else is special.
Names quoted_words(const std::string& text) {
  Names found(1);
  char open_quote = 0;
  for (const char c : text) {
    if (open_quote == 0 ? c == '"' || c == '\'' : c == open_quote) {
      open_quote = open_quote == 0 ? c : '\0';
    } else if (open_quote == 0 && std::isspace(static_cast<unsigned char>(c)) != 0) {
      found.emplace_back();
    } else {
      found.back() += c;
    }
  }
  if (open_quote != 0) reject("--slurm: {} has a quote that is never closed", quote(text));
  std::erase(found, "");
  return found;
}

// sbatch takes the start of a long name for the whole.
bool abbreviates(const std::string& name, std::string_view option) {
  return name == option || (name.size() > 3 && option.starts_with(name));
}

// Short options that take no value may share a dash with the next, as in -HQ.
Names with_short_options_apart(const Names& given) {
  constexpr std::string_view without_value = "HhOQsVvW";
  Names apart;
  for (std::string word : given) {
    for (; word.size() > 2 && word[0] == '-' && without_value.find(word[1]) != std::string_view::npos;
         word.erase(1, 1))
      apart.push_back(word.substr(0, 2));
    apart.push_back(word);
  }
  return apart;
}

Names sbatch_words(const std::string& options) {
  Names found = with_short_options_apart(quoted_words(options));
  // They would suppress the job's number, which is all that sbatch is asked to print. --q could be --qos.
  std::erase_if(found, [](const std::string& word) { return word == "-Q" || abbreviates(word, "--quiet"); });
  for (const std::string& word : found) {
    const std::string name = word.substr(0, word.starts_with("--") ? word.find('=') : 2);
    for (const std::string& taken :
         words("-a --array -o --output -e --error -D --chdir -W --wait --wrap --test-only")) {
      if (abbreviates(name, taken))
        reject("--slurm can't have {}: temper makes the job array, waits for it and keeps its logs", taken);
    }
  }
  return found;
}

// "JOB", or "JOB;CLUSTER". A site's wrapper may print other lines around it, or drop --parsable.
std::optional<Names> submitted_job(const std::string& output) {
  std::optional<Names> found;
  for (const std::string& line : split(output, "\n")) {
    const Names job =
        split(replace_all(replace_all(line, "Submitted batch job ", ""), " on cluster ", ";"), ";");
    if (to_integer(job.front())) found = job;
  }
  return found;
}

std::string shell_quoted(const std::string& word) { return "'" + replace_all(word, "'", R"('\'')") + "'"; }

std::string run_slurm(const Names& arguments) {
  Command command{.arguments = arguments,
                  .variables = {{"SBATCH_WAIT", std::nullopt}, {"SBATCH_ERROR", std::nullopt}}};
  // These are a user's filters for the listing, and would hide jobs.
  for (char** setting = environ; *setting != nullptr; ++setting) {
    const std::string name = split(*setting, "=").front();
    if (name.starts_with("SQUEUE_") || name.starts_with("SCANCEL_")) command.variables[name] = std::nullopt;
  }
  try {
    const auto [status, output, errors] = run_to_end(command);
    if (status != 0)
      fail("{} failed: {}", arguments.front(), errors.empty() ? describe_status(status) : trim(errors));
    return output;
  } catch (const std::system_error& error) {
    reject("--slurm needs {}, which can't be run: {}", arguments.front(), error.what());
  }
}

// The states that squeue's manual gives for a job that is over.
bool is_over(const std::string& state) {
  static const Names over = words(
      "BOOT_FAIL CANCELLED COMPLETED DEADLINE FAILED NODE_FAIL OUT_OF_MEMORY PREEMPTED REVOKED TIMEOUT");
  return std::ranges::count(over, state) != 0;
}

class Slurm final : public ShardBackend {
 public:
  Slurm(Path folder, Names command, const std::string& options)
      : folder_(std::move(folder)), command_(std::move(command)), options_(sbatch_words(options)) {
    std::getline(std::ifstream(folder_ / "cluster"), cluster_);
  }

  std::map<int, ShardState> poll() override {
    const std::string listing =
        run_slurm(on_cluster({"squeue", "--noheader", "--array", "--all", "--states=all", "--sort=i",
                              fmt::format("--user={}", getuid()), "--format=%F|%K|%T|%r|%N|%o"}));
    const std::string mark = (folder_.filename() / script().filename()).string();
    std::map<int, ShardState> states;
    active_jobs_.clear();
    for (const std::string& line : split(listing, "\n")) {
      const Names fields = split(line, "|");
      if (fields.size() < 6 || line.find(mark) == std::string::npos) continue;
      const bool is_active = !is_over(fields[2]);
      if (is_active) active_jobs_.insert(fields[0]);
      ShardState& known = states[static_cast<int>(to_integer(fields[1]).value_or(0))];
      if (known.is_active) continue;
      known = {is_active, fields[2] == "COMPLETING", replace_all(lower(fields[2]), "_", " "), fields[4]};
      if (fields[2] == "PENDING" && fields[3] != "None") known.state += " (" + fields[3] + ")";
    }
    return states;
  }

  std::string start(const std::vector<int>& shards) override {
    replace_file(script(), {script_text()});
    Names tasks;
    for (const int shard : shards) tasks.push_back(std::to_string(shard));
    Names command{"sbatch", "--job-name=temper"};
    command.insert(command.end(), options_.begin(), options_.end());
    const Path log = Shard(Path(replace_all(folder_.string(), "%", "%%")) / "%a").log();
    command.insert(command.end(), {"--parsable", "--array=" + join(tasks, ","), "--output=" + log.string(),
                                   "--open-mode=append", script()});
    try {
      const std::string output = run_slurm(command);
      if (const std::optional<Names> job = submitted_job(output)) {
        if (job->size() > 1) replace_file(folder_ / "cluster", {cluster_ = job->at(1)});
        active_jobs_.insert(job->front());
        return "submitted as Slurm job " + job->front();
      }
      // It may have been accepted even so, and must not be left to run unwatched.
      const std::set<std::string> earlier = active_jobs_;
      poll();
      for (const std::string& job : active_jobs_) {
        if (!earlier.contains(job)) return "submitted as Slurm job " + job;
      }
      fail("sbatch gave no job's number, but {}", quote(trim(output)));
    } catch (const RunError& error) {
      reject("{}", error.what());
    }
  }

  void stop() override {
    if (active_jobs_.empty()) return;
    Names command = on_cluster({"scancel", "--quiet"});
    command.insert(command.end(), active_jobs_.begin(), active_jobs_.end());
    try {
      run_slurm(command);
    } catch (const RunError& error) {
      fail("{}\nto cancel the jobs later, run: {}", error.what(), join(command, " "));
    }
  }

  // Each poll is a call to the controller that the whole cluster shares.
  double pause_seconds(double elapsed_seconds) const override {
    return std::clamp(elapsed_seconds / 10, 1.0, 30.0);
  }

 private:
  Path script() const { return folder_ / "job.sh"; }

  // Slurm would run it in /tmp on a node that lacks the folder. With `exec`, its SIGTERM reaches temper.
  std::string script_text() const {
    constexpr const char* task = "{task}";
    Names command = shard_command(command_, task);
    command.front() = std::filesystem::read_symlink(this_binary);
    const auto own = std::ranges::find(command, task) - command.begin();
    std::ranges::transform(command, command.begin(), shell_quoted);
    command[own] = shell_quoted(folder_) + R"(/"$SLURM_ARRAY_TASK_ID")";
    return fmt::format("#!/bin/sh\ncd {} && exec {}\n", shell_quoted(std::filesystem::current_path()),
                       join(command, " "));
  }

  Names on_cluster(Names command) const {
    if (!cluster_.empty()) command.push_back("--clusters=" + cluster_);
    return command;
  }

  Path folder_;
  Names command_;
  Names options_;
  std::string cluster_;  // If sbatch was told of another than the local one.
  std::set<std::string> active_jobs_;
};

}  // namespace

std::unique_ptr<ShardBackend> slurm_backend(const Path& folder, const Names& command,
                                            const std::string& sbatch_options) {
  return std::make_unique<Slurm>(folder, command, sbatch_options);
}

}  // namespace temper::tuner

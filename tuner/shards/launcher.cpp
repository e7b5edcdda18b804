#include "tuner/shards/launcher.h"

#include <poll.h>

#include <algorithm>
#include <fstream>
#include <set>

#include "core/cache/cache.h"
#include "device/gpu/driver.h"
#include "measure/budget.h"
#include "tuner/plugins.h"
#include "tuner/shards/partition.h"

namespace temper::tuner {
namespace {

// A controller that is restarted, or hands over to its backup, is silent for a few minutes.
constexpr double most_silent_seconds = 600;

constexpr const char* may_go_on = "the shards may be running even so, and the same command takes them up";

bool is_under_way(const LaunchedShard& launched) { return launched.state.is_active; }

std::string launch_name(const std::vector<LaunchedShard>& shards, Names parts) {
  for (const LaunchedShard& launched : shards) {
    for (const SuiteItem& item : launched.suite) {
      parts.push_back(fmt::format("{} {} {} {} {}", launched.number, item.workload.text(), item.label,
                                  item.count, name_of(item.cache)));
    }
  }
  return digest(join(parts, "\n")).substr(0, 13);
}

std::vector<int> chosen_gpus(const std::string& typed, const Target& target) {
  if (!target.gpu) reject("--devices names GPUs, so it needs --target cuda or --target rocm");
  const int count = gpu::count_devices(target.device);
  std::vector<int> ordinals;
  for (int i = 0; i < count && same_name(trim(typed), "all"); ++i) ordinals.push_back(i);
  for (const std::string& word : ordinals.empty() ? split(typed, ",") : Names()) {
    const auto ordinal = to_integer(word);
    if (!ordinal || *ordinal < 0 || *ordinal >= count) {
      reject("--devices: {} is neither all nor a GPU's number: the driver shows {}, counted from 0",
             quote(word), counted(count, "GPU"));
    }
    if (std::ranges::count(ordinals, *ordinal) == 0) ordinals.push_back(static_cast<int>(*ordinal));
  }
  return ordinals;
}

}  // namespace

ShardLauncher::ShardLauncher(const ShardOptions& sharding, const Scope& scope, const Suite& suite,
                             LaunchOptions options, const ProgressCallback& progress, const StopToken& stop)
    : options_(std::move(options)),
      progress_(progress),
      stop_(stop),
      build_(build_of(scope.registry)),
      has_default_parent_(sharding.folder.empty()) {
  if (sharding.command.size() < 2)
    reject("shards can't be launched without the command that they are to run");
  std::vector<int> ordinals;
  const auto share_among = [&](int64_t count, const std::vector<int>& gpus) {
    std::vector<Suite> parts = partition_suite(suite, count);
    const int64_t idle = std::erase_if(parts, [](const Suite& part) { return part.empty(); });
    if (idle > 0) {
      progress_.message("note: there are workloads for only {} of the {}", count - idle,
                        counted(count, gpus.empty() ? "job" : "GPU"));
    }
    for (size_t i = 0; i < parts.size(); ++i) {
      shards_.push_back({static_cast<int>(shards_.size() + 1), Shard(""), std::move(parts[i])});
      if (!gpus.empty()) ordinals.push_back(gpus[i]);
    }
  };
  std::map<std::string, std::vector<int>> models;
  if (sharding.slurm) {
    share_among(std::max<int64_t>(sharding.jobs, 1), {});
  } else {
    for (const int ordinal : chosen_gpus(sharding.devices, scope.target))
      models[gpu::describe_device(scope.target.device, ordinal).model].push_back(ordinal);
  }
  Names model_names;
  for (const auto& [model, gpus] : models) {
    model_names.push_back(model);
    share_among(std::ssize(gpus), gpus);
  }
  if (models.size() > 1 && !options_.takes_mixed_models)
    reject("--devices names GPUs of several models ({}), whose times don't add up; list those of one",
           join(model_names));

  const Path parent = resolved(sharding.folder.empty() ? "temper-shards" : sharding.folder);
  folder_ = parent / launch_name(shards_, {sharding.identity, build_, std::filesystem::current_path(),
                                           options_.inputs, join(model_names)});
  for (LaunchedShard& launched : shards_) launched.shard = Shard(folder_ / std::to_string(launched.number));
  backend_ = sharding.slurm ? slurm_backend(folder_, sharding.command, *sharding.slurm)
                            : gpu_backend(folder_, sharding.command, scope.target.device, ordinals);
}

void ShardLauncher::set_up(const Prepare& prepare) {
  create_directory(folder_);
  const Shard& any = shards_.front().shard;
  if (!exists(any.starting_table())) replace_file(any.starting_table(), {options_.table});
  replace_file(any.launcher_build(), {build_});
  std::vector<const LaunchedShard*> fresh;
  for (const LaunchedShard& launched : shards_) {
    if (launched.shard.has_suite()) continue;
    remove_all(launched.shard.folder());
    create_directory(launched.shard.folder());
    fresh.push_back(&launched);
  }
  if (!fresh.empty() && prepare) prepare(fresh);
  for (const LaunchedShard* launched : fresh) launched->shard.write_suite(launched->suite);
}

void ShardLauncher::note_other_launches() const {
  for (const auto& other : std::filesystem::directory_iterator(folder_.parent_path())) {
    if (std::error_code ignored;
        other != folder_ && exists(Shard(other.path() / "1").launcher_build(), ignored))
      progress_.message("note: {} is another command's, which has not finished", other.path().string());
  }
}

// A signal ends it.
void ShardLauncher::pause(double elapsed_seconds) const {
  poll(nullptr, 0, static_cast<int>(1000 * backend_->pause_seconds(elapsed_seconds)));
}

void ShardLauncher::update_states() {
  std::map<int, ShardState> states = backend_->poll();
  for (LaunchedShard& launched : shards_) {
    const ShardState before = std::exchange(launched.state, states[launched.number]);
    if (launched.state.place.empty()) launched.state.place = before.place;
    if (launched.state.is_active || !before.is_active) continue;
    launched.result = launched.shard.read_result();
    const std::string where = launched.state.place.empty() ? "" : " on " + launched.state.place;
    if (launched.is_done()) {
      progress_.message("shard {} finished{}", launched.number, where);
    } else if (!stop_.is_requested()) {
      progress_.message("shard {} died{}: {}", launched.number, where,
                        launched.state.state.empty() ? "it is no longer listed" : launched.state.state);
    }
  }
}

void ShardLauncher::start_the_rest() {
  std::vector<int> rest;
  for (LaunchedShard& launched : shards_) {
    if (!launched.state.is_active) launched.result = launched.shard.read_result();
    if (launched.state.is_active || launched.is_done()) continue;
    rest.push_back(launched.number);
    launched.result.reset();
    launched.shard.forget_result();
    std::ofstream(launched.shard.log(), std::ios::trunc);
  }
  if (const auto done = std::ranges::count_if(shards_, &LaunchedShard::is_done);
      rest.size() < shards_.size()) {
    progress_.message("of {}, an earlier run has finished {} and has {} under way",
                      counted(std::ssize(shards_), "shard"), done, shards_.size() - rest.size() - done);
  }
  if (rest.empty() || stop_.is_requested()) return;
  progress_.message("{} {}, in {}", counted(std::ssize(rest), "shard"), backend_->start(rest),
                    folder_.string());
  for (const int number : rest) shards_[number - 1].state = {true, false, "starting"};
}

std::string ShardLauncher::count_states() const {
  std::map<std::string, int> counts;
  for (const LaunchedShard& launched : shards_) {
    if (!launched.is_done()) ++counts[launched.state.is_active ? launched.state.state : "dead"];
  }
  std::string text = fmt::format("{} of {} finished", std::ranges::count_if(shards_, &LaunchedShard::is_done),
                                 counted(std::ssize(shards_), "shard"));
  for (const auto& [state, count] : counts) text += fmt::format(", {} {}", count, state);
  return text;
}

void ShardLauncher::wait() {
  const double start = measure::steady_seconds();
  double answered = start;
  for (bool has_stopped = false; std::ranges::any_of(shards_, is_under_way);) {
    if (stop_.is_requested() && !std::exchange(has_stopped, true)) {
      progress_.message(
          "interrupted: stopping the shards, then merging what they have; interrupt again not to wait");
      backend_->stop();
    }
    if (stop_.requests < 2) pause(has_stopped ? 0 : measure::steady_seconds() - start);
    if (stop_.is_requested() && !has_stopped) continue;
    if (stop_.requests > 1)
      return progress_.message("the shards that are still stopping are left for the next run to merge");
    try {
      update_states();
      answered = measure::steady_seconds();
    } catch (const RunError& error) {
      if (measure::steady_seconds() - answered > most_silent_seconds) fail("{}\n{}", error.what(), may_go_on);
      progress_.message("{}; trying again", error.what());
    }
    const auto active = static_cast<double>(std::ranges::count_if(shards_, is_under_way));
    progress_.status(1 - active / static_cast<double>(shards_.size()),
                     fmt::format("{:.0f} s, {}", measure::steady_seconds() - start, count_states()));
  }
}

void ShardLauncher::run(const Prepare& prepare) {
  if (shards_.empty()) return;
  update_states();
  if (std::error_code error; !create_directories(folder_.parent_path(), error) && error) {
    reject("can't make {}: {}; --shard-dir names another folder", folder_.parent_path().string(),
           error.message());
  }
  lock_.emplace(folder_, [&] {
    reject("the same command is running already, with its shards in {}", folder_.string());
  });
  note_other_launches();
  // One that was cancelled a moment ago is to be started again, and not taken up.
  for (; std::ranges::any_of(shards_, [](const LaunchedShard& launched) { return launched.state.is_ending; });
       update_states())
    pause(0);
  const bool is_new = !exists(folder_);
  try {
    set_up(prepare);
    stop_.on_watched();
    start_the_rest();
  } catch (const InputError& refusal) {
    // A submission that timed out may have been accepted all the same.
    try {
      update_states();
    } catch (const RunError&) {
      fail("{}\n{}", refusal.what(), may_go_on);
    }
    if (std::ranges::any_of(shards_, is_under_way)) fail("{}\n{}", refusal.what(), may_go_on);
    if (is_new) remove();
    throw;
  }
  wait();
  std::set<std::string> said;
  for (const LaunchedShard& launched : shards_) {
    for (const std::string& note : launched.shard.notes_and_warnings()) {
      if (said.insert(note).second) progress_.message("{}", note);
    }
  }
}

void ShardLauncher::remove() {
  std::error_code ignored;
  remove_all(folder_, ignored);
  lock_.reset();
  if (has_default_parent_) std::filesystem::remove(folder_.parent_path(), ignored);  // If it is empty.
}

bool ShardLauncher::is_done() const { return std::ranges::all_of(shards_, &LaunchedShard::is_done); }

Ending ShardLauncher::conclude() {
  Ending worst = Ending::fine;
  for (const LaunchedShard& launched : shards_) {
    worst = std::max(worst, launched.is_done() ? launched.result->ending : Ending::failed);
    if (launched.is_done() || stop_.is_requested()) continue;
    const std::string error = launched.shard.last_error();
    progress_.message("shard {} did not finish; its log is {}{}", launched.number,
                      launched.shard.log().string(), error.empty() ? "" : ", which says: " + error);
  }
  if (is_done()) {
    if (lock_) remove();
    return worst;
  }
  progress_.message("temper: {} of {} did not finish; the same command runs only those again",
                    shards_.size() - std::ranges::count_if(shards_, &LaunchedShard::is_done),
                    counted(std::ssize(shards_), "shard"));
  return stop_.is_requested() ? Ending::interrupted : worst;
}

}  // namespace temper::tuner

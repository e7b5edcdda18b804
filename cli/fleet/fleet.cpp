#include "cli/fleet/fleet.h"

#include <poll.h>

#include <algorithm>
#include <fstream>
#include <set>

#include "cli/fleet/partition.h"
#include "cli/interrupts.h"
#include "cli/commands/commands.h"
#include "core/cache/cache.h"
#include "device/gpu/driver.h"
#include "measure/budget.h"

namespace temper::cli {
namespace {

// A controller that is restarted, or hands over to its backup, is silent for a few minutes.
constexpr double most_silent_seconds = 600;

constexpr const char* may_go_on = "the shards may be running even so, and the same command takes them up";

bool is_under_way(const FleetMember& member) { return member.state.is_active; }

Names own_command_line() {
  std::ifstream file("/proc/self/cmdline");
  Names typed;
  for (std::string word; std::getline(file, word, '\0');) typed.push_back(word);
  return typed;
}

// A shard that ran out of time or memory needs other options for sbatch, and is still the same work.
std::string fleet_name(const std::vector<FleetMember>& members, Names parts) {
  const Names typed = own_command_line();
  for (size_t i = 1; i < typed.size(); ++i) {
    if (typed[i - 1] != "--slurm" && !typed[i].starts_with("--slurm") && typed[i] != "--json")
      parts.push_back(typed[i]);
  }
  for (const FleetMember& member : members) {
    for (const SuiteItem& item : member.suite) {
      parts.push_back(fmt::format("{} {} {} {} {}", member.number, item.workload.text(), item.label,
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

Names shard_command(const Path& shard_folder) {
  Names command = own_command_line();
  command.insert(command.begin() + 2, {"--as-shard", shard_folder});
  return command;
}

Fleet::Fleet(const FleetFlags& given, const Scope& scope, const Suite& suite, FleetOptions options)
    : options_(std::move(options)),
      build_(build_of(scope.registry)),
      has_default_parent_(given.folder.empty()) {
  std::vector<int> ordinals;
  const auto share_among = [&](int64_t count, const std::vector<int>& gpus) {
    std::vector<Suite> parts = partition_suite(suite, count);
    const int64_t idle = std::erase_if(parts, [](const Suite& part) { return part.empty(); });
    if (idle > 0) {
      fmt::print(stderr, "note: there are workloads for only {} of the {}\n", count - idle,
                 counted(count, gpus.empty() ? "job" : "GPU"));
    }
    for (size_t i = 0; i < parts.size(); ++i) {
      members_.push_back({static_cast<int>(members_.size() + 1), Shard(""), std::move(parts[i])});
      if (!gpus.empty()) ordinals.push_back(gpus[i]);
    }
  };
  std::map<std::string, std::vector<int>> models;
  if (given.slurm) {
    share_among(std::max<int64_t>(given.jobs, 1), {});
  } else {
    for (const int ordinal : chosen_gpus(given.devices, scope.target))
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

  const Path parent = resolved(given.folder.empty() ? "temper-shards" : given.folder);
  folder_ = parent / fleet_name(members_, {build_, std::filesystem::current_path(), options_.inputs,
                                           join(model_names)});
  for (FleetMember& member : members_) member.shard = Shard(folder_ / std::to_string(member.number));
  scheduler_ = given.slurm ? slurm_scheduler(folder_, *given.slurm)
                           : gpu_scheduler(folder_, scope.target.device, ordinals);
}

void Fleet::set_up(Equip equip) {
  create_directory(folder_);
  const Shard& any = members_.front().shard;
  if (!exists(any.starting_table())) replace_file(any.starting_table(), {options_.table});
  replace_file(any.fleet_build(), {build_});
  std::vector<const FleetMember*> fresh;
  for (const FleetMember& member : members_) {
    if (member.shard.has_suite()) continue;
    remove_all(member.shard.folder());
    create_directory(member.shard.folder());
    fresh.push_back(&member);
  }
  if (!fresh.empty()) equip(fresh);
  for (const FleetMember* member : fresh) member->shard.write_suite(member->suite);
}

void Fleet::note_other_fleets(ProgressLine& line) const {
  for (const auto& other : std::filesystem::directory_iterator(folder_.parent_path())) {
    if (std::error_code ignored; other != folder_ && exists(Shard(other.path() / "1").fleet_build(), ignored))
      line.note(fmt::format("note: {} is another command's, which has not finished", other.path().string()));
  }
}

// A signal ends it.
void Fleet::pause(double elapsed_seconds) const {
  poll(nullptr, 0, static_cast<int>(1000 * scheduler_->pause_seconds(elapsed_seconds)));
}

void Fleet::look(ProgressLine& line) {
  std::map<int, ShardState> states = scheduler_->look();
  for (FleetMember& member : members_) {
    const ShardState before = std::exchange(member.state, states[member.number]);
    if (member.state.place.empty()) member.state.place = before.place;
    if (member.state.is_active || !before.is_active) continue;
    member.result = member.shard.read_result();
    const std::string where = member.state.place.empty() ? "" : " on " + member.state.place;
    if (member.is_done()) {
      line.note(fmt::format("shard {} finished{}", member.number, where));
    } else if (interrupts() == 0) {
      line.note(fmt::format("shard {} died{}: {}", member.number, where,
                            member.state.state.empty() ? "it is no longer listed" : member.state.state));
    }
  }
}

void Fleet::start_the_rest(ProgressLine& line) {
  std::vector<int> rest;
  for (FleetMember& member : members_) {
    if (!member.state.is_active) member.result = member.shard.read_result();
    if (member.state.is_active || member.is_done()) continue;
    rest.push_back(member.number);
    member.result.reset();
    member.shard.forget_result();
    std::ofstream(member.shard.log(), std::ios::trunc);
  }
  if (const auto done = std::ranges::count_if(members_, &FleetMember::is_done);
      rest.size() < members_.size()) {
    line.note(fmt::format("of {}, an earlier run has finished {} and has {} under way",
                          counted(std::ssize(members_), "shard"), done,
                          members_.size() - rest.size() - done));
  }
  if (rest.empty() || interrupts() > 0) return;
  line.note(fmt::format("{} {}, in {}", counted(std::ssize(rest), "shard"), scheduler_->start(rest),
                        folder_.string()));
  for (const int number : rest) members_[number - 1].state = {true, false, "starting"};
}

std::string Fleet::count_states() const {
  std::map<std::string, int> counts;
  for (const FleetMember& member : members_) {
    if (!member.is_done()) ++counts[member.state.is_active ? member.state.state : "dead"];
  }
  std::string text = fmt::format("{} of {} finished", std::ranges::count_if(members_, &FleetMember::is_done),
                                 counted(std::ssize(members_), "shard"));
  for (const auto& [state, count] : counts) text += fmt::format(", {} {}", count, state);
  return text;
}

void Fleet::wait(ProgressLine& line) {
  const double start = measure::steady_seconds();
  double answered = start;
  for (bool has_stopped = false; std::ranges::any_of(members_, is_under_way);) {
    if (interrupts() > 0 && !std::exchange(has_stopped, true)) {
      line.note("interrupted: stopping the shards, then merging what they have; interrupt again not to wait");
      scheduler_->stop();
    }
    if (interrupts() < 2) pause(has_stopped ? 0 : measure::steady_seconds() - start);
    if (interrupts() > 0 && !has_stopped) continue;
    if (interrupts() > 1)
      return line.note("the shards that are still stopping are left for the next run to merge");
    try {
      look(line);
      answered = measure::steady_seconds();
    } catch (const RunError& error) {
      if (measure::steady_seconds() - answered > most_silent_seconds) fail("{}\n{}", error.what(), may_go_on);
      line.note(fmt::format("{}; trying again", error.what()));
    }
    const auto active = static_cast<double>(std::ranges::count_if(members_, is_under_way));
    line.show(1 - active / static_cast<double>(members_.size()),
              fmt::format("{:.0f} s, {}", measure::steady_seconds() - start, count_states()));
  }
}

void Fleet::run(Equip equip) {
  if (members_.empty()) return;
  ProgressLine line;
  look(line);
  if (std::error_code error; !create_directories(folder_.parent_path(), error) && error) {
    reject("can't make {}: {}; --shard-dir names another folder", folder_.parent_path().string(),
           error.message());
  }
  lock_.emplace(folder_, [&] {
    reject("the same command is running already, with its shards in {}", folder_.string());
  });
  note_other_fleets(line);
  // One that was cancelled a moment ago is to be started again, and not taken up.
  for (; std::ranges::any_of(members_, [](const FleetMember& member) { return member.state.is_ending; });
       look(line))
    pause(0);
  const bool is_new = !exists(folder_);
  try {
    set_up(equip);
    catch_interrupts();
    start_the_rest(line);
  } catch (const InputError& refusal) {
    // A submission that timed out may have been accepted all the same.
    try {
      look(line);
    } catch (const RunError&) {
      fail("{}\n{}", refusal.what(), may_go_on);
    }
    if (std::ranges::any_of(members_, is_under_way)) fail("{}\n{}", refusal.what(), may_go_on);
    if (is_new) remove();
    throw;
  }
  wait(line);
  std::set<std::string> said;
  for (const FleetMember& member : members_) {
    for (const std::string& note : member.shard.notes_and_warnings()) {
      if (said.insert(note).second) line.note(note);
    }
  }
}

void Fleet::remove() {
  std::error_code ignored;
  remove_all(folder_, ignored);
  lock_.reset();
  if (has_default_parent_) std::filesystem::remove(folder_.parent_path(), ignored);  // If it is empty.
}

bool Fleet::is_done() const { return std::ranges::all_of(members_, &FleetMember::is_done); }

int Fleet::conclude() {
  int status = exit_fine;
  for (const FleetMember& member : members_) {
    status = std::max(status, member.is_done() ? member.result->status : exit_failed);
    if (member.is_done() || interrupts() > 0) continue;
    const std::string words = member.shard.last_words();
    fmt::print(stderr, "shard {} did not finish; its log is {}{}\n", member.number,
               member.shard.log().string(), words.empty() ? "" : ", which says: " + words);
  }
  if (is_done()) {
    if (lock_) remove();
    return status;
  }
  fmt::print(stderr, "temper: {} of {} did not finish; the same command runs only those again\n",
             members_.size() - std::ranges::count_if(members_, &FleetMember::is_done),
             counted(std::ssize(members_), "shard"));
  return interrupts() > 0 ? interrupted_status() : status;
}

}  // namespace temper::cli

// A process for each GPU of this machine, which is shown only that one. They end with the launcher.
#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include "cli/fleet/scheduler.h"
#include "cli/fleet/shard.h"
#include "core/system/host.h"
#include "core/system/process.h"
#include "device/gpu/driver.h"

namespace temper::cli {
namespace {

class Gpus final : public Scheduler {
 public:
  Gpus(Path folder, DeviceKind vendor, std::vector<int> ordinals)
      : folder_(std::move(folder)), vendor_(vendor), ordinals_(std::move(ordinals)) {}

  std::map<int, ShardState> look() override {
    std::map<int, ShardState> states;
    for (auto& [number, process] : processes_) {
      const bool is_active = !process.has_ended();
      states[number] = {is_active, false, is_active ? "running" : describe_status(process.wait()),
                        fmt::format("GPU {}", ordinals_.at(number - 1))};
    }
    return states;
  }

  std::string start(const std::vector<int>& shards) override {
    const int64_t threads = std::max<int64_t>(1, host::usable_cpus() / std::ssize(shards));
    for (const int number : shards) {
      const Shard shard(folder_ / std::to_string(number));
      const Descriptor log(open(shard.log().c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
      if (log.get() < 0) fail("can't write {}: {}", shard.log().string(), system_error_text());
      // These come first, so that a --threads of the user's holds.
      Names command = shard_command(shard.folder());
      command.insert(command.begin() + 2,
                     {fmt::format("--launcher={}", getpid()), fmt::format("--threads={}", threads)});
      processes_.try_emplace(number,
                             Command{.arguments = command,
                                     .program = this_binary,
                                     .descriptors = {{log.get(), STDOUT_FILENO}, {log.get(), STDERR_FILENO}},
                                     .variables = {gpu::showing_only(vendor_, ordinals_.at(number - 1))}});
    }
    return "started on " + counted(std::ssize(shards), "GPU");
  }

  void stop() override {
    for (const auto& [number, process] : processes_) process.signal(SIGTERM);
  }

  double pause_seconds(double /*elapsed_seconds*/) const override { return 0.1; }

 private:
  Path folder_;
  DeviceKind vendor_;
  std::vector<int> ordinals_;
  std::map<int, Process> processes_;
};

}  // namespace

std::unique_ptr<Scheduler> gpu_scheduler(const Path& folder, DeviceKind vendor, std::vector<int> ordinals) {
  return std::make_unique<Gpus>(folder, vendor, std::move(ordinals));
}

}  // namespace temper::cli

// A process for each GPU of this machine, which is shown only that one. They end with the launcher.
#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include "core/system/host.h"
#include "core/system/process.h"
#include "device/gpu/driver.h"
#include "tuner/shards/backend.h"
#include "tuner/shards/shard.h"

namespace temper::tuner {
namespace {

class Gpus final : public ShardBackend {
 public:
  Gpus(Path folder, Names command, DeviceKind vendor, std::vector<int> ordinals)
      : folder_(std::move(folder)),
        command_(std::move(command)),
        vendor_(vendor),
        ordinals_(std::move(ordinals)) {}

  std::map<int, ShardState> poll() override {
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
      Names command = shard_command(command_, shard.folder());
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
  Names command_;
  DeviceKind vendor_;
  std::vector<int> ordinals_;
  std::map<int, Process> processes_;
};

}  // namespace

std::unique_ptr<ShardBackend> gpu_backend(const Path& folder, const Names& command, DeviceKind vendor,
                                          std::vector<int> ordinals) {
  return std::make_unique<Gpus>(folder, command, vendor, std::move(ordinals));
}

}  // namespace temper::tuner

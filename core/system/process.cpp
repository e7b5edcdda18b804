#include "core/system/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include <fstream>
#include "core/error.h"
#include "core/system/file.h"
#include "core/text.h"

namespace temper {
namespace {

constexpr int64_t max_printed_bytes = int64_t{1} << 30;

Names environment_of(const Command& command) {
  Names settings;
  for (char** setting = environ; *setting != nullptr; ++setting) {
    if (!command.variables.contains({*setting, std::strcspn(*setting, "=")})) settings.emplace_back(*setting);
  }
  for (const auto& [name, value] : command.variables) {
    if (value) settings.push_back(name + "=" + *value);
  }
  return settings;
}

std::vector<char*> null_terminated(Names& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  std::ranges::transform(texts, pointers.begin(), [](std::string& text) { return text.data(); });
  return pointers;
}

}  // namespace

Process::Process(Command command) : has_own_group_(command.has_own_group) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  for (const auto& [ours, theirs] : command.descriptors)
    posix_spawn_file_actions_adddup2(&files, ours, theirs);
  if (std::ranges::count(command.descriptors, STDIN_FILENO, &std::pair<int, int>::second) == 0)
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, has_own_group_ ? POSIX_SPAWN_SETPGROUP : 0);

  Names environment = environment_of(command);
  const bool is_named = command.program.empty();
  const int error = (is_named ? posix_spawnp : posix_spawn)(
      &pid_, is_named ? command.arguments.front().c_str() : command.program.c_str(), &files, &attributes,
      null_terminated(command.arguments).data(), null_terminated(environment).data());
  posix_spawn_file_actions_destroy(&files);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) throw std::system_error(error, std::generic_category());
}

void Process::signal(int number) const {
  if (pid_ > 0) kill(has_own_group_ ? -pid_ : pid_, number);
}

bool Process::has_ended() const {
  siginfo_t end{};
  return pid_ == 0 || waitid(P_PID, pid_, &end, WEXITED | WNOHANG | WNOWAIT) != 0 || end.si_pid != 0;
}

int Process::wait() {
  if (pid_ > 0 && TEMP_FAILURE_RETRY(waitpid(pid_, &status_, 0)) < 0) status_ = -1;
  pid_ = 0;
  return status_;
}

int Process::stop() {
  signal(SIGKILL);
  return wait();
}

Finished run_to_end(Command command, std::string_view input) {
  const MemoryFile given(input);
  const MemoryFile output("");
  const MemoryFile errors("");
  command.descriptors = {{given.descriptor(), STDIN_FILENO},
                         {output.descriptor(), STDOUT_FILENO},
                         {errors.descriptor(), STDERR_FILENO}};
  const int status = Process(std::move(command)).wait();
  return {status, read_file(output.path(), max_printed_bytes), read_file(errors.path(), max_printed_bytes)};
}

std::string describe_status(int status) {
  if (!WIFSIGNALED(status)) return fmt::format("exit status {}", WEXITSTATUS(status));
  return fmt::format("signal {} ({})", WTERMSIG(status), strsignal(WTERMSIG(status)));
}

bool end_with_parent(int64_t parent) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  return getppid() == parent;
}

// In proc(5)'s stat, the state follows the command's name in brackets.
bool is_suspended(int process) {
  std::string stat;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", process)), stat, '\0');
  const std::string after_name = stat.substr(stat.rfind(')') + 1);
  return after_name.starts_with(" T") || after_name.starts_with(" t");
}

// A holder's line is "1: FLOCK ADVISORY WRITE PROCESS MAJOR:MINOR:INODE 0 EOF". The device there is not
// always the one that stat gives, so it is not compared.
std::optional<int> suspended_lock_holder(ino_t inode) {
  std::ifstream locks("/proc/locks");
  for (std::string line; std::getline(locks, line);) {
    const Names fields = words(line);
    if (fields.size() < 6 || fields[1] != "FLOCK" || !fields[5].ends_with(fmt::format(":{}", inode)))
      continue;
    if (const auto process = static_cast<int>(to_integer(fields[4]).value_or(0)); is_suspended(process))
      return process;
  }
  return std::nullopt;
}

}  // namespace temper

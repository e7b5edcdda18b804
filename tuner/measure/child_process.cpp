#include "tuner/measure/child_process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>

#include "tuner/budget.h"
#include "tuner/measure/protocol.h"

namespace temper {
namespace {

// How often the deadline is looked at. Waking more often would disturb the worker's timing.
constexpr double poll_seconds = 0.1;

std::string describe_death(int status) {
  if (!WIFSIGNALED(status)) return fmt::format("the worker exited with status {}", WEXITSTATUS(status));
  if (WTERMSIG(status) == SIGKILL) return std::string(killed_from_outside);
  return fmt::format("signal {} ({})", WTERMSIG(status), strsignal(WTERMSIG(status)));
}

}  // namespace

ChildProcess::ChildProcess(Launch launch) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    fail("can't start a worker: {}", system_error_text());
  }
  socket_ = Descriptor(ends[0]);
  const Descriptor theirs(ends[1]);

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, launch.output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, launch.output, STDERR_FILENO);
  posix_spawn_file_actions_adddup2(&files, theirs.get(), launch.socket);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  // In a process group of its own, it doesn't get the terminal's Ctrl-C.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);

  std::vector<char*> arguments(launch.arguments.size() + 1);
  std::ranges::transform(launch.arguments, arguments.begin(), [](std::string& text) { return text.data(); });
  const int error =
      posix_spawn(&pid_, launch.program.c_str(), &files, &attributes, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&files);
  posix_spawnattr_destroy(&attributes);
  if (error != 0)
    fail("can't start {} as a worker: {}", launch.arguments.front(), std::generic_category().message(error));
}

ChildProcess::~ChildProcess() { stop(); }

void ChildProcess::signal(int number) const {
  if (pid_ > 0) kill(-pid_, number);
}

int ChildProcess::stop() {
  int status = 0;
  if (pid_ > 0) {
    signal(SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(pid_, &status, 0));
    pid_ = 0;
  }
  return status;
}

Outcome ChildProcess::finish(double timeout_seconds) {
  shutdown(socket_.get(), SHUT_WR);
  const double deadline = steady_seconds() + timeout_seconds;
  for (siginfo_t end{}; waitid(P_PID, pid_, &end, WEXITED | WNOHANG | WNOWAIT) == 0 && end.si_pid == 0;
       poll(nullptr, 0, 1)) {
    if (steady_seconds() > deadline)
      return {.status = Status::timed_out, .detail = "no exit in " + format_seconds(timeout_seconds)};
  }
  const int status = stop();
  return status == 0 ? Outcome{} : Outcome{.status = Status::crashed, .detail = describe_death(status)};
}

Heard ChildProcess::ask(const std::string& line, double timeout_seconds,
                        const std::function<double()>& seconds_left) {
  const double start = steady_seconds();
  std::string reply;
  for (bool alive = send_line(socket_.get(), line); alive;) {
    const double until_deadline = seconds_left();
    const double until_timeout = timeout_seconds - (steady_seconds() - start);
    const double wait_seconds = std::max(0.0, std::min({until_deadline, until_timeout, poll_seconds}));
    pollfd readable{.fd = socket_.get(), .events = POLLIN};
    if (poll(&readable, 1, static_cast<int>(std::ceil(wait_seconds * 1000))) > 0) {
      alive = receive_some(socket_.get(), reply);
      if (reply.ends_with('\n')) return {.line = reply};
    } else if (until_timeout <= 0) {
      return {{.status = Status::timed_out, .detail = "no result in " + format_seconds(timeout_seconds)}};
    } else if (until_deadline <= 0) {
      throw OutOfTime();
    }
  }
  return {{.status = Status::crashed, .detail = describe_death(stop())}};
}

}  // namespace temper

#include "measure/workers/child_process.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "measure/budget.h"
#include "measure/workers/protocol.h"

namespace temper::measure {
namespace {

// How often the deadline is looked at. Waking more often would disturb the worker's timing.
constexpr double poll_seconds = 0.1;

std::string describe_death(int status) {
  if (!WIFSIGNALED(status)) return fmt::format("the worker exited with status {}", WEXITSTATUS(status));
  return WTERMSIG(status) == SIGKILL ? std::string(killed_from_outside) : describe_status(status);
}

}  // namespace

ChildProcess::ChildProcess(const Launch& launch) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    fail("can't start a worker: {}", system_error_text());
  }
  socket_ = Descriptor(ends[0]);
  const Descriptor theirs(ends[1]);

  try {
    process_ = std::make_unique<Process>(Command{
        .arguments = launch.arguments,
        .program = launch.program,
        .descriptors = {
            {launch.output, STDOUT_FILENO}, {launch.output, STDERR_FILENO}, {theirs.get(), launch.socket}}});
  } catch (const std::system_error& error) {
    fail("can't start {} as a worker: {}", launch.arguments.front(), error.what());
  }
}

Outcome ChildProcess::finish(double timeout_seconds) {
  shutdown(socket_.get(), SHUT_WR);
  const double deadline = steady_seconds() + timeout_seconds;
  for (; !process_->has_ended(); poll(nullptr, 0, 1)) {
    if (steady_seconds() > deadline)
      return {.status = Status::timed_out, .detail = "no exit in " + format_seconds(timeout_seconds)};
  }
  const int status = process_->stop();
  return status == 0 ? Outcome{} : Outcome{.status = Status::crashed, .detail = describe_death(status)};
}

Response ChildProcess::ask(const std::string& line, double timeout_seconds,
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
  return {{.status = Status::crashed, .detail = describe_death(process_->stop())}};
}

}  // namespace temper::measure

#include "bench/gate/live/live_worker.h"

#include <sys/mman.h>

#include <thread>

#include "core/system/host.h"
#include "measure/budget.h"
#include "measure/runner.h"

namespace temper::gate {
namespace {

constexpr int64_t shown_output_bytes = 400;

// oneTBB's threads spin for well under this after their work, and time badly after a SIGSTOP. OpenMP's spin
// for far longer, and don't mind one.
constexpr double longest_spin_seconds = 2e-3;

// A benchmark that prints would do so thousands of times, so its output is kept only to explain a failure.
Descriptor make_output() {
  Descriptor output(memfd_create("output", MFD_CLOEXEC));
  if (output.get() < 0 || fcntl(output.get(), F_SETFL, O_APPEND) != 0)
    fail("can't start a worker: {}", system_error_text());
  return output;
}

}  // namespace

LiveWorker::LiveWorker(const Program& program, size_t side, double timeout_seconds)
    : seconds_left(measure::Runner::no_deadline),
      side_(side),
      timeout_seconds_(timeout_seconds),
      output_(make_output()),
      process_({.program = program.path,
                .arguments = {program.name, worker_flag},
                .socket = socket_descriptor,
                .output = output_.get()}) {
  greet(program);
  if (kind_ != kind_workloads) return;
  Message flags{"flags"};
  flags.insert(flags.end(), program.flags.begin(), program.flags.end());
  try {
    ask(flags);
  } catch (const WorkerFailed& error) {
    reject("{}: {}", program.name, error.what());
  }
}

void LiveWorker::greet(const Program& program) {
  const measure::Response response =
      process_.ask(line_of({"hello", std::to_string(protocol_version)}), timeout_seconds_, seconds_left);
  if (response.outcome.detail.starts_with("signal"))
    fail("{} crashed as it started: {}", program.name, explained(response.outcome.detail));
  const Message reply = message_of(response.line);
  if (reply.size() < 4 || reply[0] != "ok") {
    reject(
        "{} is neither temper nor a program linked with temper::benchmark_main: {}", program.name,
        explained(response.outcome.ok() ? "it answered " + quote(response.line) : response.outcome.detail));
  }
  const int64_t version = to_integer(reply[1]).value_or(0);
  kind_ = reply[2];
  pid_ = to_integer(reply[3]).value_or(0);
  if (version < 1 || version > protocol_version || (kind_ != kind_benchmarks && kind_ != kind_workloads)) {
    reject("{} speaks version {} of the worker protocol, and this temper only {}; use a newer temper",
           program.name, quote(reply[1]), protocol_version);
  }
}

std::string LiveWorker::explained(const std::string& failure) const {
  const int64_t size = lseek(output_.get(), 0, SEEK_END);
  std::string tail(std::clamp<int64_t>(size, 0, shown_output_bytes), ' ');
  if (pread(output_.get(), tail.data(), tail.size(), size - std::ssize(tail)) <= 0) return failure;
  return fmt::format("{}; it printed: {}", failure, printable(join(words(tail), " ")));
}

measure::Response LiveWorker::exchange(const Message& request, double timeout_seconds) {
  if (seconds_left() <= 0) throw measure::OutOfTime();
  if (ftruncate(output_.get(), 0) != 0) fail("can't clear a worker's output: {}", system_error_text());
  if (std::exchange(is_stopped_, false)) process_.signal(SIGCONT);
  return process_.ask(line_of(request), timeout_seconds, seconds_left);
}

std::optional<Names> LiveWorker::ask(const Message& request, double extra_timeout_seconds) {
  const measure::Response response = exchange(request, timeout_seconds_ + extra_timeout_seconds);
  if (!response.outcome.ok()) {
    const bool hangs = response.outcome.status == measure::Status::timed_out;
    throw WorkerFailed(
        side_, {explained(response.outcome.text()), hangs ? Failure::Cause::hang : Failure::Cause::fault});
  }
  const Message reply = message_of(response.line);
  if (reply[0] == "ok") return Names(reply.begin() + 1, reply.end());
  if (reply[0] == "absent") {
    skip_reason_ = reply.size() > 1 ? reply[1] : "";
    return std::nullopt;
  }
  if (reply[0] == "error" && reply.size() > 1)
    throw WorkerFailed(side_, reported_failure(reply[1], kind_ == kind_workloads));
  throw WorkerFailed(side_, {"the worker's reply was garbled: " + quote(response.line)});
}

std::optional<std::string> LiveWorker::finish() {
  process_.signal(SIGCONT);
  const measure::Outcome outcome = process_.finish(timeout_seconds_);
  return outcome.ok() ? std::nullopt : std::optional(explained(outcome.text()));
}

Timing LiveWorker::time(double run_seconds, int cpu, double extra_timeout_seconds) {
  const auto reply = ask({"time", std::to_string(std::llround(run_seconds * 1e9)), std::to_string(cpu)},
                         extra_timeout_seconds);
  if (!reply) throw WorkerFailed(side_, {"it ran at first, and was skipped later", Failure::Cause::reported});
  const auto nanoseconds = reply->size() > 1 ? to_integer(reply->at(0)) : std::nullopt;
  const int64_t calls = nanoseconds ? to_integer(reply->at(1)).value_or(0) : 0;
  if (calls < 1) throw WorkerFailed(side_, {"the worker's timing was garbled: " + quote(join(*reply, " "))});
  return {1e-9 * static_cast<double>(std::max<int64_t>(*nanoseconds, 1)), calls};
}

void LiveWorker::wait_until_idle() {
  for (const double start = measure::steady_seconds(); host::running_threads(pid_) > 0;) {
    if (!is_stopped_ && measure::steady_seconds() - start > longest_spin_seconds) {
      process_.signal(SIGSTOP);
      is_stopped_ = true;
    }
    if (measure::steady_seconds() - start > 2 * longest_spin_seconds) return;
    std::this_thread::sleep_for(std::chrono::microseconds(20));
  }
}

}  // namespace temper::gate

#include "measure/workers/worker.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "core/system/process.h"
#include "measure/workers/local_runner.h"
#include "measure/workers/protocol.h"

namespace temper::measure {
namespace {

void become_worker() {
  prctl(PR_SET_NAME, "temper-worker");
  // A signal sent to every process of a job is the parent's to act on. Here it would look like a crash.
  for (const int stop : {SIGINT, SIGTERM, SIGHUP}) (void)std::signal(stop, SIG_IGN);
  // Crashes are routine, and when memory runs out this is the process to lose.
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  std::ofstream("/proc/self/oom_score_adj") << 1000;
}

// Requests come one at a time, so nothing follows the newline.
std::optional<std::string> next_line() {
  std::string line;
  while (!line.ends_with('\n')) {
    if (!receive_some(worker_socket, line)) return std::nullopt;
  }
  return line;
}

Reply answer(LocalRunner& runner, const Problem& problem, const Request& request) {
  try {
    if (request.kind == Request::Kind::measure)
      return {{runner.measure(problem, request.candidates.at(0), request.measure)}};
    if (request.kind == Request::Kind::race) return {runner.race(problem, request.candidates, request.race)};
    runner.open(problem, request.kind == Request::Kind::open_with_checks);
    return {};
  } catch (const SetUpFailed& error) {
    return {{{.status = Status::rejected, .detail = error.what()}}, true};
  }
}

Reply compile(const Problem& problem, const Candidate& candidate) {
  try {
    return {{}, false, problem.compile(candidate)};
  } catch (const std::exception& error) {
    return {{{.status = Status::rejected, .detail = error.what()}}};
  }
}

}  // namespace

void serve_as_worker(int64_t parent, FunctionRef<void(std::span<const Plugin>)> load_plugins,
                     const ProblemReader& read_problem) {
  become_worker();
  if (!end_with_parent(parent)) return;  // Even a hung kernel does.
  const auto first = next_line();
  if (!first) return;

  const WorkerSetup setup = decode_setup(*first);
  try {
    load_plugins(setup.plugins);
  } catch (const std::exception& error) {
    send_line(worker_socket, encode(Reply{{{.status = Status::crashed, .detail = error.what()}}}));
    return;
  }
  const Target target = target_of(setup);
  const std::unique_ptr<Device> device = setup.only_compiles ? nullptr : open_device(target);
  const auto runner = device ? std::make_unique<LocalRunner>(*device, setup.seed, setup.order_seed) : nullptr;
  for (Reply reply; send_line(worker_socket, encode(reply));) {
    const auto line = next_line();
    if (!line) return;
    const Request request = decode_request(*line);
    try {
      const std::unique_ptr<Problem> problem = read_problem(request.recipe, target);
      reply = runner ? answer(*runner, *problem, request) : compile(*problem, request.candidates.at(0));
    } catch (const InputError& error) {
      // Its files have changed. That is not a candidate's fault, so it is told only when the problem is
      // opened.
      reply = runner ? Reply{{{.status = Status::rejected, .detail = error.what()}}, true} : Reply();
    }
  }
}

}  // namespace temper::measure

// A worker as its parent sees it: this binary, started again, answering the requests of protocol.h.
#pragma once

#include "measure/workers/child_process.h"
#include "measure/workers/protocol.h"

namespace temper::measure {

class WorkerProcess {
 public:
  WorkerProcess()
      : process_({.program = this_binary,
                  .arguments = {program_invocation_name, worker_command, std::to_string(getpid())},
                  .socket = worker_socket}) {}

  // The worker's death or silence is a reply too.
  Reply ask(const std::string& line, double timeout_seconds, const std::function<double()>& seconds_left) {
    const Response response = process_.ask(line, timeout_seconds, seconds_left);
    return response.outcome.ok() ? decode_reply(response.line) : Reply{{response.outcome}};
  }

 private:
  ChildProcess process_;
};

}  // namespace temper::measure

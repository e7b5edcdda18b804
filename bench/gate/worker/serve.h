// The protocol between `temper check` and a live worker, and the worker's end of it. docs/formats.md has the
// messages. A later temper must drive today's workers, so a message never changes its meaning.
//
// This file is installed and compiled in other projects. It needs only the C and C++ libraries, throws
// nothing, and writes only whole numbers, which no locale changes.
#pragma once

#include <fcntl.h>
#include <link.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace temper::gate {

constexpr int protocol_version = 1;
constexpr const char* worker_flag = "--temper_check_worker";
constexpr int socket_descriptor = 3;

// A worker either brings its own benchmarks, or runs the workloads that it is sent.
constexpr const char* kind_benchmarks = "benchmarks";
constexpr const char* kind_workloads = "workloads";

using Message = std::vector<std::string>;

inline std::string line_of(const Message& message) {
  std::string line;
  for (const std::string& field : message) {
    if (&field != message.data()) line += '\t';
    for (const char c : field) {
      if (c == '\\' || c == '\t' || c == '\n') line += '\\';
      line += c == '\t' ? 't' : c == '\n' ? 'n' : c;
    }
  }
  return line;
}

inline Message message_of(std::string_view line) {
  Message message(1);
  for (size_t i = 0; i < line.size() && line[i] != '\n'; ++i) {
    if (line[i] == '\t') {
      message.emplace_back();
    } else if (line[i] == '\\' && i + 1 < line.size()) {
      const char c = line[++i];
      message.back() += c == 't' ? '\t' : c == 'n' ? '\n' : c;
    } else {
      message.back() += line[i];
    }
  }
  return message;
}

inline bool is_started_as_worker(int argc, char** argv) {
  return argc > 1 && std::strcmp(argv[argc - 1], worker_flag) == 0;
}

inline Message timing_reply(double seconds, int64_t calls) {
  return {"ok", std::to_string(static_cast<int64_t>(seconds * 1e9)), std::to_string(calls)};
}

// Moves the calling thread without pinning it, so that the threads that it starts are free to run elsewhere.
inline void move_to_cpu(int cpu) {
  cpu_set_t allowed{};
  cpu_set_t only{};
  if (sched_getcpu() == cpu || sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  CPU_SET(cpu, &only);
  sched_setaffinity(0, sizeof only, &only);
  sched_setaffinity(0, sizeof allowed, &allowed);
}

// Every process of one file runs from the same physical pages, so their luck would favour one side in every
// sample. Writing to each page gives this process a copy of its own. Both sides share the system's libraries.
inline int copy_code(dl_phdr_info* object, size_t /*size*/, void* /*data*/) {
  const std::string_view name = object->dlpi_name;
  if (name.rfind("/usr/", 0) == 0 || name.rfind("/lib", 0) == 0 || name.rfind("linux-", 0) == 0) return 0;
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  for (int i = 0; i < object->dlpi_phnum; ++i) {
    const auto& segment = object->dlpi_phdr[i];
    if (segment.p_type != PT_LOAD || segment.p_flags != (PF_R | PF_X)) continue;
    const size_t skipped = segment.p_vaddr % page;
    const size_t bytes = skipped + segment.p_memsz;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers.
    char* const start = reinterpret_cast<char*>(object->dlpi_addr + segment.p_vaddr - skipped);
    if (mprotect(start, bytes, PROT_READ | PROT_WRITE | PROT_EXEC) != 0) continue;
    for (size_t at = 0; at < bytes; at += page) {
      volatile char* const byte = start + at;
      *byte = *byte;
    }
    mprotect(start, bytes, PROT_READ | PROT_EXEC);
  }
  return 0;
}

// Answers requests until the other end goes. `answer` is given all but `hello`.
inline void serve(const char* kind, const std::function<Message(const Message&)>& answer) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  fcntl(socket_descriptor, F_SETFD, FD_CLOEXEC);
  dl_iterate_phdr(copy_code, nullptr);

  std::vector<char> chunk(4096);
  for (std::string line;; line.clear()) {
    while (line.empty() || line.back() != '\n') {
      const ssize_t got = TEMP_FAILURE_RETRY(read(socket_descriptor, chunk.data(), chunk.size()));
      if (got <= 0) return;
      line.append(chunk.data(), static_cast<size_t>(got));
    }
    const Message request = message_of(line);
    if (request[0] == "time" && request.size() > 2)
      move_to_cpu(static_cast<int>(std::strtol(request[2].c_str(), nullptr, 10)));
    line = line_of(request[0] == "hello"
                       ? Message{"ok", std::to_string(protocol_version), kind, std::to_string(getpid())}
                       : answer(request)) +
           '\n';
    for (size_t sent = 0; sent < line.size();) {
      const ssize_t more = TEMP_FAILURE_RETRY(write(socket_descriptor, &line[sent], line.size() - sent));
      if (more < 0) return;
      sent += static_cast<size_t>(more);
    }
  }
}

}  // namespace temper::gate

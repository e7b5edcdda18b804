// What a runner and its worker say to each other: one line of JSON each way, over a socket.
// Both ends are the same binary, so it has no version.
#pragma once

#include "measure/runner.h"
#include "schedules/dispatch/plugin.h"

namespace temper::measure {

// The hidden command that starts a worker, and the descriptor on which it finds its socket.
constexpr const char* worker_command = "__worker";
constexpr int worker_socket = 3;

// Fixed for the life of a worker.
struct WorkerSetup {
  std::string target;
  int threads = 1;
  uint64_t seed = 0;
  uint64_t order_seed = 0;
  Cache cache = Cache::warm;
  bool emulates = false;
  bool only_compiles = false;  // It opens no device.
  std::vector<Plugin> plugins;
};

WorkerSetup setup_for(const Target& target, uint64_t seed, std::vector<Plugin> plugins);
Target target_of(const WorkerSetup& setup);

struct Request {
  // Opening a problem is a request of its own, so that its time and its failures are not laid to a candidate.
  enum class Kind : uint8_t { open, open_with_checks, measure, race, compile };

  Kind kind = Kind::open;
  std::string recipe;
  std::vector<Candidate> candidates;
  MeasureOptions measure;
  RaceOptions race;
};

struct Reply : Race {  // Only a race's has times in it.
  bool set_up_failed = false;
  std::vector<gpu::Resources> kernels;
};

std::string encode(const WorkerSetup& setup);
std::string encode(Request request);
std::string encode(const Reply& reply);

WorkerSetup decode_setup(const std::string& line);
Request decode_request(const std::string& line);
Reply decode_reply(const std::string& line);

// False if the other end has gone.
bool send_line(int socket, const std::string& line);

// Appends what has arrived, waiting for at least a byte. False if the other end has gone.
bool receive_some(int socket, std::string& received);

}  // namespace temper::measure

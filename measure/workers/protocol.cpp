#include "measure/workers/protocol.h"

#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "device/emulator/emulator.h"
#include "schedules/dispatch/table/ranking_json.h"

namespace temper::gpu {
TEMPER_JSON_FIELDS(Resources, registers, shared_bytes, spilled_bytes, stack_bytes, is_foreign)
}

namespace temper::measure {

TEMPER_JSON_FIELDS(ReferenceTiming, candidate, seconds)
TEMPER_JSON_FIELDS(MeasureOptions, timed, hopeless_seconds, reference_timing, hard_inputs, range)
TEMPER_JSON_FIELDS(RaceOptions, rounds, fresh)
TEMPER_JSON_FIELDS(Request, kind, recipe, candidates, measure, race)
TEMPER_JSON_FIELDS(Outcome, status, seconds, detail, drift, was_under_load)
TEMPER_JSON_FIELDS(Reply, outcome, seconds, set_up_failed, kernels)

WorkerSetup setup_for(const Target& target, uint64_t seed, std::vector<Plugin> plugins) {
  return {target.text(), target.threads,    seed,
          seed,          target.cache,      target.gpu && target.gpu->parts().is_emulated,
          false,         std::move(plugins)};
}

Target target_of(const WorkerSetup& setup) {
  Target target = parse_target(setup.target, setup.threads);
  target.cache = setup.cache;
  return setup.emulates ? emulate::emulated(target) : target;
}

std::string encode(const WorkerSetup& setup) {
  // A path need not be UTF-8, as a string in JSON must.
  Json plugins = Json::array();
  for (const Plugin& plugin : setup.plugins)
    plugins.push_back(Json::array({std::vector<char>(plugin.path.begin(), plugin.path.end()), plugin.build}));
  return json_text(Json::array({setup.target, setup.threads, setup.seed, setup.order_seed, setup.cache,
                                setup.emulates, setup.only_compiles, plugins}));
}

WorkerSetup decode_setup(const std::string& line) {
  const Json json = parse_json(line);
  WorkerSetup setup{json.at(0), json.at(1), json.at(2), json.at(3), json.at(4), json.at(5), json.at(6)};
  for (const Json& plugin : json.at(7)) {
    const auto path = plugin.at(0).get<std::vector<char>>();
    setup.plugins.push_back({std::string(path.begin(), path.end()), plugin.at(1)});
  }
  return setup;
}

std::string encode(Request request) {
  double& hopeless = request.measure.hopeless_seconds;
  hopeless = std::min(hopeless, std::numeric_limits<double>::max());  // JSON has no infinity.
  return json_text(request);
}

Request decode_request(const std::string& line) { return parse_json(line).get<Request>(); }

std::string encode(const Reply& reply) { return json_text(reply); }

Reply decode_reply(const std::string& line) {
  try {
    return parse_json(line).get<Reply>();
  } catch (const std::exception&) {
    return {{{.status = Status::crashed, .detail = "the worker's reply was garbled: " + quote(line)}}};
  }
}

bool send_line(int socket, const std::string& line) {
  const std::string whole = line + "\n";
  for (std::string_view rest = whole; !rest.empty();) {
    const ssize_t sent = TEMP_FAILURE_RETRY(send(socket, rest.data(), rest.size(), MSG_NOSIGNAL));
    if (sent < 0) return false;
    rest.remove_prefix(sent);
  }
  return true;
}

bool receive_some(int socket, std::string& received) {
  std::array<char, 4096> chunk{};
  const ssize_t got = TEMP_FAILURE_RETRY(read(socket, chunk.data(), chunk.size()));
  if (got > 0) received.append(chunk.data(), got);
  return got > 0;
}

}  // namespace temper::measure

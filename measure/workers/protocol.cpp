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

std::string encode(const Request& request) {
  // JSON has no infinity.
  const double hopeless = std::min(request.measure.hopeless_seconds, std::numeric_limits<double>::max());
  return json_text(Json::array(
      {request.kind, request.recipe, request.candidates, request.measure.timed, hopeless, request.race.rounds,
       request.race.fresh, request.measure.reference_timing.candidate,
       request.measure.reference_timing.seconds, request.measure.hard_inputs, request.measure.range}));
}

Request decode_request(const std::string& line) {
  const Json json = parse_json(line);
  return {.kind = json.at(0),
          .recipe = json.at(1),
          .candidates = json.at(2),
          .measure = {.timed = json.at(3),
                      .hopeless_seconds = json.at(4),
                      .reference_timing = {json.at(7), json.at(8)},
                      .hard_inputs = json.at(9),
                      .range = json.at(10)},
          .race = {.rounds = json.at(5), .fresh = json.at(6)}};
}

std::string encode(const Reply& reply) {
  return json_text(
      Json::array({name_of(reply.outcome.status), reply.outcome.seconds, reply.outcome.detail, reply.seconds,
                   reply.set_up_failed, reply.kernels, reply.outcome.drift, reply.outcome.was_under_load}));
}

Reply decode_reply(const std::string& line) {
  try {
    const Json json = parse_json(line);
    return {{{measure::parse_status(json.at(0).get<std::string>()), json.at(1), json.at(2), json.at(6),
              json.at(7)},
             json.at(3)},
            json.at(4),
            json.at(5)};
  } catch (const std::exception&) {
    return {
        {{.status = measure::Status::crashed, .detail = "the worker's reply was garbled: " + quote(line)}}};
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

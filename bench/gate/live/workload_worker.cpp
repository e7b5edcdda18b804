#include "bench/gate/live/workload_worker.h"

#include "bench/gate/worker/serve.h"
#include "device/cpu/cpu_device.h"
#include "device/gpu/driver.h"
#include "measure/timing/slice.h"
#include "measure/workers/local_runner.h"
#include "schedules/ops/notation.h"
#include "tuner/plugins.h"
#include "tuner/problems/op_problem.h"

namespace temper::gate {
namespace {

// The gate knows these by their first word, and never takes one for a skip.
Message fault_reply(measure::Status status, const std::exception& error) {
  return {"error", measure::Outcome{.status = status, .detail = error.what()}.text()};
}

// A workload, ready to be timed with what select chooses for it.
class OpenWorkload {
 public:
  OpenWorkload(tuner::Scope scope, const Workload& workload, Candidate candidate, Device& device,
               uint64_t seed)
      : scope_(std::move(scope)),
        problem_(scope_.registry, workload, scope_.target, scope_.filter),
        candidate_(std::move(candidate)),
        runner_(device, seed, seed),
        tensor_count_(workload.inputs().size() + workload.outputs().size()) {}

  size_t tensor_count() const { return tensor_count_; }

  Message verify() {
    runner_.check_room(problem_);
    const measure::Outcome outcome =
        runner_.measure(problem_, candidate_, {.hard_inputs = measure::HardInputCheck::always});
    return outcome.ok() ? Message{"ok"} : Message{"error", outcome.text()};
  }

  Message time(double seconds) {
    if (!runnable_) {
      runnable_ = runner_.open(problem_, false).build(candidate_);
      runnable_->time(1);
    }
    if (seconds > 0 && call_seconds_ == 0)
      call_seconds_ = measure::size_slice(*runnable_, measure::slice_seconds).call_seconds;
    const auto calls = seconds > 0 ? static_cast<int64_t>(std::ceil(seconds / call_seconds_)) : 1;
    return timing_reply(static_cast<double>(calls) * runnable_->time(calls), calls);
  }

 private:
  tuner::Scope scope_;
  tuner::OpProblem problem_;
  Candidate candidate_;
  measure::LocalRunner runner_;
  size_t tensor_count_;
  std::unique_ptr<measure::Runnable> runnable_;
  double call_seconds_ = 0;
};

class WorkloadWorker {
 public:
  explicit WorkloadWorker(Registry& registry) : registry_(registry) {}

  Message answer(const Message& request) {
    if (request[0] == "flags") return take_flags(request);
    if (request[0] == "open" && request.size() >= 3 && scope_)
      return open(request.at(1), parse_cache(request.at(2)), {request.begin() + 3, request.end()});
    if (request[0] == "share" && open_) return share(request.at(1));
    if (request[0] == "verify" && open_) return open_->verify();
    if (request[0] == "time" && open_)
      return open_->time(1e-9 * static_cast<double>(to_integer(request.at(1)).value_or(0)));
    return {"unknown"};
  }

 private:
  Message take_flags(const Message& request) {
    tuner::ScopeOptions scope;
    tuner::TableOption table;
    using Text = const std::string&;
    const std::map<std::string, std::function<void(Text)>> setters{
        {"--target", [&](Text value) { scope.target.target = value; }},
        {"--threads", [&](Text value) { scope.target.threads = value; }},
        {"--impl", [&](Text value) { scope.only = split(value, ","); }},
        {"--exclude", [&](Text value) { scope.exclude = split(value, ","); }},
        {"--no-extern", [&](Text) { scope.no_extern = true; }},
        {"--knobs", [&](Text value) { scope.knobs = value; }},
        {"--cache", [&](Text value) { scope.cache = value; }},
        {"--table", [&](Text value) { table.named = value; }},
        {"--seed", [&](Text value) { seed_ = to_integer(value).value_or(0); }},
        {"--plugin", [&](Text value) { tuner::load_plugin(registry_, value); }}};
    for (const std::string& flag : std::span(request).subspan(1)) {
      const std::string name = flag.substr(0, flag.find('='));
      if (!setters.contains(name)) reject("unknown option {}", quote(name));
      setters.at(name)(flag.substr(std::min(name.size() + 1, flag.size())));
    }
    scope_.emplace(scope.resolve_for_timing(registry_));
    table_ = table.read(registry_.ops());
    device_ = open_device(scope_->target);  // This rejects an instruction set that is not here.
    if (!scope_->target.gpu) device_ = open_cpu_device(scope_->target.threads, &shared_);
    return {"ok"};
  }

  // For the inputs, the outputs and the workspace, which the first timing allocates in that order.
  Message share(const std::string& path) {
    shared_file_ = Descriptor(::open(path.c_str(), O_RDWR | O_CLOEXEC));
    const bool is_open = shared_file_.get() >= 0;
    shared_ = {shared_file_.get(), is_open ? open_->tensor_count() + 1 : 0};
    return {is_open ? "ok" : "absent"};
  }

  // The workload may be of an op, or an attribute, that came after this build. With `only`, nothing
  // else may run it.
  Message open(const std::string& text, Cache cache, const Names& only) {
    open_.reset();
    tuner::Scope scope = scope_->with(cache);
    if (!only.empty()) scope.filter.only = only;
    shared_ = {};
    Workload workload;
    Selection selection;
    try {
      workload = parse_workload(registry_.ops(), text);
      selection = scope.select(workload, table_);
    } catch (const InputError& error) {
      return {"absent", error.what()};
    }
    open_.emplace(scope, workload, selection.chosen, *device_, seed_);
    return {"ok", selection.chosen.text(), std::string(selection.source()),
            selection.entry != nullptr ? selection.entry->workload : "",
            selection.is_miss() && !selection.passed_over.empty() ? selection.passed_over.front() : ""};
  }

  Registry& registry_;
  int64_t seed_ = 0;
  std::optional<tuner::Scope> scope_;
  Table table_;
  Descriptor shared_file_;
  SharedPages shared_;
  std::unique_ptr<Device> device_;
  std::optional<OpenWorkload> open_;
};

}  // namespace

Names flags_for_worker(const Registry& registry, const tuner::ScopeOptions& scope,
                       const tuner::TableOption& table) {
  Names flags;
  for (const auto& [name, value] : {std::pair{"--target", scope.target.target},
                                    {"--impl", join(scope.only, ",")},
                                    {"--exclude", join(scope.exclude, ",")},
                                    {"--knobs", scope.knobs},
                                    {"--cache", scope.cache},
                                    {"--table", table.named}}) {
    if (!value.empty()) flags.push_back(fmt::format("{}={}", name, value));
  }
  if (scope.no_extern) flags.emplace_back("--no-extern");
  for (const Plugin& plugin : registry.plugins()) flags.push_back("--plugin=" + plugin.path);
  return flags;
}

bool serve_if_worker(Registry& registry, int argc, char** argv) {
  if (!is_started_as_worker(argc, argv)) return false;
  WorkloadWorker worker(registry);
  serve(kind_workloads, [&](const Message& request) {
    try {
      return worker.answer(request);
    } catch (const measure::WrongResult& error) {
      return fault_reply(measure::Status::wrong, error);
    } catch (const gpu::DeviceError& error) {
      return fault_reply(measure::Status::crashed, error);
    } catch (const std::exception& error) {
      return Message{"error", error.what()};
    }
  });
  return true;
}

}  // namespace temper::gate

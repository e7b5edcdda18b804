#include "measure/workers/build_pool.h"

#include <algorithm>

#include "core/cache/cache.h"
#include "core/system/host.h"
#include "device/gpu/gpu.h"

namespace temper::measure {
namespace {

// A variant takes from a tenth of a second to several.
constexpr double compile_timeout_seconds = 120;

}  // namespace

BuildPool::BuildPool(const Target& target, const std::vector<Plugin>& plugins)
    : setup_(setup_for(target, 0, plugins)),
      shares_the_clock_(!target.gpu),
      most_threads_(target.gpu ? target.threads : host::usable_cpus()),
      to_start_(target.gpu ? INT64_MAX : 0) {
  // These fail here, where a worker would blame each candidate.
  if (target.gpu) target.gpu->compiler();
  cache_limit_bytes();
  setup_.only_compiles = true;
}

void BuildPool::announce(const Problem& problem, const Candidate& candidate) {
  const std::lock_guard lock(mutex_);
  if (!builds_.try_emplace({problem.recipe(), candidate.text()}).second) return;
  waiting_.push_back({.kind = Request::Kind::compile, .recipe = problem.recipe(), .candidates = {candidate}});
  if (std::ssize(waiting_) > idle_ && std::ssize(threads_) < most_threads_) {
    ++idle_;
    threads_.emplace_back([this](const std::stop_token& stop) { serve(stop); });
  }
  changed_.notify_all();
}

Built BuildPool::build(const Problem& problem, const Candidate& candidate,
                       const std::function<double()>& seconds_left) {
  announce(problem, candidate);
  const Key key{problem.recipe(), candidate.text()};
  std::unique_lock lock(mutex_);
  const auto place = std::ranges::find_if(waiting_, [&](const Request& request) {
    return request.recipe == key.first && request.candidates.front() == candidate;
  });
  if (place != waiting_.end()) waiting_.splice(waiting_.begin(), waiting_, place);
  const auto wait_until = [&](const auto& holds) {
    while (!changed_.wait_for(lock, std::chrono::milliseconds(20), holds)) {
      if (seconds_left() <= 0) return false;
    }
    return true;
  };
  if (shares_the_clock_ && !builds_.at(key)) {
    to_start_ = most_threads_;
    changed_.notify_all();
  }
  const bool is_built =
      wait_until([&] { return builds_.at(key) && (!shares_the_clock_ || idle_ == std::ssize(threads_)); });
  if (shares_the_clock_) to_start_ = 0;
  if (is_built) return *std::move(builds_.extract(key).mapped());
  if (shares_the_clock_) {
    lock.unlock();
    threads_.clear();
    waiting_.clear();
    builds_.clear();
    idle_ = 0;
  }
  throw OutOfTime();
}

void BuildPool::serve(const std::stop_token& stop) {
  const auto until_stopped = [&] { return stop.stop_requested() ? 0 : HUGE_VAL; };
  std::unique_ptr<WorkerProcess> worker;
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [&] { return !waiting_.empty() && to_start_ > 0; }) &&
         !stop.stop_requested()) {
    const Request request = std::move(waiting_.front());
    waiting_.pop_front();
    --idle_;
    --to_start_;
    lock.unlock();
    Reply reply;
    try {
      if (!worker) {
        worker = std::make_unique<WorkerProcess>();
        reply = worker->ask(encode(setup_), compile_timeout_seconds, until_stopped);
      }
      if (reply.outcome.ok()) reply = worker->ask(encode(request), compile_timeout_seconds, until_stopped);
    } catch (const std::exception& error) {
      reply.outcome = {.status = Status::crashed, .detail = error.what()};
    }
    if (!reply.outcome.ok() && reply.outcome.status != Status::rejected) {
      reply.outcome.detail = "in the compiler, " + reply.outcome.detail;
      worker.reset();
    }
    lock.lock();
    ++idle_;
    builds_[{request.recipe, request.candidates.front().text()}] = {reply.outcome, reply.kernels};
    changed_.notify_all();
  }
}

}  // namespace temper::measure

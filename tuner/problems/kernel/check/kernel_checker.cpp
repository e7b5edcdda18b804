#include "tuner/problems/kernel/check/kernel_checker.h"

#include <algorithm>

#include "measure/checker/audited_runnable.h"
#include "measure/runner.h"

namespace temper::tuner::t1 {
namespace {

// The positions of a deciding element are as many as take writing this many bytes of arguments.
constexpr double deciding_effort_bytes = 1 << 24;
constexpr double most_deciding_rounds = 48;
constexpr int64_t max_kept_result_bytes = int64_t{256} << 20;

}  // namespace

void KernelChecker::prepare_checks() {
  if (is_prepared_) return;
  if (file_.needs_default()) run_default();
  for (DeviceArgument& each : all_) {
    if (!each.argument.is_checked) continue;
    std::vector<std::byte> right(each.bytes);
    if (each.argument.reference) {
      fill(right, *each.argument.type.lane, *each.argument.reference, shared_bindings(file_), 0);
    } else {
      each.working->download();
      std::memcpy(right.data(), each.working->host(), right.size());
    }
    each.expected.emplace(each.argument, std::move(right));
    if (each.argument.access != Argument::Access::write) continue;
    each.spoilt.assign(each.original->host(), each.original->host() + each.bytes);
    each.expected->spoil(each.spoilt.data());
  }
  const auto needs_work = [](const DeviceArgument& each) {
    return each.expected && each.expected->is_telling(each.original->host());
  };
  if (std::ranges::none_of(all_, needs_work))
    fail(
        "the right results have no finite number that the arguments lack at first, so a kernel that "
        "computes nothing would pass");
  for (DeviceArgument& each : all_) {
    Variations made(file_, each.argument, {each.original->host(), static_cast<size_t>(each.bytes)},
                    each.seed);
    if (made.exist()) each.variations = std::move(made);
  }
  is_prepared_ = true;
}

void KernelChecker::load_contents(uint64_t number, bool even_if_there) {
  prepare_checks();
  if (loaded_ == number && !even_if_there) return;
  rewrite_arguments(number);
  for (const DeviceArgument& each : all_) {
    if (each.argument.access == Argument::Access::both) arguments_.restore(each);
  }
  loaded_ = number;
}

std::optional<std::string> KernelChecker::check(const Program& program) {
  load_contents(files_contents);
  for (const DeviceArgument& each : all_) {
    if (each.spoilt.empty()) {
      arguments_.restore(each);
    } else {
      std::memcpy(each.working->host(), each.spoilt.data(), each.bytes);
      each.working->upload();
    }
  }
  std::vector<std::span<const std::byte>> written;
  for (const DeviceArgument& each : all_) {
    if (each.working && !arguments_.is_on_gpu()) written.emplace_back(each.working->host(), each.bytes);
  }
  measure::OutputSnapshot snapshot(std::move(written));
  arguments_.call(program, [&] { snapshot.take(); });
  std::optional<std::string> mistake = find_mistake();
  return snapshot.has_changed() ? measure::OutputSnapshot::complaint : mistake;
}

std::optional<std::string> KernelChecker::find_mistake() const {
  if (auto violation = arguments_.find_violation()) return violation;
  for (const DeviceArgument& each : all_) {
    if (!each.expected) continue;
    each.working->download();
    if (auto mistake = each.expected->find_mistake(each.working->host())) return mistake;
  }
  return std::nullopt;
}

std::optional<std::string> KernelChecker::check_on_hard_inputs(const Program& program,
                                                               measure::InputRange range) {
  const double slowness = arguments_.is_emulated() ? measure::emulator_slowness : 1;
  const double rounds =
      std::clamp(deciding_effort_bytes / slowness / static_cast<double>(arguments_.all_bytes()), 2.0,
                 most_deciding_rounds);
  for (const HardContents& hard : hard_contents_for(file_, range, static_cast<int64_t>(rounds))) {
    if (const auto mistake = check_on(hard, program))
      return fmt::format("on {}, against the default configuration, {}", hard.name(), *mistake);
  }
  return std::nullopt;
}

void KernelChecker::run_default() {
  try {
    arguments_.call_afresh(default_program());
    if (const auto violation = arguments_.find_violation()) fail("{}", *violation);
  } catch (const std::runtime_error& error) {
    fail("the default configuration, {}, failed: {}", default_point_.text(), error.what());
  }
}

const Program& KernelChecker::default_program() {
  if (!default_program_) default_program_ = arguments_.load_program(default_point_, Statics::own);
  return *default_program_;
}

KernelChecker::Results KernelChecker::results_of(const Program& program) const {
  arguments_.call_afresh(program);
  Results results(all_.size());
  for (size_t i = 0; i < all_.size(); ++i) {
    if (!all_[i].expected) continue;
    all_[i].working->download();
    results[i].assign(all_[i].working->host(), all_[i].working->host() + all_[i].bytes);
  }
  return results;
}

std::optional<std::string> KernelChecker::find_gross_mistake(const Results& got, const Results& right,
                                                             std::span<const Results> nearby) const {
  for (size_t i = 0; i < all_.size(); ++i) {
    std::vector<std::span<const std::byte>> moved;
    for (const Results& results : nearby) moved.emplace_back(results[i]);
    if (!all_[i].expected) continue;
    if (auto mistake = all_[i].expected->find_gross_mistake(got[i].data(), right[i], moved)) return mistake;
  }
  return std::nullopt;
}

std::optional<std::string> KernelChecker::check_on(HardContents hard, const Program& program) {
  rewrite_arguments(hard, 0);
  const auto kept = hard_results_.find(hard);
  const Results made = kept == hard_results_.end() ? results_of(default_program()) : Results();
  const Results& right = made.empty() ? kept->second : made;
  if (!made.empty() && arguments_.all_bytes() * std::ssize(hard_results_) < max_kept_result_bytes)
    hard_results_[hard] = made;

  const Results got = results_of(program);
  if (auto violation = arguments_.find_violation()) return violation;
  if (!find_gross_mistake(got, right, {})) return std::nullopt;
  std::vector<Results> nearby;
  for (const int nudge : {-1, 1}) {
    rewrite_arguments(hard, nudge);
    nearby.push_back(results_of(default_program()));
  }
  return find_gross_mistake(got, right, nearby);
}

}  // namespace temper::tuner::t1

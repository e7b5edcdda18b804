#include "schedules/cpu/common.h"

#include <algorithm>
#include <bit>

namespace temper::inline schedules {
namespace {

// Starting and joining a parallel loop takes 1 to 2 us while oneTBB's workers are awake, and more once they
// sleep.
constexpr double least_ns_a_thread = 3000;
constexpr double least_ns_a_task = 20000;

// About what a core reads from its L2 and L3 caches.
constexpr double bytes_a_ns = 60;

const Knob& task_counts() {
  static const Knob knob{"tasks", {1, 2, 4, 8, 16}, "pieces of work for each thread", /*shares_work=*/true};
  return knob;
}

}  // namespace

// Every count up to 8; above that the powers of two, a half (the cores, with SMT), and all.
Knob thread_counts(const Target& target) {
  Knob knob{.name = threads_knob, .help = "threads to use, up to --threads", .shares_work = true};
  for (int count = 1; count <= target.threads; ++count) {
    if (count <= 8 || std::has_single_bit<unsigned>(count) || count == target.threads / 2 ||
        count == target.threads) {
      knob.values.emplace_back(count);
    }
  }
  return knob;
}

Space shared_space(const Target& target, std::vector<Knob> knobs) {
  Space space{.knobs = {thread_counts(target), task_counts()}};
  space.constraints.push_back(
      {"one thread has one task",
       [](const Point& point) { return point.integer(threads_knob) != 1 || point.integer("tasks") == 1; },
       /*is_soft=*/true});
  space.knobs.insert(space.knobs.end(), std::make_move_iterator(knobs.begin()),
                     std::make_move_iterator(knobs.end()));
  return space;
}

Knobs shared_defaults(const Workload& workload, const Target& target, double flops_a_ns, Knobs knobs) {
  const Cost cost = workload.cost();
  const double ns = std::max(cost.flops / flops_a_ns, cost.bytes / bytes_a_ns);
  const double affordable = std::min<double>(ns / least_ns_a_thread, target.threads);
  const int64_t threads = value_at_most(thread_counts(target), static_cast<int64_t>(affordable));
  knobs.set(threads_knob, threads);
  // Long work is cut finer, so that a thread that is slowed down can be relieved.
  const double tasks = std::min(ns / static_cast<double>(threads) / least_ns_a_task, 1e6);
  knobs.set("tasks", threads == 1 ? 1 : value_at_most(task_counts(), static_cast<int64_t>(tasks)));
  return knobs;
}

cpu::Sharing sharing_of(const Knobs& knobs) { return {knobs.integer(threads_knob), knobs.integer("tasks")}; }

Knob unroll_knob() { return {"unroll", {1, 2, 4}, "vectors worked on together"}; }

bool stays_in_l2(const Workload& workload, const Target& target) {
  const auto l2_bytes = static_cast<double>(target.options.integer("l2-kib")) * 1024;
  return target.cache == Cache::warm && workload.cost().bytes <= 0.6 * l2_bytes * target.threads;
}

KnobWithDefault prefetch_knob(const Workload& workload, const Target& target, Intensity intensity) {
  const auto l3_bytes = static_cast<double>(target.options.integer("l3-kib")) * 1024;
  const bool is_near = intensity == Intensity::computes
                           ? stays_in_l2(workload, target)
                           : target.cache == Cache::warm && workload.cost().bytes <= l3_bytes / 6;
  return {{"prefetch", {0, 256, 512, 1024, 2048, 4096}, "bytes to prefetch ahead; 0 for none"},
          is_near                            ? 0
          : intensity == Intensity::computes ? 2048
                                             : 1024};
}

int64_t prefetched_floats(const Knobs& knobs) {
  return knobs.has("prefetch") ? knobs.integer("prefetch") / float_bytes : 0;
}

Implementation implement(const KernelProvider& provider, const PlainSchedule& schedule) {
  const auto own_knobs = [=](const Workload& workload, const Target& target) {
    return provider.is_extern || schedule.own_knobs == nullptr ? OwnKnobs()
                                                               : schedule.own_knobs(workload, target);
  };
  const auto space = [=](const Workload& workload, const Target& target) {
    Space result = shared_space(target);
    for (const KnobWithDefault& own : own_knobs(workload, target)) result.knobs.push_back(own.knob);
    return result;
  };
  const auto default_knobs = [=](const Workload& workload, const Target& target) {
    Knobs result = shared_defaults(workload, target, schedule.flops_a_ns);
    for (const KnobWithDefault& own : own_knobs(workload, target)) result.set(own.knob.name, own.fallback);
    return result;
  };
  return {
      .name = provider.name,
      .summary = provider.is_extern ? "the library's array expressions" : schedule.summary,
      .is_extern = provider.is_extern,
      .library = provider.library,
      .space = space,
      .default_knobs = default_knobs,
      .prepare = [=](const Workload& workload, const Target& target, const Knobs& knobs,
                     Constants&) { return schedule.prepare(workload, knobs, provider.microkernels(target)); },
      .kernel_sizes = schedule.kernel_sizes};
}

int64_t knob_or_one(const Knobs& knobs, std::string_view name) {
  return knobs.has(name) ? knobs.integer(name) : 1;
}

}  // namespace temper::inline schedules

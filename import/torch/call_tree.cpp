#include "import/torch/call_tree.h"

#include <algorithm>

namespace temper::importer {
namespace {

constexpr size_t window_events = 1'000'000;  // 24 MB.
constexpr size_t max_threads = 10'000;
constexpr size_t max_open_events = 100'000;

// Times are rounded, so that ends can seem to overlap. The middle is safe from that.
bool holds(const TraceEvent& outer, const TraceEvent& inner) {
  const bool is_twin = outer.start_ns == inner.start_ns && outer.end_ns == inner.end_ns &&
                       outer.name_hash == inner.name_hash && outer.entry == inner.entry;
  return !is_twin && outer.start_ns <= inner.start_ns &&
         inner.start_ns + (inner.end_ns - inner.start_ns) / 2 < outer.end_ns;
}

}  // namespace

void CallTree::add(const std::string& thread, const TraceEvent& event) {
  threads_[thread].waiting.push_back(event);
  if (threads_.size() > max_threads) reject("it has more threads than the limit of {}", max_threads);
  if (++waiting_ < window_events) return;
  for (auto& [name, each] : threads_) place_oldest(each, each.waiting.size() / 2);
}

void CallTree::finish() {
  for (auto& [name, thread] : threads_) {
    place_oldest(thread, thread.waiting.size());
    while (!thread.open.empty()) close(thread);
  }
}

void CallTree::place_oldest(Thread& thread, size_t events) {
  std::ranges::stable_sort(thread.waiting, {},
                           [](const TraceEvent& event) { return std::pair(event.start_ns, -event.end_ns); });
  for (const TraceEvent& event : std::span(thread.waiting).first(events)) {
    if (event.start_ns < std::exchange(thread.latest_start_ns, event.start_ns))
      counter_.note("some events are far out of order, so a call inside another may be counted twice");
    while (!thread.open.empty() && !holds(thread.open.back().event, event)) close(thread);
    thread.open.push_back({event, thread.undecided.size()});
    if (++open_ > max_open_events) reject("its events nest deeper than the limit of {}", max_open_events);
  }
  thread.waiting = {thread.waiting.begin() + static_cast<ptrdiff_t>(events), thread.waiting.end()};
  thread.waiting.shrink_to_fit();
  waiting_ -= events;
}

void CallTree::close(Thread& thread) {
  const auto [event, first_inside, holds_workload, is_superseded] = thread.open.back();
  thread.open.pop_back();
  --open_;
  const bool is_workload = counter_.is_workload(event.entry);
  const bool children_count = is_superseded || (holds_workload && (event.prefers_children || !is_workload));
  if (!children_count) {
    thread.undecided.resize(first_inside);
    thread.undecided.push_back(event.entry);
  } else if (!is_workload) {
    thread.undecided.push_back(
        counter_.reason(counter_.op_of(event.entry), "the ops inside it are taken in its place"));
  }
  if (thread.open.empty() || thread.undecided.size() > window_events) count_undecided(thread);
  if (thread.open.empty()) return;

  Open& outer = thread.open.back();
  outer.holds_workload |= is_workload || holds_workload;
  // Autocast calls the same op again, with the dtypes that really ran.
  outer.is_superseded |=
      is_workload && outer.event.name_hash == event.name_hash && outer.event.entry != event.entry;
}

void CallTree::count_undecided(Thread& thread) {
  for (const CallCounter::EntryId entry : thread.undecided) counter_.count(entry);
  thread.undecided.clear();
  for (Open& open : thread.open) open = {open.event, 0, open.holds_workload, true};
}

}  // namespace temper::importer

#include "device/emulator/machine.h"

#include <algorithm>
#include <boost/context/pooled_fixedsize_stack.hpp>

#include "core/arithmetic.h"
#include "device/gpu/driver.h"

namespace temper::emulate {
namespace {

constexpr size_t stack_bytes = 256 << 10;

Machine* running_machine = nullptr;

}  // namespace

Machine& Machine::running() { return *running_machine; }

Machine::Machine(GlobalMemory& global, const gpu::Launch& launch, int warp)
    : global_(global),
      launch_(launch),
      warp_(warp),
      shared_(launch.shared_bytes),
      hooks_(make_hooks()),
      warps_(ceil_div(launch.threads, warp)),
      threads_(launch.threads) {
  hooks_.shared = shared_.data();
  std::ranges::copy(launch.grid_sizes(launch.grid), hooks_.grid_sizes);
  std::ranges::copy(launch.block_sizes(), hooks_.block_sizes);
  hooks_.shared_bytes = launch.shared_bytes;
  hooks_.warp = warp;
}

void Machine::run(Entry* entry, const void* arguments) {
  running_machine = this;
  for (hooks_.block = 0; hooks_.block < launch_.grid; ++hooks_.block) run_block(entry, arguments);
}

void Machine::run_block(Entry* entry, const void* arguments) {
  static const boost::context::pooled_fixedsize_stack stacks(stack_bytes);
  shared_.start_block();
  gates_.clear();
  for (Thread& each : threads_) {
    each.counter = nullptr;
    each.is_early = launch_.overlaps;
    each.copies.groups.clear();
    each.fiber = {std::allocator_arg, boost::context::pooled_fixedsize_stack(stacks),
                  [this, entry, arguments](boost::context::fiber&& scheduler) {
                    scheduler_ = std::move(scheduler);
                    entry(&hooks_, arguments);
                    return std::move(scheduler_);
                  }};
  }
  // Odd blocks take their warps backwards, so that no result can rest on one order.
  for (bool moved = true; moved;) {
    moved = false;
    for (size_t i = 0; i < warps_.size(); ++i) {
      while (advance_warp(hooks_.block % 2 == 0 ? i : warps_.size() - 1 - i)) moved = true;
    }
  }
  for (size_t i = 0; i < threads_.size(); ++i) {
    if (!threads_[i].fiber) continue;
    throw gpu::DeviceError(
        fmt::format("thread {} of block {} waits for ever at {}", i, hooks_.block, threads_[i].waits_for));
  }
}

bool Machine::advance_warp(size_t warp) {
  bool moved = false;
  for (size_t i = warp * warp_; i < std::min((warp + 1) * warp_, threads_.size()); ++i) {
    Thread& next = threads_[i];
    if (!next.fiber || (next.counter != nullptr && *next.counter == next.seen)) continue;
    hooks_.thread = i;
    next.fiber = std::move(next.fiber).resume();
    if (!fault_.empty()) throw gpu::DeviceError(fault_);
    moved = true;
  }
  return moved;
}

void Machine::fault(const std::string& violation) {
  fault_ = fmt::format("thread {} of block {} {}", hooks_.thread, hooks_.block, violation);
  scheduler_ = std::move(scheduler_).resume();
  broken_invariant("a thread is not resumed after a fault");
}

void Machine::access(const void* address, int bytes, bool writes) {
  const Violation violation = shared_.is_near(address)
                                  ? shared_.access(address, bytes, writes, hooks_.thread)
                                  : global_.access(address, bytes, writes, thread().is_early);
  if (violation) fault(*violation);
}

void Machine::wait_for_change(const uint64_t& counter, const char* what) {
  Thread& waiter = thread();
  waiter.counter = &counter;
  waiter.seen = counter;
  waiter.waits_for = what;
  scheduler_ = std::move(scheduler_).resume();
}

void Machine::barrier(int line) {
  if (at_barrier_ > 0 && line != barrier_line_)
    fault(fmt::format("is at the barrier of line {}, and others at that of line {}", line, barrier_line_));
  barrier_line_ = line;
  if (++at_barrier_ < launch_.threads)
    return wait_for_change(barriers_passed_, "a barrier that others never reach");
  at_barrier_ = 0;
  ++barriers_passed_;
  shared_.pass_barrier();
}

std::span<const Machine::Contribution> Machine::exchange(const Contribution& mine) {
  Warp& warp = warps_[hooks_.thread / warp_];
  auto& brought = warp.brought[warp.round % 2];
  brought[lane()] = mine;
  if (++warp.arrived < warp_) {
    wait_for_change(warp.round, "an instruction for the whole warp, which other lanes never reach");
  } else {
    warp.arrived = 0;
    ++warp.round;
  }
  return {brought.data(), static_cast<size_t>(warp_)};
}

}  // namespace temper::emulate

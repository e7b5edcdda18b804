#include "device/emulator/memory.h"

#include <algorithm>
#include <cstring>

#include "core/error.h"

namespace temper::emulate {
namespace {

// Untouched space on each side, so that a stray access does not land in another buffer. In all it stays under
// the size from which host memory comes in huge pages.
constexpr int64_t margin_bytes = 512 << 10;

constexpr int64_t in_flight = INT64_MAX;
constexpr unsigned several_threads = ~0U;

std::string describe_access(int bytes, bool writes, std::string_view how) {
  return fmt::format("{} {} bytes {}", writes ? "writes" : "reads", bytes, how);
}

// As a driver's allocations are.
std::byte* aligned_start(const HostMemory& memory) {
  return memory.data() + margin_bytes + -reinterpret_cast<uintptr_t>(memory.data()) % 256;
}

const char* misplacement(int64_t offset, int bytes, int64_t size) {
  if (offset < 0) return "before the start of";
  if (offset + bytes > size) return "past the end of";
  return offset % std::min(bytes, 16) != 0 ? "that are not aligned, in" : nullptr;
}

}  // namespace

std::byte* GlobalMemory::allocate(int64_t bytes) {
  HostMemory memory(bytes + 2 * margin_bytes);
  std::byte* const start = aligned_start(memory);
  allocations_.emplace(start - margin_bytes, Allocation{std::move(memory), bytes});
  return start;
}

void GlobalMemory::release(void* address) {
  allocations_.erase(static_cast<std::byte*>(address) - margin_bytes);
}

void GlobalMemory::forbid_writes(void* address) {
  allocations_.at(static_cast<std::byte*>(address) - margin_bytes).is_read_only = true;
}

void GlobalMemory::settle() {
  for (auto& [address, buffer] : allocations_) buffer.was_written = false;
}

Violation GlobalMemory::access(const void* address, int bytes, bool writes, bool early) {
  const auto* const at = static_cast<const std::byte*>(address);
  const auto next = allocations_.upper_bound(at);
  const auto found = next == allocations_.begin() ? allocations_.end() : std::prev(next);
  if (found == allocations_.end() || at >= found->first + found->second.memory.bytes())
    return describe_access(bytes, writes, "outside every buffer");
  Allocation& buffer = found->second;
  if (const char* how = misplacement(at - found->first - margin_bytes, bytes, buffer.bytes))
    return describe_access(bytes, writes, fmt::format("{} a buffer of {} bytes", how, buffer.bytes));
  if (writes && buffer.is_read_only) return describe_access(bytes, writes, "of an input");
  buffer.was_written = buffer.was_written || writes;
  if (early && buffer.was_written)
    return describe_access(bytes, writes, "before it has waited for the previous kernel");
  return std::nullopt;
}

SharedMemory::SharedMemory(int64_t bytes)
    : bytes_(bytes),
      memory_(bytes + 2 * margin_bytes),
      data_(reinterpret_cast<char*>(memory_.data()) + margin_bytes),
      history_(bytes / 2 + 1) {}

bool SharedMemory::is_near(const void* address) const {
  return address >= memory_.data() && address < memory_.data() + memory_.bytes();
}

void SharedMemory::start_block() {
  block_start_ = ++epoch_;
  std::memset(data_, 0xff, bytes_);
}

std::pair<SharedMemory::History*, SharedMemory::History*> SharedMemory::histories(const void* address,
                                                                                  int bytes) {
  const int64_t offset = static_cast<const char*>(address) - data_;
  return {history_.data() + offset / 2, history_.data() + (offset + bytes + 1) / 2};
}

Violation SharedMemory::access(const void* address, int bytes, bool writes, unsigned thread) {
  const int64_t offset = static_cast<const char*>(address) - data_;
  if (const char* how = misplacement(offset, bytes, bytes_))
    return describe_access(bytes, writes, how + std::string(" shared memory"));
  const auto wrong = [&](std::string_view why) {
    return describe_access(bytes, writes, fmt::format("of shared memory at {}, which {}", offset, why));
  };
  for (auto [past, end] = histories(address, bytes); past != end; ++past) {
    if (past->written == in_flight) return wrong("a copy is still filling");
    if (past->written == epoch_ && past->writer != thread)
      return wrong(fmt::format("thread {} wrote with no barrier between", past->writer));
    if (writes) {
      if (past->read == epoch_ && past->reader != thread)
        return wrong("another thread read with no barrier between");
      past->written = epoch_;
      past->writer = thread;
    } else {
      if (past->written < block_start_) return wrong("nothing has written yet");
      past->reader = past->read == epoch_ && past->reader != thread ? several_threads : thread;
      past->read = epoch_;
    }
  }
  return std::nullopt;
}

void SharedMemory::start_copy(const void* address, int bytes) {
  for (auto [past, end] = histories(address, bytes); past != end; ++past) past->written = in_flight;
}

void SharedMemory::land_copy(const void* address, int bytes, unsigned thread) {
  for (auto [past, end] = histories(address, bytes); past != end; ++past)
    *past = {.written = epoch_, .writer = thread};
}

}  // namespace temper::emulate

#include "core/system/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>

#include "core/arithmetic.h"
#include "core/error.h"

namespace temper {
namespace {

// Lasting blocks of these sizes are cut from a region, one after another. Larger ones nearly fill huge pages
// of their own.
constexpr int64_t least_shared_block = int64_t{32} << 10;
constexpr int64_t largest_shared_block = 8 * huge_page_bytes;
constexpr int64_t region_bytes = 32 * huge_page_bytes;

// Null if the system refuses.
std::shared_ptr<std::byte> map_region() {
  constexpr int64_t mapped_bytes = region_bytes + huge_page_bytes;
  void* const mapped =
      mmap(nullptr, mapped_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  auto* const start =
      static_cast<std::byte*>(mapped) + -reinterpret_cast<uintptr_t>(mapped) % huge_page_bytes;
  madvise(start, region_bytes, MADV_HUGEPAGE);
  return {start, [mapped](std::byte*) { munmap(mapped, mapped_bytes); }};
}

}  // namespace

HostMemory::HostMemory(int64_t bytes) : bytes_(bytes) {
  const bool large = bytes >= huge_page_bytes;
  void* data = nullptr;
  if (posix_memalign(&data, large ? huge_page_bytes : cache_line_bytes,
                     round_up(std::max<int64_t>(bytes, 1), cache_line_bytes)) != 0)
    throw OutOfMemory(static_cast<double>(bytes));
  data_.reset(static_cast<std::byte*>(data));
  // Only the huge pages that it fills. A last one would waste a megabyte for each of a model's weights.
  if (large) madvise(data, bytes - bytes % huge_page_bytes, MADV_HUGEPAGE);
}

// No place in a region is used twice. A freed block gives back its pages, and the last one the region.
HostMemory HostMemory::lasting(int64_t bytes) {
  if (bytes < least_shared_block || bytes > largest_shared_block) return HostMemory(bytes);
  static std::mutex mutex;
  static std::weak_ptr<std::byte> latest;
  static int64_t used = 0;
  const std::scoped_lock lock(mutex);
  std::shared_ptr<std::byte> region = latest.lock();
  if (!region || used + bytes > region_bytes) {
    latest = region = map_region();
    used = 0;
  }
  if (!region) return HostMemory(bytes);
  std::byte* const data = region.get() + used;
  used += round_up(bytes, cache_line_bytes);
  return {data, {std::move(region), bytes}};
}

void HostMemory::Free::operator()(std::byte* data) const {
  region ? release_pages(data, bytes) : std::free(data);
}

void release_pages(std::byte* data, int64_t bytes) {
  const int64_t page = sysconf(_SC_PAGESIZE);
  const auto skipped = static_cast<int64_t>(-reinterpret_cast<uintptr_t>(data) % page);
  if (bytes - skipped >= page) madvise(data + skipped, (bytes - skipped) / page * page, MADV_DONTNEED);
}

}  // namespace temper

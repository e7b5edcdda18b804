#include "core/system/memory.h"

#include <sys/mman.h>

#include <algorithm>

#include "core/arithmetic.h"
#include "core/error.h"

namespace temper {

HostMemory::HostMemory(int64_t bytes) : bytes_(bytes) {
  const bool large = bytes >= huge_page_bytes;
  const int64_t alignment = large ? huge_page_bytes : cache_line_bytes;
  const int64_t rounded = round_up(std::max<int64_t>(bytes, 1), alignment);
  data_.reset(static_cast<std::byte*>(std::aligned_alloc(alignment, rounded)));
  if (!data_) throw OutOfMemory(static_cast<double>(bytes));
  if (large) madvise(data_.get(), rounded, MADV_HUGEPAGE);
}

}  // namespace temper

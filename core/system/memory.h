// Aligned host memory, and the sizes that alignment is counted in.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>

namespace temper {

constexpr int64_t float_bytes = sizeof(float);
constexpr int64_t cache_line_bytes = 64;
constexpr int64_t huge_page_bytes = int64_t{2} << 20;

// Uninitialised host memory that starts on a cache line, and on huge pages when it is large.
class HostMemory {
 public:
  explicit HostMemory(int64_t bytes);

  // For what is kept long, as packed weights are. Such blocks share huge pages: most of a model's weights are
  // too small to have their own, and memory streams a fifth slower from small pages.
  static HostMemory lasting(int64_t bytes);

  std::byte* data() const { return data_.get(); }
  int64_t bytes() const { return bytes_; }

 private:
  struct Free {
    std::shared_ptr<std::byte> region;  // Of the huge pages that it shares. Null if it is from the heap.
    int64_t bytes;

    void operator()(std::byte* data) const;
  };

  HostMemory(std::byte* data, Free free) : bytes_(free.bytes), data_(data, std::move(free)) {}

  int64_t bytes_;
  std::unique_ptr<std::byte, Free> data_;
};

// Lets the system have the whole pages among these bytes, whose contents are then lost.
void release_pages(std::byte* data, int64_t bytes);

}  // namespace temper

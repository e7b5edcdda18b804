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

  std::byte* data() const { return data_.get(); }
  int64_t bytes() const { return bytes_; }

 private:
  struct Free {
    void operator()(std::byte* data) const { std::free(data); }
  };

  std::unique_ptr<std::byte, Free> data_;
  int64_t bytes_;
};

}  // namespace temper

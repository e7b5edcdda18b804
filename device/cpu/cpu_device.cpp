#include "device/cpu/cpu_device.h"

#include <oneapi/tbb/global_control.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstring>
#include <utility>

#include "core/arithmetic.h"
#include "core/error.h"
#include "core/system/host.h"
#include "core/system/memory.h"

#if TEMPER_X86
#include <cpuid.h>
#endif

namespace temper::inline device {
namespace {

// Four of these make a NaN, so a stray read spoils the result as surely as a stray write spoils the pattern.
constexpr std::byte canary{0xff};

// Inaccessible address space on each side. It costs no memory, and is wide enough for a stray row to land in.
constexpr int64_t fence_bytes = int64_t{16} << 20;

// fence | canaries | data | canaries | fence. The canaries fill out the first and last pages.
// An aligned buffer ends a line short of the fence: a masked vector that overhangs a fence is very slow.
class CpuBuffer final : public Buffer {
 public:
  CpuBuffer(int64_t bytes, Placement placement, SharedPages* shared)
      : bytes_(bytes),
        padded_bytes_(placement == Placement::aligned ? round_up(bytes, cache_line_bytes) + cache_line_bytes
                                                      : bytes),
        open_bytes_(round_up(padded_bytes_ + cache_line_bytes, sysconf(_SC_PAGESIZE))),
        mapped_bytes_(open_bytes_ + 2 * fence_bytes),
        mapping_(mmap(nullptr, mapped_bytes_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {
    if (mapping_ == MAP_FAILED || !open_pages(shared)) {
      if (mapping_ != MAP_FAILED) munmap(mapping_, mapped_bytes_);
      throw OutOfMemory(static_cast<double>(open_bytes_));
    }
    madvise(open(), open_bytes_, MADV_HUGEPAGE);
    std::ranges::fill(before(), canary);
    std::ranges::fill(after(), canary);
  }
  CpuBuffer(const CpuBuffer&) = delete;
  CpuBuffer& operator=(const CpuBuffer&) = delete;
  ~CpuBuffer() override { munmap(mapping_, mapped_bytes_); }

  void* address() override { return data(); }
  std::byte* host() override { return data(); }
  void upload() override {}
  void download() override {}

  void fill(uint16_t pattern) override {
    const uint64_t four = pattern * 0x0001000100010001;
    const int64_t whole = bytes_ - bytes_ % 8;
    std::byte* const to = data();
    for (int64_t at = 0; at < whole; at += 8) std::memcpy(to + at, &four, 8);
    std::memcpy(to + whole, &four, bytes_ - whole);
  }

  void make_read_only() override {
    is_read_only_ = true;
    mprotect(open(), open_bytes_, PROT_READ);
  }

  void rewrite(FunctionRef<void(std::byte*)> write) override {
    if (is_read_only_) mprotect(open(), open_bytes_, PROT_READ | PROT_WRITE);
    write(data());
    if (is_read_only_) make_read_only();
  }

  std::optional<std::string> damage() override {
    const auto changed = [](std::byte value) { return value != canary; };
    if (std::ranges::any_of(before(), changed)) return "before the start";
    if (std::ranges::any_of(after(), changed)) return "past the end";
    return std::nullopt;
  }

 private:
  bool open_pages(SharedPages* shared) const {
    if (shared == nullptr || shared->buffers == 0)
      return mprotect(open(), open_bytes_, PROT_READ | PROT_WRITE) == 0;
    --shared->buffers;
    // The worker protocol fixes this step, whatever the padding is.
    const int64_t start =
        std::exchange(shared->offset, shared->offset + round_up(bytes_, 1 << 20) + (1 << 20));
    return (lseek(shared->file, 0, SEEK_END) >= shared->offset ||
            ftruncate(shared->file, shared->offset) == 0) &&
           mmap(open(), open_bytes_, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED | MAP_POPULATE,
                shared->file, start) != MAP_FAILED;
  }

  std::byte* open() const {
    const auto start = reinterpret_cast<intptr_t>(mapping_);
    const int64_t skipped = round_up(start + fence_bytes - huge_page_bytes, huge_page_bytes) - start;
    return static_cast<std::byte*>(mapping_) + skipped;
  }
  std::byte* data() const { return open() + open_bytes_ - padded_bytes_; }
  std::span<std::byte> before() const { return {open(), data()}; }
  std::span<std::byte> after() const { return {data() + bytes_, open() + open_bytes_}; }

  int64_t bytes_;
  int64_t padded_bytes_;
  int64_t open_bytes_;
  int64_t mapped_bytes_;
  void* mapping_;
  bool is_read_only_ = false;
};

// From every cache of every core.
void flush_line([[maybe_unused]] const std::byte* line) {
#if TEMPER_X86
  // The older instruction waits for each line in turn on some processors.
  static const bool has_quick_form = [] {
    std::array<unsigned, 4> features{};
    return __get_cpuid_count(7, 0, features.data(), &features[1], &features[2], &features[3]) != 0 &&
           (features[1] & bit_CLFLUSHOPT) != 0;
  }();
  if (has_quick_form) {
    asm volatile("clflushopt %0" : : "m"(*line));
  } else {
    asm volatile("clflush %0" : : "m"(*line));
  }
#elif defined(__aarch64__)
  asm volatile("dc civac, %0" : : "r"(line));
#else
  fail("--cache cold needs an x86-64 or AArch64 processor for tensors this small");
#endif
}

class CpuDevice final : public Device {
 public:
  CpuDevice(int threads, SharedPages* shared)
      : thread_limit_(tbb::global_control::max_allowed_parallelism, threads), shared_(shared) {}

  double free_bytes() const override { return host::free_bytes(); }
  int64_t cache_bytes() const override { return host::cache_kib(3) * 1024; }
  bool has_own_clock() const override { return false; }

  std::unique_ptr<Buffer> allocate(int64_t bytes, Placement placement) override {
    return std::make_unique<CpuBuffer>(bytes, placement, shared_);
  }

  void copy(void* to, const void* from, int64_t bytes) override { std::memcpy(to, from, bytes); }
  void run_once(FunctionRef<void(Stream)> call) override { call(nullptr); }

  double run(int64_t calls, FunctionRef<void(Stream)> call, Cache /*cache*/) override {
    const auto start = std::chrono::steady_clock::now();
    for (int64_t i = 0; i < calls; ++i) call(nullptr);
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    return elapsed.count() / static_cast<double>(calls);
  }

  void evict(std::span<const std::span<const std::byte>> memory) override {
    for (const std::span<const std::byte> bytes : memory) {
      for (size_t at = 0; at < bytes.size(); at += cache_line_bytes) flush_line(&bytes[at]);
    }
    std::atomic_thread_fence(std::memory_order_seq_cst);
  }

 private:
  tbb::global_control thread_limit_;
  SharedPages* shared_;
};

}  // namespace

std::unique_ptr<Device> open_cpu_device(int threads, SharedPages* shared) {
  return std::make_unique<CpuDevice>(threads, shared);
}

}  // namespace temper::inline device

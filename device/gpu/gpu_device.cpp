// Launching a small kernel takes the host longer than running it takes the device. So a timing first holds
// the stream with a kernel that only waits, queues the calls between two events behind it, and counts only if
// the device had not reached the first event by then.
//
// From sm_90 on, a kernel may start while the one before it is ending. Back to back, a call would thus
// overlap with itself, which no model's does. So there an ordinary, empty kernel runs between any two timed
// calls, whoever's they are, and the time that those take alone is left out.
#include "device/gpu/gpu.h"

#include <algorithm>
#include <cmath>

#include "core/arithmetic.h"
#include "core/system/host.h"
#include "core/system/memory.h"

namespace temper::gpu {
namespace {

// A multiple of what any library asks a tensor to be aligned to. All ones is a NaN.
constexpr int64_t guard_bytes = 4096;
constexpr uint16_t guard_pattern = 0xffff;

// Well under the launches that a driver can queue, even at several kernels a call.
constexpr int64_t max_queued_calls = 128;

// A clock tick is about half a nanosecond, and a launch takes the host a few microseconds.
constexpr int64_t least_hold_ticks = 40'000;
constexpr int64_t least_ticks_a_call = 6'000;
constexpr int max_attempts = 4;

// Enough that the events' own time is a small part of theirs.
constexpr int64_t separators_timed_alone = 128;

}  // namespace

// Reading leaves the cache clean. Writing would leave lines that the next kernel has to wait for.
const std::string_view hold_source = R"(
struct Hold {
  long long ticks;
  unsigned* memory;
  long long words;
};
extern "C" __global__ void temper_kernel(Hold hold) {
  unsigned sum = 0;
  for (long long i = 8LL * (blockIdx.x * blockDim.x + threadIdx.x); i < hold.words; i += 8LL * gridDim.x * blockDim.x)
    sum += hold.memory[i];
  if (sum != 0) hold.memory[0] = 0;
  if (blockIdx.x + threadIdx.x != 0) return;
  // On AMD's gfx11 the clock has only 20 bits.
  for (long long last = clock64(), now; hold.ticks > 0; last = now) {
    now = clock64();
    hold.ticks -= (now - last) & 0xfffff;
  }
}
)";

namespace {

struct Hold {
  int64_t ticks = 0;
  void* memory = nullptr;
  int64_t words = 0;
};

// A tight buffer has no guards, so that the emulator and compute-sanitizer know its exact bounds.
class GpuBuffer final : public Buffer {
 public:
  GpuBuffer(std::shared_ptr<Driver> driver, int64_t bytes, Placement placement)
      : driver_(std::move(driver)),
        bytes_(bytes),
        guard_(placement == Placement::aligned ? guard_bytes : 0),
        memory_(allocate_shared(driver_, (guard_ == 0 ? bytes : round_up(bytes, 2)) + 2 * guard_)) {
    driver_->fill(memory_.get(), guard_pattern, guard_ / 2);
    if (guard_ > 0) driver_->fill(data() + bytes / 2 * 2, guard_pattern, guard_ / 2);
  }

  void* address() override { return data(); }

  std::byte* host() override {
    if (!host_) host_.emplace(bytes_);
    return host_->data();
  }

  void upload() override { copy_and_wait(data(), host(), bytes_); }
  void download() override { copy_and_wait(host(), data(), bytes_); }
  void make_read_only() override { driver_->forbid_writes(memory_.get()); }

  void fill(uint16_t pattern) override {
    driver_->fill(data(), pattern, bytes_ / 2);
    if (bytes_ % 2 != 0) copy_and_wait(data() + bytes_ - 1, &pattern, 1);
  }

  std::optional<std::string> damage() override {
    if (has_changed(memory_.get(), guard_)) return "before the start";
    if (has_changed(data() + bytes_, guard_ - 1)) return "past the end";
    return std::nullopt;
  }

 private:
  std::byte* data() const { return memory_.get() + guard_; }

  void copy_and_wait(void* to, const void* from, int64_t bytes) {
    driver_->copy(to, from, bytes);
    driver_->wait();
  }

  bool has_changed(const std::byte* guard, int64_t bytes) {
    if (bytes <= 0) return false;
    std::vector<uint8_t> seen(bytes);
    copy_and_wait(seen.data(), guard, bytes);
    return std::ranges::count(seen, 0xff) != bytes;
  }

  std::shared_ptr<Driver> driver_;
  int64_t bytes_;
  int64_t guard_;
  std::shared_ptr<std::byte> memory_;
  std::optional<HostMemory> host_;
};

class GpuDevice final : public Device {
 public:
  explicit GpuDevice(std::shared_ptr<const Gpu> gpu) : gpu_(std::move(gpu)), driver_(gpu_->driver()) {
    gpu_->compiler();
  }

  // Every checked tensor is on the host too.
  double free_bytes() const override { return std::min(driver_->free_bytes(), host::free_bytes()); }
  int64_t cache_bytes() const override { return driver_->facts().cache_bytes; }
  bool has_own_clock() const override { return driver_->has_queue(); }

  std::unique_ptr<Buffer> allocate(int64_t bytes, Placement placement) override {
    return std::make_unique<GpuBuffer>(driver_, bytes, placement);
  }

  void copy(void* to, const void* from, int64_t bytes) override { driver_->copy(to, from, bytes); }

  void run_once(FunctionRef<void(Stream)> call) override {
    call(driver_->stream());
    driver_->wait();
  }

  double run(int64_t calls, FunctionRef<void(Stream)> call, Cache cache) override {
    const bool separates = calls > 1 && driver_->has_queue() && gpu_->traits().can_overlap();
    const double separator_seconds = separates ? time_separator() : 0;
    const auto separated_call = [&](int64_t number) {
      if (separates && number > 0) launch_hold({});
      call(driver_->stream());
    };
    const int64_t batches = ceil_div(calls, max_queued_calls);
    double seconds = 0;
    for (int64_t i = 0; i < batches; ++i)
      seconds += time_batch(part_start(calls, batches, i + 1) - part_start(calls, batches, i), separated_call,
                            cache);
    // If so little is left, the calls hid behind the separators, and taking those away would flatter them.
    const double without = seconds - static_cast<double>(calls - batches) * separator_seconds;
    if (without > seconds / 4) seconds = without;
    return std::max(seconds / static_cast<double>(calls), 1e-9);  // An empty workload launches nothing.
  }

 private:
  // The least so far, so that neither a slow clock nor a disturbance can make a call look faster than it is.
  double time_separator() {
    const double seconds = time_batch(separators_timed_alone, [&](int64_t) { launch_hold({}); }, Cache::warm);
    return least_separator_seconds_ = std::min(least_separator_seconds_, seconds / separators_timed_alone);
  }

  // A call that waits for the device can never be queued ahead, and is in the end timed as it is.
  double time_batch(int64_t calls, FunctionRef<void(int64_t)> call, Cache cache) {
    for (int attempt = 1;; ++attempt) {
      if (driver_->has_queue())
        hold((least_hold_ticks + calls * ticks_a_call_) << (2 * (attempt - 1)), cache);
      driver_->mark(Mark::start);
      for (int64_t i = 0; i < calls; ++i) call(i);
      driver_->mark(Mark::end);
      const bool was_ahead = !driver_->has_queue() || !driver_->has_started();
      driver_->wait();
      if (calls > 1) {
        ticks_a_call_ = std::clamp(was_ahead ? ticks_a_call_ - ticks_a_call_ / 128 : ticks_a_call_ * 3 / 2,
                                   least_ticks_a_call, 20 * least_ticks_a_call);
      }
      if (was_ahead || attempt == max_attempts) return driver_->seconds_between_marks();
    }
  }

  void launch_hold(Hold arguments) {
    const Launch launch{.grid = 4 * driver_->facts().units, .threads = 256};
    if (!hold_) {
      hold_ = driver_->load(compile_or_recall(*gpu_->compiler(), std::string(hold_source)).image, launch);
    }
    hold_->launch(launch.grid, std::as_writable_bytes(std::span(&arguments, 1)), driver_->stream());
  }

  void hold(int64_t ticks, Cache cache) {
    Hold arguments{ticks};
    if (cache == Cache::cold) {
      const int64_t bytes = 3 * cache_bytes();
      if (!evictor_) {
        evictor_ = allocate_shared(driver_, bytes);
        driver_->fill(evictor_.get(), 0, bytes / 2);
      }
      arguments = {ticks, evictor_.get(), bytes / 4};
    }
    launch_hold(arguments);
  }

  std::shared_ptr<const Gpu> gpu_;
  std::shared_ptr<Driver> driver_;
  std::unique_ptr<Module> hold_;
  std::shared_ptr<std::byte> evictor_;
  int64_t ticks_a_call_ = least_ticks_a_call;
  double least_separator_seconds_ = HUGE_VAL;
};

}  // namespace

std::unique_ptr<Device> open_gpu_device(std::shared_ptr<const Gpu> gpu) {
  return std::make_unique<GpuDevice>(std::move(gpu));
}

}  // namespace temper::gpu

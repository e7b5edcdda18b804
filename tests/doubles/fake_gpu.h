// What stands behind the doubles of the vendors' libraries: the emulator, a made-up clock, and faults on
// request.
//
// The environment steers it. A fault hits the kernels whose text has the variable's value in it.
//   DOUBLE_STICKY   a launch spoils the process's context, as an illegal address does
//   DOUBLE_HANG     a launch never ends
//   DOUBLE_WRONG    a launch does nothing
//   DOUBLE_SPILL    the compiler reports spills
//   DOUBLE_REFUSE   the compiler reports an error
//   DOUBLE_ABORT    the compiler aborts
//   DOUBLE_FAST     a launch takes 3 us, where others take 30 and a library's 20
//   DOUBLE_DEVICES  how many there are; 1 by default
//   DOUBLE_OTHER    the number of a device that is of another model
//   DOUBLE_MEMORY   the most bytes that one allocation gets
//   DOUBLE_LOG      a file that gets a line, the process and a word, for each event of note
#pragma once

#include <functional>
#include <map>
#include <set>

#include "core/tensor/dtype.h"
#include "device/gpu/driver.h"

namespace temper::doubles {

void log_event(const std::string& word);
int64_t setting(const char* variable, int64_t fallback);

// The numbers of the devices that this process is shown.
std::vector<int> visible_devices(DeviceKind vendor);

// Whether the primary context is current on this thread.
bool has_cuda_context();

// An nvrtcProgram or a hiprtcProgram.
struct FakeProgram {
  std::string text;
  std::string image;
  std::string log;
  bool spills = false;
  Names expressions;
  Names symbols;

  bool compile(std::span<const char* const> options);
  const char* symbol_of(const char* expression) const;
};

// A module, and its one function.
struct FakeKernel {
  struct Header {
    size_t image_bytes;
    bool is_hold, is_sticky, hangs, is_wrong, is_fast;
  };

  explicit FakeKernel(const void* loaded);

  std::span<std::byte> variable(const char* symbol);

  Header header{};
  std::string image;
  int64_t shared_limit = 48 << 10;
  std::unique_ptr<gpu::Module> module;
  std::map<std::string, std::vector<std::byte>> variables;  // Until the module is made, at the first launch.
};

struct FakeEvent {
  double seconds = 0;
};

// Both vendors' numbers.
constexpr int fine = 0;
constexpr int invalid_value = 1;
constexpr int out_of_memory = 2;
constexpr int not_ready = 600;
constexpr int illegal_address = 700;

// The host takes longer to queue a launch than a fast kernel takes to run, as on a real machine. An empty
// kernel takes 2 us, and one that overlaps with an earlier launch of itself saves 1 us, as no model's would.
class FakeGpu {
 public:
  static FakeGpu& open(DeviceKind vendor);
  static FakeGpu& current();

  gpu::Driver& emulator() { return *emulator_; }
  int status() const { return status_; }
  void* stream() { return &emulator_; }

  int allocate(void** address, size_t bytes);

  // The null stream is a caller's busy one: a copy in it is made only when something waits for it.
  int copy(void* to, const void* from, size_t bytes, void* given);
  int fill(void* to, uint16_t pattern, size_t count, void* given);
  int launch(FakeKernel& kernel, const gpu::Launch& launch, void* arguments, void* given);
  int record(FakeEvent& event, void* given);
  int query(const FakeEvent& event) const;
  int synchronize(void* given);
  int synchronize_device();

  // The emulator would take minutes over a timing. So between two events, work that has the same `name` as
  // some since the last copy or fill only moves the clock: its result is there already.
  using WorkName = std::pair<const void*, const void*>;
  int compute(double seconds, void* given, WorkName name, FunctionRef<void()> work);

 private:
  explicit FakeGpu(DeviceKind vendor);

  int enqueue(double seconds, void* given, FunctionRef<void()> work);

  std::unique_ptr<gpu::Driver> emulator_;
  int status_ = fine;
  double host_seconds_ = 0;
  double device_seconds_ = 0;
  bool is_timing_ = false;
  std::set<WorkName> computed_;
  const FakeKernel* last_launched_ = nullptr;
  std::vector<std::function<void()>> late_copies_;
};

// A column-major matrix, as a BLAS takes it.
struct FakeMatrix {
  const void* data;
  DType dtype;
  bool transposed;
  int64_t leading;
  int64_t batch_stride = 0;
};

struct FakeGemm {
  int64_t m, n, k, batches;
  FakeMatrix a, b, c;
  const void* bias = nullptr;
  double seconds = 20e-6;
  double alpha = 1;
  double beta = 0;
  const void* addend = nullptr;  // Laid out as `c` is.
  double (*activation)(double) = nullptr;
  bool flushes_subnormals = false;  // Of f16, as an MI200's matrix cores do.

  // False for a leading dimension that is too small. As tensor cores do, it rounds each sum of 16-bit
  // products toward zero.
  bool run(void* stream) const;
};

}  // namespace temper::doubles

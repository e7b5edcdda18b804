#include "fake_gpu.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <fstream>
#include <numeric>

#include "core/tensor/element.h"
#include "device/emulator/emulator.h"

namespace temper::doubles {
namespace {

constexpr double queueing_seconds = 5e-6;
constexpr double empty_kernel_seconds = 2e-6;
constexpr double self_overlap_seconds = 1e-6;
constexpr double tick_seconds = 0.5e-9;

FakeGpu* opened = nullptr;

bool is_hit(const char* variable, const std::string& text) {
  const char* pattern = std::getenv(variable);
  return pattern != nullptr && text.find(pattern) != std::string::npos;
}

float truncated(double sum) {
  const auto nearest = static_cast<float>(sum);
  return std::abs(nearest) > std::abs(sum) ? std::nextafter(nearest, 0.0F) : nearest;
}

}  // namespace

void log_event(const std::string& word) {
  if (const char* path = std::getenv("DOUBLE_LOG"))
    std::ofstream(path, std::ios::app) << fmt::format("{} {}\n", getpid(), word);
}

int64_t setting(const char* variable, int64_t fallback) {
  const char* value = std::getenv(variable);
  return value != nullptr ? to_integer(value).value() : fallback;
}

std::vector<int> visible_devices(DeviceKind vendor) {
  std::vector<int> numbers(setting("DOUBLE_DEVICES", 1));
  std::iota(numbers.begin(), numbers.end(), 0);
  const char* list = std::getenv(vendor == DeviceKind::cuda ? "CUDA_VISIBLE_DEVICES" : "HIP_VISIBLE_DEVICES");
  if (list == nullptr) return numbers;
  std::vector<int> shown;
  for (const std::string& number : split(list, ",")) shown.push_back(numbers.at(to_integer(number).value()));
  return shown;
}

const char* FakeProgram::symbol_of(const char* expression) const {
  return symbols.at(std::ranges::find(expressions, expression) - expressions.begin()).c_str();
}

bool FakeProgram::compile(std::span<const char* const> options) {
  const bool is_hold = text.find("struct Hold") != std::string::npos;
  if (!is_hold) log_event("compile");
  if (is_hit("DOUBLE_ABORT", text)) std::abort();
  if (is_hit("DOUBLE_REFUSE", text)) {
    log = "kernel.cu(1): error: planted refusal\n";
    return false;
  }
  spills = is_hit("DOUBLE_SPILL", text);
  static const auto compiler = emulate::host_compiler();
  gpu::Foreign foreign;
  for (const std::string& expression : expressions) foreign.names.push_back(replace_all(expression, "&", ""));
  if (!expressions.empty()) foreign.options.assign(options.begin(), options.end());
  const gpu::Binary binary = is_hold ? gpu::Binary() : gpu::compile_or_recall(*compiler, text, foreign);
  const std::string& library = binary.image;
  symbols = binary.symbols;
  const FakeKernel::Header header{library.size(),
                                  is_hold,
                                  is_hit("DOUBLE_STICKY", text),
                                  is_hit("DOUBLE_HANG", text),
                                  is_hit("DOUBLE_WRONG", text),
                                  is_hit("DOUBLE_FAST", text)};
  image = std::string(reinterpret_cast<const char*>(&header), sizeof(header)) + library;
  return true;
}

FakeKernel::FakeKernel(const void* loaded) {
  std::memcpy(&header, loaded, sizeof(header));
  image.assign(static_cast<const char*>(loaded) + sizeof(header), header.image_bytes);
}

std::span<std::byte> FakeKernel::variable(const char* symbol) {
  std::vector<std::byte>& held = variables[symbol];
  held.resize(FakeGpu::current().emulator().load(image, {})->variable(symbol).size());
  return held;
}

FakeGpu::FakeGpu(DeviceKind vendor)
    : emulator_(emulate::emulated_driver(
          gpu::traits_of(vendor, vendor == DeviceKind::cuda ? "sm_90" : "gfx90a", 0))) {}

FakeGpu& FakeGpu::open(DeviceKind vendor) {
  log_event("open");
  log_event(fmt::format("device{}", visible_devices(vendor).front()));
  if (opened == nullptr) opened = new FakeGpu(vendor);
  return *opened;
}

FakeGpu& FakeGpu::current() {
  ensure(opened != nullptr, "a device is open before it is used");
  return *opened;
}

int FakeGpu::allocate(void** address, size_t bytes) {
  if (status_ != fine || bytes == 0) return std::max(status_, invalid_value);
  if (static_cast<int64_t>(bytes) > setting("DOUBLE_MEMORY", INT64_MAX)) return out_of_memory;
  *address = emulator_->allocate(static_cast<int64_t>(bytes));
  return fine;
}

int FakeGpu::enqueue(double seconds, void* given, FunctionRef<void()> work) {
  if (status_ != fine || given != stream()) return std::max(status_, invalid_value);
  host_seconds_ += queueing_seconds;
  device_seconds_ = std::max(device_seconds_, host_seconds_) + seconds;
  try {
    work();
  } catch (const gpu::DeviceError& error) {
    fmt::print(stderr, "double: {}\n", error.what());
    status_ = illegal_address;
  }
  return fine;
}

int FakeGpu::compute(double seconds, void* given, WorkName name, FunctionRef<void()> work) {
  return enqueue(seconds, given, [&] {
    if (computed_.insert(name).second || !is_timing_) work();
  });
}

int FakeGpu::copy(void* to, const void* from, size_t bytes, void* given) {
  computed_.clear();
  if (given == nullptr) {
    late_copies_.emplace_back([=] { std::memcpy(to, from, bytes); });
    return status_;
  }
  return enqueue(15e-6, given, [&] { std::memcpy(to, from, bytes); });
}

int FakeGpu::fill(void* to, uint16_t pattern, size_t count, void* given) {
  if (reinterpret_cast<uintptr_t>(to) % 2 != 0) return invalid_value;
  computed_.clear();
  return enqueue(1e-6, given, [&] { emulator_->fill(to, pattern, static_cast<int64_t>(count)); });
}

int FakeGpu::launch(FakeKernel& kernel, const gpu::Launch& launch, void* arguments, void* given) {
  if (launch.grid < 1 || launch.threads > 1024 || launch.shared_bytes > kernel.shared_limit)
    return invalid_value;
  const bool overlaps_itself = std::exchange(last_launched_, &kernel) == &kernel && launch.overlaps;
  if (kernel.header.is_hold) {
    const auto* fields = static_cast<const int64_t*>(arguments);
    return enqueue(empty_kernel_seconds + static_cast<double>(fields[0]) * tick_seconds, given, [&] {
      if (fields[2] > 0) log_event("evict");
    });
  }
  const double seconds =
      (kernel.header.is_fast ? 3e-6 : 30e-6) - (overlaps_itself ? self_overlap_seconds : 0);
  const void* first_argument = nullptr;
  std::memcpy(static_cast<void*>(&first_argument), arguments, sizeof(first_argument));
  return compute(seconds, given, {&kernel, first_argument}, [&] {
    if (kernel.header.hangs) log_event("hang");
    while (kernel.header.hangs) pause();
    if (kernel.header.is_sticky) throw gpu::DeviceError("planted illegal address");
    if (!kernel.module) kernel.module = emulator_->load(kernel.image, launch);
    for (const auto& [symbol, held] : kernel.variables)
      std::ranges::copy(held, kernel.module->variable(symbol).begin());
    if (!kernel.header.is_wrong)
      kernel.module->launch(launch.grid, {static_cast<std::byte*>(arguments), 1}, nullptr);
  });
}

int FakeGpu::record(FakeEvent& event, void* given) {
  if (given != stream()) return invalid_value;
  event.seconds = std::max(device_seconds_, host_seconds_);
  is_timing_ = !is_timing_;
  return status_;
}

int FakeGpu::query(const FakeEvent& event) const {
  return status_ != fine || event.seconds <= host_seconds_ ? status_ : not_ready;
}

int FakeGpu::synchronize(void* given) {
  if (given == stream()) {
    host_seconds_ = std::max(host_seconds_, device_seconds_);
  } else {
    for (const auto& make_copy : std::exchange(late_copies_, {})) make_copy();
  }
  return status_;
}

int FakeGpu::synchronize_device() { return std::max(synchronize(nullptr), synchronize(stream())); }

bool FakeGemm::run(void* stream) const {
  if (a.leading < (a.transposed ? k : m) || b.leading < (b.transposed ? n : k) || c.leading < m) return false;
  const auto at = [](const FakeMatrix& matrix, int64_t batch, int64_t row, int64_t column) {
    if (matrix.transposed) std::swap(row, column);
    return batch * matrix.batch_stride + column * matrix.leading + row;
  };
  const auto operand = [&](const FakeMatrix& matrix, int64_t batch, int64_t row, int64_t column) {
    const double value = read_element(matrix.data, matrix.dtype, at(matrix, batch, row, column));
    return flushes_subnormals && matrix.dtype == DType::f16 && std::abs(value) < 0x1p-14 ? 0 : value;
  };
  const auto work = [&] {
    for (int64_t i = 0; i < batches * n * m; ++i) {
      const int64_t batch = i / m / n;
      double sum = 0;
      for (int64_t depth = 0; depth < k; ++depth) {
        sum += operand(a, batch, i % m, depth) * operand(b, batch, depth, i / m % n);
        if (size_of(a.dtype) == 2 && (depth % 4 == 3 || depth + 1 == k)) sum = truncated(sum);
      }
      const int64_t place = at(c, batch, i % m, i / m % n);
      sum = alpha * sum + (bias != nullptr ? read_element(bias, c.dtype, i % m) : 0) +
            (beta != 0 ? beta * read_element(addend, c.dtype, place) : 0);
      write_element(const_cast<void*>(c.data), c.dtype, place, activation != nullptr ? activation(sum) : sum);
    }
  };
  return FakeGpu::current().compute(seconds, stream, {c.data, a.data}, work) == fine;
}

}  // namespace temper::doubles

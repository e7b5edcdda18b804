#include "measure/timing/ceilings.h"

#include <algorithm>

#include "kernels/cpu/ceilings/sweep.h"
#include "kernels/cpu/parallel.h"
#include "measure/timing/replicas.h"
#include "schedules/cpu/kernel_provider.h"
#include "schedules/nbits/schemas.h"

namespace temper::measure {
namespace {

class Ceiling : public Runnable {
 public:
  std::optional<std::string> check() override { return "a ceiling is only there to be timed"; }
};

class DeviceCopy final : public Ceiling {
 public:
  DeviceCopy(Device& device, Bytes from, Cache cache)
      : device_(device), bytes_(std::ssize(from)), replicas_(device, {&from, 1}, {&bytes_, 1}, cache) {}

  double time(int64_t calls) override {
    return replicas_.time(calls, [&](const Replicas::Tensors& tensors, Stream) {
      device_.copy(tensors.outputs.front(), tensors.inputs.front(), bytes_);
    });
  }

 private:
  Device& device_;
  int64_t bytes_;
  Replicas replicas_;
};

// It does that many steps on one core, and gives their FLOPs.
using PeakLoop = double (*)(int64_t steps);

// A library or a plugin may use these, whatever the target says.
const cpu::Microkernels& widest_microkernels() { return own_microkernels(parse_target("", 1)); }

#if TEMPER_X86

double bf16_peak(int64_t steps) {
  constexpr int chains = 12;
  constexpr int flops_an_instruction = 64;
  int64_t left = steps;
  // Each of zmm0 to zmm11 sums on its own, so no instruction waits for the one before.
  asm volatile(
      "vzeroall\n"
      "1:\n"
      ".irp chain,0,1,2,3,4,5,6,7,8,9,10,11\n"
      "vdpbf16ps %%zmm12, %%zmm13, %%zmm\\chain\n"
      ".endr\n"
      "dec %0\n"
      "jg 1b\n"
      "vzeroupper"
      : "+r"(left)
      :
      : "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10",
        "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");
  return static_cast<double>(steps) * chains * flops_an_instruction;
}

#endif

PeakLoop peak_loop([[maybe_unused]] std::string_view name) {
#if TEMPER_X86
  if (name == bf16_ceiling) return bf16_peak;
#endif
  const auto& loops = widest_microkernels().of<cpu::CeilingMicrokernels>();
  return name == int8_ceiling ? loops.byte_peak : loops.peak;
}

// The best of several short runs, most of which miss a neighbour's time slice.
double least_seconds(Device& device, int64_t calls, FunctionRef<void(Stream)> call) {
  double least = HUGE_VAL;
  for (int run = 0; run < 40; ++run) least = std::min(least, device.run(calls, call, Cache::warm));
  return least;
}

double flops_of_a_core(Device& device, PeakLoop loop) {
  double flops = 0;
  const double seconds = least_seconds(device, 1, [&](Stream) { flops = loop(20'000); });
  return flops / seconds;
}

double peak_of_a_core(Device& device, std::string_view name) {
  static const double fma_flops = flops_of_a_core(device, peak_loop(fma_ceiling));
  if (name == fma_ceiling) return fma_flops;
  if (name == int8_ceiling) {
    static const double int8_flops = flops_of_a_core(device, peak_loop(int8_ceiling));
    return int8_flops;
  }
  static const double bf16_flops = flops_of_a_core(device, peak_loop(bf16_ceiling));
  return std::max(fma_flops, bf16_flops);
}

// On some processors, widened bf16 is multiplied faster than pairs of it are.
PeakLoop fastest_peak_loop(Device& device, std::string_view name) {
  const bool widens =
      name == bf16_ceiling && peak_of_a_core(device, name) == peak_of_a_core(device, fma_ceiling);
  return peak_loop(widens ? fma_ceiling : name);
}

bool multiplies_bytes(const Stage& anchor) {
  const std::string& family = anchor.op->family;
  return family == "quantized_dense" || family == "quantized_conv" ||
         (family == "nbits_dense" && nbits_shape(anchor).may_quantize_x);
}

// A core loads and stores at once, so the rates add up.
double l1_bandwidth_of_a_core(Device& device) {
  constexpr int64_t bytes = 24 << 10;
  alignas(cache_line_bytes) std::array<std::byte, bytes> memory{};
  const std::array<const void*, 1> inputs{memory.data()};
  double rate = 0;
  for (const int64_t written : {int64_t{0}, bytes}) {
    const cpu::Sweep sweep({bytes - written}, written, {.threads = 1, .streams = 4, .is_lockstep = true},
                           widest_microkernels());
    rate += bytes / least_seconds(device, 100, [&](Stream) { sweep({inputs, memory.data()}); });
  }
  return rate;
}

// The calls are one long loop, so that starting threads is no part of the ceiling.
class FmaLoop final : public Ceiling {
 public:
  FmaLoop(Device& device, PeakLoop loop, int threads, double flops)
      : device_(device), loop_(loop), threads_(threads), steps_(flops / loop(1)) {}

  double time(int64_t calls) override {
    constexpr int64_t tasks = 32;
    constexpr double least_steps_a_thread = 1e5;
    const double steps =
        std::ceil(std::max(steps_ * static_cast<double>(calls), least_steps_a_thread * threads_));
    const auto loop = [&](Stream) {
      cpu::parallel_for({threads_, tasks}, static_cast<int64_t>(steps),
                        [&](cpu::Range range) { loop_(range.end - range.begin); });
    };
    return device_.run(1, loop, Cache::warm) * steps_ / steps;
  }

 private:
  Device& device_;
  PeakLoop loop_;
  int threads_;
  double steps_;
};

}  // namespace

// How many operations an exponential or a pooling window takes depends on the method. A product's don't.
const char* arithmetic_ceiling_of(const Workload& workload) {
  const Stage& anchor = workload.anchor();
  if (!anchor.op->counts_multiply_adds || anchor.op->flops(anchor) == 0) return nullptr;
  const std::array dtypes{anchor.inputs[0].dtype, anchor.inputs[1].dtype};
  if (std::ranges::count(dtypes, DType::f32) > 0) return fma_ceiling;
#if TEMPER_X86
  if (std::ranges::none_of(dtypes, is_float) || __builtin_cpu_supports("amx-tile")) return nullptr;
  const bool fits_bf16 = std::ranges::count(dtypes, DType::f16) == 0;
  return fits_bf16 && __builtin_cpu_supports("avx512bf16") ? bf16_ceiling : fma_ceiling;
#else
  return nullptr;
#endif
}

const char* vector_ceiling_of(const Workload& workload) {
  const Stage& anchor = workload.anchor();
  if (anchor.op->flops(anchor) == 0) return nullptr;
  const Target host = parse_target("", 1);
  const auto has = [&](cpu::Extension extension) {
    return host.kind == "x86" && !has_extension(extension)(workload, host);
  };
  if (multiplies_bytes(anchor)) return has(cpu::Extension::vnni) ? int8_ceiling : nullptr;
  const std::string& family = anchor.op->family;
  const bool is_product = anchor.op->counts_multiply_adds || family == "conv" || family == "nbits_dense";
  if (!is_product || !is_float(anchor.inputs[0].dtype)) return nullptr;
  const bool is_bf16 = anchor.inputs[0].dtype == DType::bf16 && anchor.inputs[1].dtype != DType::f32 &&
                       anchor.inputs[1].dtype != DType::f16;
  return is_bf16 && has(cpu::Extension::bf16) ? bf16_ceiling : fma_ceiling;
}

double ceiling_seconds(const Workload& workload, Device& device, const Target& target) {
  if (target.gpu) return 0;
  static const double bandwidth = l1_bandwidth_of_a_core(device);
  const char* name = arithmetic_ceiling_of(workload);
  const Stage& anchor = workload.anchor();
  const double arithmetic = name == nullptr ? 0 : anchor.op->flops(anchor) / peak_of_a_core(device, name);
  return std::max(workload.cost().bytes / bandwidth, arithmetic) / target.threads;
}

double share_of_ceiling(const Workload& workload, double seconds, Device& device, const Target& target) {
  if (target.gpu) return 0;
  const char* name = arithmetic_ceiling_of(workload);
  // Narrow dtypes with no ceiling of their own may rightly pass that of f32.
  if (name == nullptr && workload.anchor().inputs[0].dtype == DType::f32) name = fma_ceiling;
  const double arithmetic =
      name == nullptr ? 0 : workload.cost().flops / (target.threads * peak_of_a_core(device, name));
  return std::max(ceiling_seconds(workload, device, target), arithmetic) / seconds;
}

std::unique_ptr<Runnable> build_ceiling(std::string_view name, Cost cost, Device& device,
                                        const Target& target) {
  if (!target.gpu) {
    if (!is_arithmetic_ceiling(name)) return nullptr;
    return std::make_unique<FmaLoop>(device, fastest_peak_loop(device, name), target.threads, cost.flops);
  }
  if (name != copy_peer) return nullptr;
  const int64_t bytes = std::max<int64_t>(static_cast<int64_t>(cost.bytes / 2), 1);
  const std::unique_ptr<Buffer> from = device.allocate(bytes, Placement::tight);
  from->fill(0x3c5a);
  return std::make_unique<DeviceCopy>(device, Bytes(static_cast<const std::byte*>(from->address()), bytes),
                                      target.cache);
}

}  // namespace temper::measure

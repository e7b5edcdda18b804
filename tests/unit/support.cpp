#include "unit/support.h"

#include <cstdlib>

#include "core/system/host.h"
#include "device/emulator/emulator.h"
#include "measure/workers/local_runner.h"
#include "schedules/attention/attention.h"
#include "schedules/builtin.h"
#include "schedules/conv/conv.h"
#include "schedules/cpu/kernel_provider.h"
#include "schedules/dispatch/prepare.h"
#include "schedules/matmul/matmul.h"
#include "schedules/nbits/nbits.h"
#include "schedules/quantized/quantized.h"
#include "tuner/problems/op_problem.h"

namespace temper::cpu::sixteen {
extern const Microkernels microkernels;
}

namespace temper::testing {
namespace {

const cpu::Microkernels& sixteen_lanes(const Target& /*target*/) { return cpu::sixteen::microkernels; }

KernelProvider sixteen_provider(const std::string& algorithm) {
  return {.name = "sixteen." + algorithm, .microkernels = sixteen_lanes};
}

// These microkernels spell out an extension's instructions, so any processor runs them.
KernelProvider sixteen_with_vnni(const std::string& algorithm) {
  return with_extension(sixteen_provider(algorithm + "_vnni"), cpu::Extension::vnni);
}

Strategy sixteen_strategy(const Family& family) {
  const KernelProvider bf16 = with_extension(sixteen_provider("bf16"), cpu::Extension::bf16);
  Strategy strategy;
  if (family.generic == direct_conv) {
    add_own_convs(strategy, sixteen_provider, 0);
    strategy.when(suits_bf16_conv).add(direct_conv(bf16));
    return strategy;
  }
  strategy = only(family.generic({.name = "sixteen", .microkernels = sixteen_lanes}));
  if (family.generic == packed_matmul) {
    strategy.when(has_few_rows).add(streaming_matmul(sixteen_provider("streaming")));
    strategy.when(suits_bf16_matmul).add(packed_matmul(bf16));
  }
  if (family.generic == fused_attention) strategy.add(decoding_attention(sixteen_provider("decoding")));
  if (family.generic == byte_dense || family.generic == byte_conv)
    strategy.add(family.generic(sixteen_with_vnni("packed")));
  for (const auto provider : {sixteen_provider, sixteen_with_vnni}) {
    if (family.generic == byte_conv)
      strategy.when(is_small_depthwise).add(byte_depthwise(provider("depthwise")));
    if (family.generic == nbits_in_floats)
      strategy.when(may_quantize_x).add(nbits_in_bytes(provider("int8")));
  }
  return strategy;
}

constexpr const char* every_case_variable = "TEMPER_TEST_EVERY_CASE";

// Samples a test's cases, and says after the test how many of them it ran.
class CaseCounter final : public ::testing::EmptyTestEventListener {
 public:
  // One case runs of each `period` in a row. The very first always does, so that no test is left with none.
  bool runs_next(int period, uint64_t random) {
    if (cases_ % period == 0) chosen_ = cases_ == 0 ? 0 : cases_ + static_cast<int>(random % period);
    const bool runs = cases_++ == chosen_ || std::getenv(every_case_variable) != nullptr;
    ran_ += runs ? 1 : 0;
    return runs;
  }

  void OnTestEnd(const ::testing::TestInfo& test) override {
    if (cases_ > 0) {
      fmt::print("{}.{} ran {} of {} cases{}\n", test.test_suite_name(), test.name(), ran_, cases_,
                 ran_ < cases_ ? fmt::format("; {}=1 runs all", every_case_variable) : "");
    }
    cases_ = ran_ = 0;
  }

 private:
  int cases_ = 0;
  int chosen_ = 0;
  int ran_ = 0;
};

// GoogleTest owns it.
CaseCounter* const case_counter = [] {
  auto* const counter = new CaseCounter;
  ::testing::UnitTest::GetInstance()->listeners().Append(counter);
  return counter;
}();

Target gpu_target(const std::string& name) {
  if (name == "cuda" || name == "rocm") return parse_target(name, 2);
  Target target = parse_target(name == "gfx90a" ? "rocm -arch=gfx90a" : "cuda -arch=sm_90", 2);
  gpu::Traits traits = target.gpu->traits();
  if (name == "two_units") traits.units = 2;
  if (name == "cramped") {
    traits = gpu::traits_of(DeviceKind::cuda, "sm_80", 2);
    traits.max_grid = 3;
    traits.max_narrow_elements = 0;
  }
  target.gpu = emulate::emulated_gpu(traits);
  return target;
}

}  // namespace

const Registry& registry() {
  static const auto filled = [] {
    auto made = std::make_unique<Registry>();
    add_builtins(*made);
    for (const Family& family : builtin_families())
      made->strategy(family.name).on("sixteen", sixteen_strategy(family));
    return made;
  }();
  return *filled;
}

Names runnable_targets() {
  Names names{"generic", "sixteen"};
  for (const char* isa : {"avx2", "avx512"}) {
    if (host::supports(isa)) names.emplace_back(isa);
  }
  return names;
}

Names emulated_targets() { return {"sm_90", "gfx90a", "cramped"}; }

Names real_gpus() {
  Names names;
  for (const DeviceKind vendor : {DeviceKind::cuda, DeviceKind::rocm}) {
    if (gpu::find_device(vendor)) names.emplace_back(name_of(vendor));
  }
  return names;
}

uint64_t chosen_seed() {
  return GTEST_FLAG_GET(shuffle) ? ::testing::UnitTest::GetInstance()->random_seed() : 0;
}

bool is_left_out(const std::string& target_name, std::mt19937_64& random) {
  const Target target = target_named(target_name, 1);
  return target.gpu && !case_counter->runs_next(target.gpu->parts().is_emulated ? 12 : 4, random());
}

Target target_named(const std::string& name, int threads) {
  if (const Names emulated = emulated_targets();
      name == "cuda" || name == "rocm" || name == "two_units" || std::ranges::count(emulated, name) != 0) {
    // Opening a real device takes long, so it is kept open.
    static std::map<std::string, std::pair<Target, std::unique_ptr<Device>>> opened;
    auto& [target, device] = opened[name];
    if (!device) device = open_device(target = gpu_target(name));
    return target;
  }
  Target target = parse_target(name.starts_with("avx") ? "x86 -isa=" + name : "generic", threads);
  if (name == "sixteen") target.keys = {name};
  return target;
}

std::string first_failure(const Workload& work, const std::string& target_name, int samples,
                          std::mt19937_64& random, const Filter& filter) {
  const Target target = target_named(target_name, 3);
  const auto device = open_device(target);
  const OpProblem problem(registry(), work, target, filter);
  LocalRunner runner(*device, random(), 0);
  for (const Variant& variant : problem.variants()) {
    Candidate candidate = variant.default_candidate();
    for (int i = 0; i <= samples; ++i) {
      const Outcome outcome = runner.measure(problem, candidate, check_only);
      if (!outcome.ok()) return fmt::format("{}: {}: {}", work.text(), candidate.text(), outcome.text());
      do {
        candidate.knobs = variant.space.point(variant.space.places(random() % variant.space.size()));
      } while (variant.space.violation(candidate.knobs));
    }
  }
  return "";
}

std::string first_failure_on_hard_inputs(const Workload& work, const std::string& target_name,
                                         uint64_t seed) {
  const Target target = target_named(target_name, 2);
  const auto device = open_device(target);
  const Filter no_filter;
  const OpProblem problem(registry(), work, target, no_filter);
  LocalRunner runner(*device, seed, 0);
  for (const Variant& variant : problem.variants()) {
    const Outcome outcome = runner.measure(problem, variant.default_candidate(), check_fully);
    if (!outcome.ok()) return fmt::format("{}: {}: {}", work.text(), variant.name, outcome.text());
  }
  return "";
}

std::unique_ptr<Buffer> call_once(Device& device, const Workload& work, const Target& target,
                                  const Alternative& alternative, const std::vector<const void*>& inputs) {
  Constants constants(inputs);
  const Plan plan =
      prepare(registry(), work, target, {alternative.name(), alternative.default_knobs}, constants);
  const auto workspace = device.allocate(plan.workspace_bytes, Placement::aligned);
  std::vector<std::unique_ptr<Buffer>> outputs;
  std::vector<void*> addresses;
  for (const TensorType& type : work.outputs()) {
    outputs.push_back(device.allocate(type.bytes(), Placement::aligned));
    outputs.back()->fill(0x5a5a);
    addresses.push_back(outputs.back()->address());
  }
  device.run_once([&](Stream stream) { plan.call({inputs, addresses, workspace->address(), stream}); });
  return std::move(outputs.front());
}

std::string rejection(const std::function<void()>& body) {
  try {
    body();
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

TemporaryFolder::TemporaryFolder() {
  std::string pattern = std::filesystem::temp_directory_path() / "temper-XXXXXX";
  ensure(mkdtemp(pattern.data()) != nullptr, "a temporary folder can be made");
  path_ = pattern;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

Path TemporaryFolder::write(const std::string& name, std::string_view contents) const {
  Path path = path_ / name;
  std::filesystem::create_directories(path.parent_path());
  replace_file(path, {contents});
  return path;
}

}  // namespace temper::testing

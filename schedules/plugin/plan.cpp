// A plugin's plan, which calls its `prepare`, `run` and `release`.
#include "schedules/plugin/adapter.h"

#include <algorithm>
#include <array>

#include "device/gpu/gpu.h"
#include "schedules/plugin/frame.h"

namespace temper::inline schedules {
namespace {

// More than any machine has, so a size past it is a mistake, and sums of sizes can't overflow.
constexpr int64_t max_plugin_bytes = int64_t{1} << 48;

void check_bytes(std::string_view what, int64_t bytes) {
  if (bytes < 0 || bytes > max_plugin_bytes) fail("it asks for {} bytes of {}", bytes, what);
}

class PluginPlan {
 public:
  PluginPlan(const TemperImplementation& given, const Stage& stage, const Target& target, const Knobs& knobs)
      : frame_(given, stage, target),
        tuning_(frame_.tuning(knobs)),
        packable_(packable_inputs({{stage}})),
        driver_(target.gpu ? target.gpu->driver() : nullptr),
        is_cold_(target.cache == Cache::cold) {}

  // Gives the size of the workspace.
  int64_t prepare(Constants& constants) {
    const TemperImplementation& given = frame_.implementation();
    if (given.prepare == nullptr) return 0;
    std::exception_ptr packing_failure;  // It can't pass through the plugin.
    Tuning packing = tuning_;
    packing.pack = [&](size_t input, const char* layout, int64_t bytes,
                       FunctionRef<const char*(void*)> fill) -> const void* {
      try {
        return pack(constants, input, layout, bytes, fill);
      } catch (...) {
        packing_failure = std::current_exception();
        return nullptr;
      }
    };
    TemperCall call = frame_.call(&packing);
    std::vector<DLTensor> inputs(call.inputs, call.inputs + call.input_count);
    for (const size_t input : packable_) inputs[input].data = const_cast<void*>(constants.inputs()[input]);
    call.inputs = inputs.data();
    call.stream = driver_ ? driver_->stream() : nullptr;

    void* state = nullptr;
    int64_t workspace_bytes = 0;
    const char* failure = given.prepare(&call, &state, &workspace_bytes);
    if (failure == nullptr) state_ = {state, given.release != nullptr ? given.release : [](void*) {}};
    if (packing_failure) std::rethrow_exception(packing_failure);
    if (failure != nullptr) fail("its prepare failed: {}", printable(failure));
    check_bytes("workspace", workspace_bytes);
    if (driver_) driver_->wait();  // Calls may come in another stream.
    return workspace_bytes;
  }

  void run(const Call& arguments) const {
    TemperCall call = frame_.call(&tuning_);
    std::array<DLTensor, max_inputs> inputs;
    for (size_t i = 0; i < call.input_count; ++i) {
      inputs[i] = call.inputs[i];
      inputs[i].data = const_cast<void*>(arguments.inputs[i]);
    }
    std::array<DLTensor, max_outputs> outputs;
    for (size_t i = 0; i < call.output_count; ++i) {
      outputs[i] = call.outputs[i];
      outputs[i].data = arguments.outputs[i];
    }
    call.inputs = inputs.data();
    call.outputs = outputs.data();
    call.workspace = arguments.workspace;
    call.stream = arguments.stream;
    if (const char* failure = frame_.implementation().run(&call, state_.get()))
      fail("its run failed: {}", printable(failure));
  }

 private:
  const void* pack(Constants& constants, size_t input, const char* layout, int64_t bytes,
                   FunctionRef<const char*(void*)> fill) {
    // An empty tensor may have no address, and never changes.
    if (std::ranges::count(packable_, input) == 0 ||
        (!constants.has(input) && frame_.stage().inputs[input].elements() > 0))
      fail("it packs input {}, which is not constant", input);
    check_bytes("packed weights", bytes);
    const auto fill_or_fail = [&](std::byte* memory) {
      if (const char* failure = fill(memory)) fail("its packing failed: {}", printable(failure));
    };
    const int64_t allocated = std::max<int64_t>(bytes, 1);  // Null would mean failure.
    if (!driver_) {
      const std::string name = fmt::format("{}, {} bytes: {}", frame_.implementation().name, bytes,
                                           layout != nullptr ? layout : "");
      const auto memory = constants.packed({input}, name, allocated, fill_or_fail);
      return packed_.emplace_back(memory, memory->data()).get();
    }
    // A GPU's cold calls take turns among copies of the tensors, but share one plan.
    if (is_cold_) fail("weights that a plugin packs on a GPU would stay in cache, so it can't be timed cold");
    fill_or_fail(packed_.emplace_back(gpu::allocate_shared(driver_, allocated)).get());
    return packed_.back().get();
  }

  Frame frame_;
  Tuning tuning_;
  std::vector<size_t> packable_;
  std::shared_ptr<gpu::Driver> driver_;  // Null for a CPU.
  bool is_cold_;
  std::vector<std::shared_ptr<std::byte>> packed_;
  std::shared_ptr<void> state_;  // Last, so that it is released while the rest is still there.
};

}  // namespace

Plan prepare_plugin(const TemperImplementation* given, const Workload& workload, const Target& target,
                    const Knobs& knobs, Constants& constants) {
  if (target.gpu && !target.gpu->parts().make_driver) return {};  // Its kernels are not temper's to compile.
  const auto plan = std::make_shared<PluginPlan>(*given, workload.stages.front(), target, knobs);
  return {plan->prepare(constants), [plan](const Call& call) { plan->run(call); }};
}

}  // namespace temper::inline schedules

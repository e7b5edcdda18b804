// Small kernels with one planted fault each. The emulator must name it, and pass the same kernel without it.
#include "device/emulator/emulator.h"

#include "kernels/gpu/source_writer.h"
#include "unit/support.h"

namespace temper::testing {
namespace {

constexpr int64_t planted_threads = 128;

// The kernel has `in` and `out`, of 128 floats each with in[i] = i, `shared` of as many, and its thread `i`.
struct Planted {
  std::string body;
  std::string arch = "sm_90";
  bool overlaps = false;
};

// Gives what the emulator says, or else the first and last outputs.
std::string run_planted(const Planted& planted) {
  const auto vendor = planted.arch.starts_with("sm") ? DeviceKind::cuda : DeviceKind::rocm;
  Target target = parse_target("generic", 1);
  target.gpu = emulate::emulated_gpu(gpu::traits_of(vendor, planted.arch, 0));
  const TensorType type{{planted_threads}};
  gpu::SourceWriter writer({target.gpu->traits(), planted.overlaps},
                           Program{.shape = type.shape, .inputs = {type}});
  writer.code(R"(
    float get(const float* from) { return load<1>(from)[0]; }
    void set(float* to, float value) { store(to, Pack<float, 1>{value}); }
    void run_block(const Arguments& arguments, Index) {
      const auto* in = static_cast<const float*>(arguments.input[0]);
      auto* out = static_cast<float*>(arguments.output[0]);
      auto* shared = reinterpret_cast<float*>(shared_memory());
      const int i = thread_index();)" +
              planted.body + "}");

  const auto device = open_device(target);
  const auto in = device->allocate(type.bytes(), Placement::tight);
  const auto out = device->allocate(type.bytes(), Placement::tight);
  for (int i = 0; i < planted_threads; ++i) write_element(in->host(), DType::f32, i, i);
  in->upload();
  in->make_read_only();
  const auto kernel = target.gpu->load(std::move(writer).finish({1, planted_threads, type.bytes()}));
  const void* const input = in->address();
  void* const output = out->address();
  try {
    device->run_once([&](Stream stream) { kernel->launch({&input, 1}, {&output, 1}, nullptr, stream); });
  } catch (const gpu::DeviceError& error) {
    return error.what();
  }
  out->download();
  return fmt::format("{} to {}", read_element(out->host(), DType::f32, 0),
                     read_element(out->host(), DType::f32, planted_threads - 1));
}

TEST(Emulated, FindsAMissingBarrier) {
  const std::string write = "set(shared + i, get(in + i));";
  const std::string read = "set(out + i, get(shared + 127 - i));";
  EXPECT_EQ(run_planted({write + "barrier();" + read}), "127 to 0");
  EXPECT_THAT(run_planted({write + read}), HasSubstr("nothing has written yet"));
  // In the order that the emulator runs them, these two would give the right answer.
  EXPECT_THAT(
      run_planted({write + "set(out + i, get(shared + i / 2));"}),
      HasSubstr(
          "thread 1 of block 0 reads 4 bytes of shared memory at 0, which thread 0 wrote with no barrier"));
  EXPECT_THAT(
      run_planted({write + "barrier(); set(out + i, get(shared + 5)); if (i == 0) set(shared + 5, 0);"}),
      HasSubstr("another thread read with no barrier between"));
}

TEST(Emulated, FindsDivergence) {
  EXPECT_THAT(run_planted({"if (i < 64) barrier();"}), HasSubstr("waits for ever at a barrier"));
  EXPECT_THAT(run_planted({"if (i < 64) barrier();\nelse barrier();"}),
              HasSubstr("and others at that of line"));
  EXPECT_THAT(run_planted({"if (i % 32 < 16) shuffled(i, 1);"}), HasSubstr("other lanes never reach"));
}

TEST(Emulated, FindsStrayAccesses) {
  const std::map<std::string, std::string> faults{
      {"get(in + i + 1);", "thread 127 of block 0 reads 4 bytes past the end of a buffer of 512 bytes"},
      {"set(out + i - 1, 0);", "writes 4 bytes before the start of a buffer"},
      {"get(in + (1 << 30));", "outside every buffer"},
      {"set(const_cast<float*>(in), 0);", "writes 4 bytes of an input"},
      {"load<4>(in + 2);", "reads 16 bytes that are not aligned"},
      {"set(shared + i + 1, 0);", "writes 4 bytes past the end of shared memory"}};
  for (const auto& [body, message] : faults) EXPECT_THAT(run_planted({body}), HasSubstr(message));
}

TEST(Emulated, FindsAnAssumedWarpSize) {
  const std::string lane_zero_has_the_sum = R"(
    float sum = get(in + i);
    for (int mask = WARP / 2; mask > 0; mask /= 2) sum += shuffled(sum, mask);
    set(out + i, sum);)";
  EXPECT_EQ(run_planted({replace_all(lane_zero_has_the_sum, "WARP", "64"), "gfx90a"}), "2016 to 6112");
  EXPECT_THAT(run_planted({replace_all(lane_zero_has_the_sum, "WARP", "64"), "gfx1030"}),
              HasSubstr("of a warp of 32"));
  const std::string one_warp_shuffles = "set(out + i, i < 32 ? shuffled(get(in + i), 1) : 0);";
  EXPECT_EQ(run_planted({one_warp_shuffles}), "1 to 0");
  EXPECT_THAT(run_planted({one_warp_shuffles, "gfx90a"}), HasSubstr("other lanes never reach"));
}

TEST(Emulated, FindsAMissingWait) {
  const std::string copy = "copy_async<4>(shared + i, in + i, i < 127); commit_copies();";
  const std::string use = "barrier(); set(out + i, get(shared + (i + 1) % 128));";
  EXPECT_EQ(run_planted({copy + "wait_for_copies<0>();" + use}), "1 to 0");
  EXPECT_THAT(run_planted({copy + "wait_for_copies<1>();" + use}), HasSubstr("a copy is still filling"));
  EXPECT_EQ(run_planted({"const float x = get(in + i); wait_for_inputs(); set(out + i, x);", "sm_90", true}),
            "0 to 127");
  EXPECT_THAT(run_planted({"set(out + i, 0);", "sm_90", true}),
              HasSubstr("before it has waited for the previous kernel"));
  EXPECT_THAT(
      run_planted({"if (i == 0) make_gate(shared, 129); barrier(); arrive(shared); wait_at(shared, 0);"}),
      HasSubstr("waits for ever at an mbarrier"));
}

}  // namespace
}  // namespace temper::testing

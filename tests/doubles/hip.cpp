// libamdhip64 and libhiprtc, against the real headers, and librocblas, whose headers Debian 12 does not have.
// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,performance-no-int-to-ptr)
#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>

#include <cstring>
#include <nlohmann/json.hpp>

#include "fake_gpu.h"

using namespace temper;
using namespace temper::doubles;

namespace {

hipError_t error_of(int status) { return static_cast<hipError_t>(status); }
FakeEvent& event_of(hipEvent_t event) { return *reinterpret_cast<FakeEvent*>(event); }
FakeProgram& program_of(hiprtcProgram program) { return *reinterpret_cast<FakeProgram*>(program); }

thread_local int current_device = 0;

FakeGpu& fake_gpu() {
  ensure(current_device == 0, "the first device is current");
  return FakeGpu::current();
}

static_assert(hipErrorOutOfMemory == out_of_memory && hipErrorNotReady == not_ready);

}  // namespace

hipError_t hipInit(unsigned /*flags*/) { return hipSuccess; }
hipError_t hipGetDeviceCount(int* count) {
  return *count = static_cast<int>(visible_devices(DeviceKind::rocm).size()),
         *count > 0 ? hipSuccess : hipErrorNoDevice;
}
hipError_t hipGetDevice(int* ordinal) { return *ordinal = current_device, hipSuccess; }
hipError_t hipSetDevice(int ordinal) { return current_device = ordinal, hipSuccess; }
hipError_t hipDeviceSynchronize() { return error_of(fake_gpu().synchronize_device()); }
hipError_t hipRuntimeGetVersion(int* version) { return *version = 60342134, hipSuccess; }
const char* hipGetErrorName(hipError_t error) {
  return error == hipErrorIllegalAddress ? "hipErrorIllegalAddress" : "another";
}

hipError_t hipDeviceGetPCIBusId(char* place, int size, int ordinal) {
  return std::snprintf(place, size, "0000:%02x:00.0", visible_devices(DeviceKind::rocm).at(ordinal)) > 0
             ? hipSuccess
             : hipErrorInvalidValue;
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int) {
  *properties = {.name = "Double MI210",
                 .multiProcessorCount = 5,
                 .l2CacheSize = 1 << 18,
                 .gcnArchName = "gfx90a:sramecc+:xnack-"};
  return hipSuccess;
}

hipError_t hipMemGetInfo(size_t* free, size_t* total) { return *free = *total = size_t{4} << 30, hipSuccess; }
hipError_t hipMalloc(void** address, size_t bytes) { return error_of(fake_gpu().allocate(address, bytes)); }
hipError_t hipFree(void* address) { return fake_gpu().emulator().release(address), hipSuccess; }

hipError_t hipHostMalloc(void** address, size_t bytes, unsigned flags) {
  return flags == (hipHostMallocMapped | hipHostMallocCoherent) ? hipMalloc(address, bytes)
                                                                : hipErrorInvalidValue;
}
hipError_t hipHostFree(void* address) { return hipFree(address); }

hipError_t hipMemcpyAsync(void* to, const void* from, size_t bytes, hipMemcpyKind kind, hipStream_t stream) {
  return kind == hipMemcpyDefault ? error_of(fake_gpu().copy(to, from, bytes, stream)) : hipErrorInvalidValue;
}

hipError_t hipMemsetD16Async(hipDeviceptr_t to, unsigned short pattern, size_t count, hipStream_t stream) {
  return error_of(fake_gpu().fill(to, pattern, count, stream));
}

hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned flags) {
  *stream = static_cast<hipStream_t>(FakeGpu::open(DeviceKind::rocm).stream());
  return flags == hipStreamNonBlocking ? hipSuccess : hipErrorInvalidValue;
}

hipError_t hipStreamDestroy(hipStream_t) { return hipSuccess; }
hipError_t hipStreamSynchronize(hipStream_t stream) { return error_of(fake_gpu().synchronize(stream)); }
hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned) {
  return *event = reinterpret_cast<hipEvent_t>(new FakeEvent), hipSuccess;
}
hipError_t hipEventDestroy(hipEvent_t event) { return delete &event_of(event), hipSuccess; }
hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
  return error_of(fake_gpu().record(event_of(event), stream));
}
hipError_t hipEventQuery(hipEvent_t event) { return error_of(fake_gpu().query(event_of(event))); }

hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t start, hipEvent_t end) {
  *milliseconds = static_cast<float>(1e3 * (event_of(end).seconds - event_of(start).seconds));
  return error_of(fake_gpu().query(event_of(end)));
}

hipError_t hipModuleLoadData(hipModule_t* module, const void* image) {
  auto* kernel = new FakeKernel(image);
  kernel->shared_limit = 64 << 10;
  *module = reinterpret_cast<hipModule_t>(kernel);
  return hipSuccess;
}

hipError_t hipModuleUnload(hipModule_t module) {
  return delete reinterpret_cast<FakeKernel*>(module), hipSuccess;
}

hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t module, const char*) {
  return *function = reinterpret_cast<hipFunction_t>(module), hipSuccess;
}

hipError_t hipModuleGetGlobal(hipDeviceptr_t* address, size_t* bytes, hipModule_t module, const char* name) {
  const std::span<std::byte> found = reinterpret_cast<FakeKernel*>(module)->variable(name);
  return *address = found.data(), *bytes = found.size(), hipSuccess;
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                                 unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                                 hipStream_t stream, void** parameters, void** extra) {
  if (parameters != nullptr || extra[0] != HIP_LAUNCH_PARAM_BUFFER_POINTER ||
      extra[2] != HIP_LAUNCH_PARAM_BUFFER_SIZE || extra[4] != HIP_LAUNCH_PARAM_END ||
      uint64_t{grid_x} * block_x >> 32 != 0) {
    return hipErrorInvalidValue;
  }
  // Only as many bytes as it was told of reach the kernel.
  alignas(128) std::array<char, 4096> arguments{};
  std::memcpy(arguments.data(), extra[1], *static_cast<size_t*>(extra[3]));
  const gpu::Launch launch{.grid = grid_x * grid_y * grid_z,
                           .threads = block_x * block_y * block_z,
                           .shared_bytes = shared_bytes,
                           .grid_yz = {grid_y, grid_z},
                           .block_yz = {block_y, block_z}};
  return error_of(
      fake_gpu().launch(*reinterpret_cast<FakeKernel*>(function), launch, arguments.data(), stream));
}

hiprtcResult hiprtcVersion(int* major, int* minor) { return *major = 9, *minor = 0, HIPRTC_SUCCESS; }

hiprtcResult hiprtcCreateProgram(hiprtcProgram* program, const char* text, const char*, int, const char**,
                                 const char**) {
  return *program = reinterpret_cast<hiprtcProgram>(new FakeProgram{text}), HIPRTC_SUCCESS;
}

hiprtcResult hiprtcDestroyProgram(hiprtcProgram* program) {
  return delete &program_of(*program), HIPRTC_SUCCESS;
}

hiprtcResult hiprtcAddNameExpression(hiprtcProgram program, const char* expression) {
  return program_of(program).expressions.emplace_back(expression), HIPRTC_SUCCESS;
}

hiprtcResult hiprtcGetLoweredName(hiprtcProgram program, const char* expression, const char** symbol) {
  return *symbol = program_of(program).symbol_of(expression), HIPRTC_SUCCESS;
}

hiprtcResult hiprtcCompileProgram(hiprtcProgram handle, int count, const char** options) {
  FakeProgram& program = program_of(handle);
  if (!program.compile({options, options + count})) return HIPRTC_ERROR_COMPILATION;
  const int spilled = program.spills ? 24 : 0;
  const nlohmann::json kernel{
      {".vgpr_count", 24}, {".vgpr_spill_count", spilled}, {".private_segment_fixed_size", 4 * spilled}};
  program.image += std::string("\x20\0\0\0AMDGPU\0\0", 12);
  nlohmann::json::to_msgpack({{"amdhsa.kernels", nlohmann::json::array({kernel})}}, program.image);
  return HIPRTC_SUCCESS;
}

hiprtcResult hiprtcGetProgramLogSize(hiprtcProgram program, size_t* size) {
  return *size = program_of(program).log.size(), HIPRTC_SUCCESS;
}
hiprtcResult hiprtcGetProgramLog(hiprtcProgram program, char* log) {
  return program_of(program).log.copy(log, std::string::npos), HIPRTC_SUCCESS;
}
hiprtcResult hiprtcGetCodeSize(hiprtcProgram program, size_t* size) {
  return *size = program_of(program).image.size(), HIPRTC_SUCCESS;
}
hiprtcResult hiprtcGetCode(hiprtcProgram program, char* image) {
  return program_of(program).image.copy(image, std::string::npos), HIPRTC_SUCCESS;
}

// A handle is the stream that it was given.
extern "C" {

int rocblas_create_handle(hipStream_t** handle) { return *handle = new hipStream_t(), 0; }
int rocblas_destroy_handle(hipStream_t* handle) { return delete handle, 0; }
int rocblas_set_stream(hipStream_t* handle, hipStream_t stream) { return *handle = stream, 0; }

int rocblas_gemm_ex(hipStream_t* handle, int a_op, int b_op, int m, int n, int k, const float* alpha,
                    const void* a, int a_type, int lda, const void* b, int b_type, int ldb, const float* beta,
                    const void*, int c_type, int, void* d, int d_type, int ldd, int compute_type,
                    int algorithm, int32_t, uint32_t) {
  const std::map<int, DType> dtypes{{150, DType::f16}, {151, DType::f32}, {168, DType::bf16}};
  const std::map<int, bool> transposes{{111, false}, {112, true}};
  const FakeGemm gemm{.m = m,
                      .n = n,
                      .k = k,
                      .batches = 1,
                      .a = {a, dtypes.at(a_type), transposes.at(a_op), lda},
                      .b = {b, dtypes.at(b_type), transposes.at(b_op), ldb},
                      .c = {d, dtypes.at(d_type), false, ldd},
                      .flushes_subnormals = true};
  const bool is_plain = *alpha == 1 && *beta == 0 && c_type == d_type &&
                        dtypes.at(compute_type) == DType::f32 && algorithm == 0;
  return is_plain && gemm.run(*handle) ? 0 : 11;
}
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,performance-no-int-to-ptr)

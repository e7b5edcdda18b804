// libcuda and libnvrtc. The real headers declare these, so their names, types and constants are NVIDIA's.
// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,performance-no-int-to-ptr)
#include <cuda.h>
#include <nvrtc.h>

#include <cstring>

#include "fake_gpu.h"

using namespace temper;
using namespace temper::doubles;

namespace {

constexpr int first_handle = 7;  // A handle need not be the ordinal.

int primary_context_users = 0;
thread_local CUcontext current_context = nullptr;

CUresult result(int status) { return static_cast<CUresult>(status); }
void* pointer(CUdeviceptr address) { return reinterpret_cast<void*>(address); }
FakeKernel& kernel_of(CUfunction function) { return *reinterpret_cast<FakeKernel*>(function); }
FakeEvent& event_of(CUevent event) { return *reinterpret_cast<FakeEvent*>(event); }
FakeProgram& program_of(nvrtcProgram program) { return *reinterpret_cast<FakeProgram*>(program); }

FakeGpu& fake_gpu() {
  ensure(primary_context_users > 0 && current_context == reinterpret_cast<CUcontext>(&FakeGpu::current()),
         "the primary context is current");
  return FakeGpu::current();
}

}  // namespace

bool temper::doubles::has_cuda_context() {
  return current_context == reinterpret_cast<CUcontext>(&FakeGpu::current());
}

CUresult cuInit(unsigned /*flags*/) {
  return setting("DOUBLE_DEVICES", 1) > 0 ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}
CUresult cuDeviceGetCount(int* count) {
  return *count = static_cast<int>(visible_devices(DeviceKind::cuda).size()), CUDA_SUCCESS;
}
CUresult cuDeviceGet(CUdevice* found, int ordinal) {
  return *found = first_handle + visible_devices(DeviceKind::cuda).at(ordinal), CUDA_SUCCESS;
}
CUresult cuDriverGetVersion(int* version) { return *version = 12040, CUDA_SUCCESS; }
CUresult cuDeviceGetName(char* name, int size, CUdevice which) {
  const bool is_other = which - first_handle == setting("DOUBLE_OTHER", -1);
  return std::strncpy(name, is_other ? "Double H200" : "Double H100", size), CUDA_SUCCESS;
}

// Toolkit 13 gives this name to cuDeviceGetUuid, and 12 declares both.
CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice which) {
  return *uuid = {{static_cast<char>(which)}}, CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char** name) {
  *name = error == CUDA_ERROR_ILLEGAL_ADDRESS
              ? "CUDA_ERROR_ILLEGAL_ADDRESS"
              : (error == CUDA_ERROR_NO_DEVICE ? "CUDA_ERROR_NO_DEVICE" : "another");
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice which) {
  const std::map<CUdevice_attribute, int> values{{CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 9},
                                                 {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0},
                                                 {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 6},
                                                 {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 1 << 18}};
  *value = values.at(attribute);
  return which >= first_handle ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice) {
  ++primary_context_users;
  *context = reinterpret_cast<CUcontext>(&FakeGpu::open(DeviceKind::cuda));
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice) { return --primary_context_users, CUDA_SUCCESS; }
CUresult cuCtxSetCurrent(CUcontext context) { return current_context = context, CUDA_SUCCESS; }
CUresult cuCtxGetCurrent(CUcontext* context) { return *context = current_context, CUDA_SUCCESS; }
CUresult cuCtxSynchronize() { return result(fake_gpu().synchronize_device()); }

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  return *free = *total = size_t{4} << 30, result(fake_gpu().status());
}
CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  return result(fake_gpu().allocate(reinterpret_cast<void**>(address), bytes));
}
CUresult cuMemFree(CUdeviceptr address) {
  return fake_gpu().emulator().release(pointer(address)), result(fake_gpu().status());
}

CUresult cuMemHostAlloc(void** address, size_t bytes, unsigned flags) {
  return flags == CU_MEMHOSTALLOC_DEVICEMAP ? result(fake_gpu().allocate(address, bytes))
                                            : CUDA_ERROR_INVALID_VALUE;
}
CUresult cuMemFreeHost(void* address) {
  return fake_gpu().emulator().release(address), result(fake_gpu().status());
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return result(fake_gpu().copy(pointer(to), pointer(from), bytes, stream));
}

CUresult cuMemsetD16Async(CUdeviceptr to, unsigned short pattern, size_t count, CUstream stream) {
  return result(fake_gpu().fill(pointer(to), pattern, count, stream));
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  *stream = static_cast<CUstream>(fake_gpu().stream());
  return flags == CU_STREAM_NON_BLOCKING ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuStreamDestroy(CUstream) { return result(fake_gpu().status()); }
CUresult cuStreamSynchronize(CUstream stream) { return result(fake_gpu().synchronize(stream)); }

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  *event = reinterpret_cast<CUevent>(new FakeEvent);
  return (flags & CU_EVENT_DISABLE_TIMING) == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuEventDestroy(CUevent event) { return delete &event_of(event), result(fake_gpu().status()); }
CUresult cuEventRecord(CUevent event, CUstream stream) {
  return result(fake_gpu().record(event_of(event), stream));
}
CUresult cuEventQuery(CUevent event) { return result(fake_gpu().query(event_of(event))); }

// CUDA 13's header renames it, and its driver keeps this one for older programs.
#undef cuEventElapsedTime
extern "C" CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  *milliseconds = static_cast<float>(1e3 * (event_of(end).seconds - event_of(start).seconds));
  return result(fake_gpu().query(event_of(end)));
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  *module = reinterpret_cast<CUmodule>(new FakeKernel(image));
  return result(fake_gpu().status());
}

CUresult cuModuleUnload(CUmodule module) {
  return delete reinterpret_cast<FakeKernel*>(module), result(fake_gpu().status());
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  *function = reinterpret_cast<CUfunction>(module);
  return std::strcmp(name, "temper_kernel") == 0 ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuModuleGetGlobal(CUdeviceptr* address, size_t* bytes, CUmodule module, const char* name) {
  const std::span<std::byte> found = reinterpret_cast<FakeKernel*>(module)->variable(name);
  return *address = reinterpret_cast<CUdeviceptr>(found.data()), *bytes = found.size(), CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES || value > 227 << 10)
    return CUDA_ERROR_INVALID_VALUE;
  kernel_of(function).shared_limit = value;
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** parameters,
                          void** extra) {
  if (extra != nullptr) return CUDA_ERROR_INVALID_VALUE;
  gpu::Launch launch{.grid = config->gridDimX * config->gridDimY * config->gridDimZ,
                     .threads = config->blockDimX * config->blockDimY * config->blockDimZ,
                     .shared_bytes = config->sharedMemBytes,
                     .grid_yz = {config->gridDimY, config->gridDimZ},
                     .block_yz = {config->blockDimY, config->blockDimZ}};
  for (const CUlaunchAttribute& attribute : std::span(config->attrs, config->numAttrs)) {
    launch.overlaps = attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION &&
                      attribute.value.programmaticStreamSerializationAllowed == 1;
    if (!launch.overlaps) return CUDA_ERROR_INVALID_VALUE;
  }
  return result(fake_gpu().launch(kernel_of(function), launch, parameters[0], config->hStream));
}

CUresult cuTensorMapEncodeTiled(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank, void* tensor,
                                const cuuint64_t* sizes, const cuuint64_t* strides, const cuuint32_t* tile,
                                const cuuint32_t* steps, CUtensorMapInterleave interleave,
                                CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion,
                                CUtensorMapFloatOOBfill fill) {
  static_assert(sizeof(CUtensorMap) == gpu::tile_map_bytes);
  if (reinterpret_cast<uintptr_t>(map) % 64 != 0 || type != CU_TENSOR_MAP_DATA_TYPE_UINT16 || rank != 3 ||
      steps[0] * steps[1] * steps[2] != 1 || interleave != CU_TENSOR_MAP_INTERLEAVE_NONE ||
      swizzle != CU_TENSOR_MAP_SWIZZLE_128B || promotion != CU_TENSOR_MAP_L2_PROMOTION_L2_256B ||
      fill != CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  fake_gpu().emulator().encode(
      {0, {sizes[0], sizes[1], sizes[2]}, {strides[0], strides[1]}, {tile[0], tile[1], tile[2]}}, tensor,
      reinterpret_cast<std::byte*>(map));
  return CUDA_SUCCESS;
}

nvrtcResult nvrtcVersion(int* major, int* minor) { return *major = 12, *minor = 4, NVRTC_SUCCESS; }

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* text, const char*, int, const char* const*,
                               const char* const*) {
  *program = reinterpret_cast<nvrtcProgram>(new FakeProgram{text});
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) { return delete &program_of(*program), NVRTC_SUCCESS; }

nvrtcResult nvrtcAddNameExpression(nvrtcProgram program, const char* expression) {
  return program_of(program).expressions.emplace_back(expression), NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetLoweredName(nvrtcProgram program, const char* expression, const char** symbol) {
  return *symbol = program_of(program).symbol_of(expression), NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram handle, int count, const char* const* options) {
  FakeProgram& program = program_of(handle);
  if (!program.compile({options, options + count})) return NVRTC_ERROR_COMPILATION;
  program.log = fmt::format(
      "    {0} bytes stack frame, {0} bytes spill stores, {0} bytes spill loads\n"
      "ptxas info    : Used 24 registers, used 0 barriers\n",
      program.spills ? 96 : 0);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t* size) {
  return *size = program_of(program).log.size() + 1, NVRTC_SUCCESS;
}
nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char* log) {
  return program_of(program).log.copy(log, std::string::npos), NVRTC_SUCCESS;
}
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t* size) {
  return *size = program_of(program).image.size(), NVRTC_SUCCESS;
}
nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* image) {
  return program_of(program).image.copy(image, std::string::npos), NVRTC_SUCCESS;
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,performance-no-int-to-ptr)

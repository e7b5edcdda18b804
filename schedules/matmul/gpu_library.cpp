#include "core/arithmetic.h"
#include "kernels/extern/blas/gpu_gemm.h"
#include "kernels/extern/bound_to_device.h"
#include "schedules/matmul/gpu_common.h"
#include "schedules/matmul/matmul.h"
#include "schedules/ops/schema_parts.h"

namespace temper::inline schedules {

struct GemmLibrary {
  const char* name;
  const char* summary;
  const SharedLibrary& (*loaded)();
  DeviceKind device;
  int64_t workspace_bytes = 0;
  bool adds_bias = false;
  int64_t algorithms = 1;
  blas::GemmFunction (*make)(const blas::Gemm&, int64_t algorithm);
};

namespace {

// The library writes the output if it can do all of the work. Otherwise it leaves f32 sums in the workspace,
// and a kernel of temper's own finishes them.
Plan prepare_gemm(const GemmLibrary& library, const Workload& workload, const gpu::Gpu& gpu,
                  int64_t algorithm) {
  const gpu::Varying<gpu::Matmul> matmul = varying(workload, gpu_matmul_of);
  const Stage& anchor = workload.anchor();
  const DType output = matmul.after.output;
  const bool takes_bias = library.adds_bias && workload.stages.size() == 1 && only_adds_column_bias(anchor) &&
                          anchor.inputs[2].dtype == output;
  const bool is_whole = (takes_bias || (!matmul.bias && matmul.after.steps.empty())) &&
                        (output == matmul.shape.a.dtype || output == DType::f32);
  blas::Gemm gemm = blas::gemm_of(matmul.shape, is_whole ? output : DType::f32).value();
  gemm.has_bias = is_whole && takes_bias;

  Plan finish;
  if (!is_whole) {
    finish = load_plan(gpu, {{gpu::finish_sums({gpu.traits(), gpu.traits().can_overlap()}, matmul, 1)}});
    finish.workspace_bytes = round_up(4 * workload.output().elements(), workspace_alignment);
  }

  if (!gpu.parts().make_driver) return finish;
  const blas::GemmFunction multiply =
      gpu::bound_to_device<blas::GemmCall>(gpu.driver(), [&] { return library.make(gemm, algorithm); });
  return {finish.workspace_bytes + library.workspace_bytes, [multiply, finish, gemm](const Call& call) {
            multiply({.x = call.inputs[0],
                      .w = call.inputs[1],
                      .bias = gemm.has_bias ? call.inputs[2] : nullptr,
                      .y = finish.call ? call.workspace : call.outputs.front(),
                      .workspace = static_cast<std::byte*>(call.workspace) + finish.workspace_bytes,
                      .stream = call.stream});
            if (finish.call) finish.call(call);
          }};
}

}  // namespace

constinit const GemmLibrary cublas_gemms{.name = "cublas",
                                         .summary = "cublasGemmEx, with the algorithm that it chooses",
                                         .loaded = blas::cublas_library,
                                         .device = DeviceKind::cuda,
                                         .workspace_bytes = blas::cublas_workspace_bytes,
                                         .make = blas::cublas_gemm};
constinit const GemmLibrary cublaslt_gemms{.name = "cublaslt",
                                           .summary = "cublasLtMatmul, which adds the bias too",
                                           .loaded = blas::cublaslt_library,
                                           .device = DeviceKind::cuda,
                                           .workspace_bytes = blas::cublas_workspace_bytes,
                                           .adds_bias = true,
                                           .algorithms = blas::cublaslt_algorithms,
                                           .make = blas::cublaslt_gemm};
constinit const GemmLibrary rocblas_gemms{.name = "rocblas",
                                          .summary = "rocblas_gemm_ex, with the algorithm that it chooses",
                                          .loaded = blas::rocblas_library,
                                          .device = DeviceKind::rocm,
                                          .make = blas::rocblas_gemm};

Implementation gemm_matmul(const GemmLibrary& library) {
  Space space;
  Knobs defaults;
  if (library.algorithms > 1) {
    space.knobs.push_back(
        {.name = "algorithm", .help = "its place among those that the library offers; 0 is the default"});
    for (int64_t i = 0; i < library.algorithms; ++i) space.knobs.front().values.emplace_back(i);
    defaults.set("algorithm", 0);
  }
  return {.name = library.name,
          .summary = library.summary,
          .devices = {library.device},
          .is_extern = true,
          .library = [library] { return library.loaded().file_name(); },
          .space = [space](const Workload&, const Target&) { return space; },
          .default_knobs = [defaults](const Workload&, const Target&) { return defaults; },
          .prepare =
              [library](const Workload& workload, const Target& target, const Knobs& knobs, Constants&) {
                return prepare_gemm(library, workload, *target.gpu,
                                    knobs.empty() ? 0 : knobs.integer("algorithm"));
              }};
}

Condition suits_gemm(const GemmLibrary& library) {
  return [library](const Workload& workload, const Target& target) -> Obstacle {
    const MatmulShape shape = matmul_shape(workload.anchor());
    if (!is_float(shape.a.dtype) || shape.b.dtype != shape.a.dtype)
      return "needs floats, of one dtype in both inputs";
    if (!blas::gemm_of(shape, DType::f32))
      return "needs sizes from 1 up that fit in 32 bits, and one stride between an input's matrices";
    if (target.gpu->parts().is_emulated) return "needs a real GPU";
    if (!target.gpu->parts().make_driver) return std::nullopt;  // Only the kernel after it is compiled.
    return is_installed(library.loaded());
  };
}

}  // namespace temper::inline schedules

#include "schedules/matmul/gpu_common.h"
#include "schedules/matmul/matmul.h"
#include "schedules/matmul/onednn.h"
#include "schedules/quantized/quantized.h"

namespace temper::inline schedules {
namespace {

Strategy matmul_on_x86() {
  Strategy strategy;
  strategy.add(packed_matmul(x86_provider("packed")), {.plevel = 15});
  add_with_bf16(strategy, packed_matmul, suits_bf16_matmul, 17);
  strategy.when(has_few_rows)
      .add(streaming_matmul(x86_provider("streaming")), {.plevel = 20, .pays = streaming_pays});
  strategy.when(suits_vnni_matmul)
      .add(byte_dense(with_extension(x86_provider("vnni"), cpu::Extension::vnni)), {.plevel = 22});
  strategy.when(suits_onednn_primitive).add(onednn_primitive(), {.plevel = 8});
  strategy.when(suits_sgemm(blas::dnnl)).add(sgemm_matmul("onednn", blas::dnnl), {.plevel = 7});
  strategy.when(suits_sgemm(blas::cblas)).add(sgemm_matmul("cblas", blas::cblas), {.plevel = 6});
  strategy.when(has_f32_weights).add(eigen_matmul(), {.plevel = 5});
  strategy.add(packed_matmul(generic_provider()), {.plevel = 1});
  return strategy;
}

Strategy binary_dense_on_x86() {
  Strategy strategy;
  strategy.add(packed_matmul(x86_provider("packed")), {.plevel = 15});
  strategy.add(packed_matmul(generic_provider()), {.plevel = 1});
  return strategy;
}

Strategy matmul_on_cuda() {
  Strategy strategy = products_on_cuda(gpu_matmul_of, suits_mma);
  strategy.when(suits_wgmma).add(gpu_wgmma(), {.plevel = 17});
  strategy.when(suits_gemm(cublaslt_gemms)).add(gemm_matmul(cublaslt_gemms), {.plevel = 7});
  strategy.when(suits_gemm(cublas_gemms)).add(gemm_matmul(cublas_gemms), {.plevel = 6});
  return strategy;
}

// temper's own kernels don't use AMD's matrix cores, so the library is the better guess.
Strategy dense_on_rocm() {
  Strategy strategy = products_on_gpu(gpu_matmul_of);
  strategy.when(suits_gemm(rocblas_gemms)).add(gemm_matmul(rocblas_gemms), {.plevel = 15});
  return strategy;
}

}  // namespace

void add_with_bf16(Strategy& strategy, Implementation (*schedule)(const KernelProvider&), Condition suits,
                   int plevel) {
  const auto applies = [suits = std::move(suits)](const Workload& workload, const Target& target) {
    if (Obstacle obstacle = suits(workload, target)) return obstacle;
    return target.options.word("isa") == "avx512" ? has_extension(cpu::Extension::bf16)(workload, target)
                                                  : "needs -isa=avx512";
  };
  const auto pays = [applies](const Workload& workload, const Target& target) {
    // The target that a table's entry is checked with has no options.
    return target.options.has("fast-bf16") && target.options.flag("fast-bf16") && !applies(workload, target);
  };
  strategy.when(applies).add(schedule(with_extension(x86_provider("bf16"), cpu::Extension::bf16)),
                             {.plevel = plevel, .pays = pays});
}

Families matmul_families() {
  const Strategy x86 = matmul_on_x86();
  const Strategy gpu = products_on_gpu(gpu_matmul_of);
  const Strategy cuda = matmul_on_cuda();
  return {{.name = "dense",
           .generic = packed_matmul,
           .strategies = {{"x86", x86}, {"gpu", gpu}, {"cuda", cuda}, {"rocm", dense_on_rocm()}},
           .add_peers = add_matmul_peers},
          {.name = "batch_matmul",
           .generic = packed_matmul,
           .strategies = {{"x86", x86}, {"gpu", gpu}, {"cuda", cuda}},
           .add_peers = add_matmul_peers},
          {.name = "binary_dense",
           .generic = packed_matmul,
           .strategies = {{"x86", binary_dense_on_x86()}, {"gpu", gpu}},
           .add_peers = add_binary_dense_peers}};
}

}  // namespace temper::inline schedules

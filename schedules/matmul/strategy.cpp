#include "schedules/matmul/gpu_common.h"
#include "schedules/matmul/matmul.h"
#include "schedules/matmul/onednn.h"

namespace temper::inline schedules {
namespace {

Strategy matmul_on_x86() {
  Strategy strategy;
  strategy.add(packed_matmul(x86_provider("packed")), {.plevel = 15});
  strategy.when(has_few_rows).add(streaming_matmul(x86_provider("streaming")), {.plevel = 20});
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

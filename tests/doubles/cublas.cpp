// libcublas and libcublasLt, against the real headers. Each refuses whatever could lose precision.
// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
#include <cublasLt.h>
#include <cublas_v2.h>

#include <cmath>
#include <cstring>

#include "fake_gpu.h"

using namespace temper;
using namespace temper::doubles;

struct cublasContext {
  cudaStream_t stream = nullptr;
  cublasMath_t mode = CUBLAS_DEFAULT_MATH;
  void* workspace = nullptr;
};

namespace {

// Any of cuBLASLt's descriptors.
struct Described {
  FakeMatrix matrix{};
  uint64_t rows = 0;
  uint64_t columns = 0;
  std::map<int, int64_t> attributes;

  int64_t get(int attribute, int64_t fallback = 0) const {
    return attributes.contains(attribute) ? attributes.at(attribute) : fallback;
  }
};

Described& described(void* handle) { return *static_cast<Described*>(handle); }

template <class Handle>
cublasStatus_t create(Handle* handle, Described value = {}) {
  *handle = reinterpret_cast<Handle>(new Described(std::move(value)));
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t destroy(void* handle) { return delete &described(handle), CUBLAS_STATUS_SUCCESS; }
cublasStatus_t status_of(bool is_fine) {
  return is_fine ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

cublasStatus_t set(void* handle, int attribute, const void* value, size_t size, bool is_wide) {
  std::memcpy(&described(handle).attributes[attribute], value, size);
  return status_of(size == (is_wide ? 8 : 4));
}

DType dtype_of(cudaDataType type) {
  return std::map<cudaDataType, DType>{
      {CUDA_R_32F, DType::f32}, {CUDA_R_16F, DType::f16}, {CUDA_R_16BF, DType::bf16}}
      .at(type);
}

double real_at(const void* scalar) { return *static_cast<const float*>(scalar); }

bool can_run_with(const void* workspace) {
  return has_cuda_context() && workspace != nullptr && reinterpret_cast<uintptr_t>(workspace) % 256 == 0;
}

// False if it is none that temper should ask for.
bool add_epilogue(FakeGemm& gemm, const Described& how) {
  const int64_t epilogue = how.get(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_DEFAULT);
  if ((epilogue & CUBLASLT_EPILOGUE_BIAS) != 0)
    gemm.bias = std::bit_cast<const void*>(how.get(CUBLASLT_MATMUL_DESC_BIAS_POINTER));
  if (epilogue == CUBLASLT_EPILOGUE_RELU || epilogue == CUBLASLT_EPILOGUE_RELU_BIAS)
    gemm.activation = [](double x) { return std::max(x, 0.0); };
  if (epilogue == CUBLASLT_EPILOGUE_GELU || epilogue == CUBLASLT_EPILOGUE_GELU_BIAS)
    gemm.activation = [](double x) {
      return x / (1 + std::exp(-std::sqrt(8 / M_PI) * (x + 0.044715 * x * x * x)));
    };
  return gemm.activation != nullptr || epilogue == CUBLASLT_EPILOGUE_DEFAULT ||
         epilogue == CUBLASLT_EPILOGUE_BIAS;
}

}  // namespace

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  return *handle = new cublasContext, status_of(has_cuda_context());
}
cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  ensure(has_cuda_context(), "a handle is destroyed in its own context");
  return delete handle, CUBLAS_STATUS_SUCCESS;
}
cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
  return handle->mode = mode, CUBLAS_STATUS_SUCCESS;
}
cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  return *handle = {stream, handle->mode}, CUBLAS_STATUS_SUCCESS;
}
cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void* workspace, size_t) {
  return handle->workspace = workspace, CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t a_op,
                                          cublasOperation_t b_op, int m, int n, int k, const void* alpha,
                                          const void* a, cudaDataType a_type, int lda, long long a_stride,
                                          const void* b, cudaDataType b_type, int ldb, long long b_stride,
                                          const void* beta, void* c, cudaDataType c_type, int ldc,
                                          long long c_stride, int batches, cublasComputeType_t compute,
                                          cublasGemmAlgo_t algorithm) {
  const FakeGemm gemm{m,
                      n,
                      k,
                      batches,
                      {a, dtype_of(a_type), a_op == CUBLAS_OP_T, lda, a_stride},
                      {b, dtype_of(b_type), b_op == CUBLAS_OP_T, ldb, b_stride},
                      {c, dtype_of(c_type), false, ldc, c_stride}};
  return status_of(compute == CUBLAS_COMPUTE_32F && algorithm == CUBLAS_GEMM_DEFAULT &&
                   handle->mode == CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION && real_at(alpha) == 1 &&
                   real_at(beta) == 0 && can_run_with(handle->workspace) && gemm.run(handle->stream));
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t a_op, cublasOperation_t b_op, int m,
                            int n, int k, const void* alpha, const void* a, cudaDataType a_type, int lda,
                            const void* b, cudaDataType b_type, int ldb, const void* beta, void* c,
                            cudaDataType c_type, int ldc, cublasComputeType_t compute,
                            cublasGemmAlgo_t algorithm) {
  return cublasGemmStridedBatchedEx(handle, a_op, b_op, m, n, k, alpha, a, a_type, lda, 0, b, b_type, ldb, 0,
                                    beta, c, c_type, ldc, 0, 1, compute, algorithm);
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) { return create(handle); }
cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) { return destroy(handle); }
cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* handle) { return create(handle); }
cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t handle) { return destroy(handle); }
cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t handle) { return destroy(handle); }
cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t handle) { return destroy(handle); }

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* handle, cublasComputeType_t compute,
                                        cudaDataType scale) {
  return compute == CUBLAS_COMPUTE_32F && scale == CUDA_R_32F ? create(handle) : CUBLAS_STATUS_INVALID_VALUE;
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* handle, cudaDataType type, uint64_t rows,
                                          uint64_t columns, int64_t leading) {
  return create(handle, {{nullptr, dtype_of(type), false, leading}, rows, columns});
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t handle,
                                                cublasLtMatrixLayoutAttribute_t attribute, const void* value,
                                                size_t size) {
  return set(handle, attribute, value, size, attribute == CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET);
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t handle,
                                              cublasLtMatmulDescAttributes_t attribute, const void* value,
                                              size_t size) {
  return set(handle, attribute, value, size, attribute == CUBLASLT_MATMUL_DESC_BIAS_POINTER);
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t handle,
                                                    cublasLtMatmulPreferenceAttributes_t attribute,
                                                    const void* value, size_t size) {
  return set(handle, attribute, value, size, attribute == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES);
}

// It offers three, and the second is the fastest.
cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t, cublasLtMatmulDesc_t, cublasLtMatrixLayout_t,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                              cublasLtMatrixLayout_t, cublasLtMatmulPreference_t preference,
                                              int wanted, cublasLtMatmulHeuristicResult_t results[],
                                              int* count) {
  *count = std::min(wanted, 3);
  for (int i = 0; i < *count; ++i) results[i] = {.algo = {{i == 1 ? 10U : 25U}}};
  const Described& given = described(preference);
  return status_of((given.get(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, -1) &
                    CUBLASLT_REDUCTION_SCHEME_OUTPUT_TYPE) == 0 &&
                   given.get(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES) >= 16 &&
                   given.get(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES) >= 16);
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t, cublasLtMatmulDesc_t product, const void* alpha,
                              const void* a, cublasLtMatrixLayout_t a_layout, const void* b,
                              cublasLtMatrixLayout_t b_layout, const void* beta, const void* c,
                              cublasLtMatrixLayout_t, void* d, cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t* algorithm, void* workspace, size_t,
                              cudaStream_t stream) {
  const Described& how = described(product);
  const auto matrix = [&](const void* data, cublasLtMatrixLayout_t layout, int transpose) {
    const Described& given = described(layout);
    return FakeMatrix{data, given.matrix.dtype, how.get(transpose) == CUBLAS_OP_T, given.matrix.leading,
                      given.get(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET)};
  };
  const FakeMatrix left = matrix(a, a_layout, CUBLASLT_MATMUL_DESC_TRANSA);
  const FakeMatrix right = matrix(b, b_layout, CUBLASLT_MATMUL_DESC_TRANSB);
  const uint64_t k = left.transposed ? described(a_layout).rows : described(a_layout).columns;
  FakeGemm gemm{static_cast<int64_t>(described(d_layout).rows),
                static_cast<int64_t>(described(d_layout).columns),
                static_cast<int64_t>(k),
                described(d_layout).get(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 1),
                left,
                right,
                matrix(d, d_layout, -1),
                nullptr,
                1e-6 * static_cast<double>(algorithm->data[0]),
                real_at(alpha),
                real_at(beta),
                c};
  return status_of(k == (right.transposed ? described(b_layout).columns : described(b_layout).rows) &&
                   add_epilogue(gemm, how) && can_run_with(workspace) && gemm.run(stream));
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

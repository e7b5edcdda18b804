// Matrix products: dense, batch_matmul and binary_dense.
#pragma once

#include "kernels/extern/blas/sgemm.h"
#include "kernels/shapes/matmul.h"
#include "schedules/family.h"

namespace temper::inline schedules {

void add_matmul_ops(OpTable& ops);
Families matmul_families();
void add_matmul_peers(PeerList& list);
void add_binary_dense_peers(PeerList& list);
void add_cublaslt_peer(PeerList& list);

// No schema has it. Another family gives it to a product that it makes, if its calls have B before A.
constexpr const char* b_first_attribute = "b_first";

// Makes an input a view, if the attribute NAME_strides says so, where NAME is the input's.
void settle_strides(Stage& stage, size_t input);

// The shape rule and the cost of a product of inputs 0 and 1. Unless it is batched, they must be matrices.
Shape product_output(const Stage& stage, bool batched);
double matmul_flops(const Stage& stage);

MatmulShape matmul_shape(const Stage& stage);
// Whether all that follows the product is a bias with one value for each column.
bool only_adds_column_bias(const Stage& stage);
// The input of such a bias, if it has 32 bits. Any other bias is among the steps after the product.
std::optional<size_t> plain_bias(const Stage& stage);

// The implementations, each with the condition that it needs.

Implementation packed_matmul(const KernelProvider& provider);
Obstacle suits_bf16_matmul(const Workload& workload, const Target& target);  // With Extension::bf16.
Implementation streaming_matmul(const KernelProvider& provider);
Obstacle has_few_rows(const Workload& workload, const Target& target);
bool streaming_pays(const Workload& workload, const Target& target);

// Adds a schedule that uses Extension::bf16, for the workloads that suit it. It is the default only where the
// target says that this is faster than f32.
void add_with_bf16(Strategy& strategy, Implementation (*schedule)(const KernelProvider&), Condition suits,
                   int plevel);

Implementation eigen_matmul();
Obstacle has_f32_weights(const Workload& workload, const Target& target);
Implementation sgemm_matmul(const std::string& name, blas::Sgemm sgemm);
Condition suits_sgemm(blas::Sgemm sgemm);

Implementation gpu_wgmma();
Obstacle suits_mma(const Workload& workload, const Target& target);
Obstacle suits_wgmma(const Workload& workload, const Target& target);

struct GemmLibrary;  // A GPU vendor's.
extern const GemmLibrary cublas_gemms, cublaslt_gemms, rocblas_gemms;
Implementation gemm_matmul(const GemmLibrary& library);
Condition suits_gemm(const GemmLibrary& library);

inline Obstacle is_installed(const SharedLibrary& library) {
  if (library.is_loaded()) return std::nullopt;
  return "needs a library that is not installed: one of " + library.looked_for();
}

}  // namespace temper::inline schedules

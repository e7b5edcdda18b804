// Softmax along rows, for CUDA. A block takes a row, and temper chooses THREADS and UNROLL.

constexpr int unroll = UNROLL;

// Every thread of the block gets the result.
template <class Combine>
__device__ float across_block(float x, Combine combine) {
  __shared__ float of_warp[THREADS / 32];
  for (int distance = 16; distance > 0; distance /= 2) x = combine(x, __shfl_xor_sync(~0U, x, distance));
  __syncthreads();
  if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = x;
  __syncthreads();
  x = of_warp[0];
  for (int warp = 1; warp < THREADS / 32; ++warp) x = combine(x, of_warp[warp]);
  return x;
}

__global__ void __launch_bounds__(THREADS) softmax(const float* x, float* y, int length) {
  x += static_cast<long long>(blockIdx.x) * length;
  y += static_cast<long long>(blockIdx.x) * length;
  float most = x[0];
#pragma unroll unroll
  for (int i = threadIdx.x; i < length; i += THREADS) most = fmaxf(most, x[i]);
  most = across_block(most, [](float a, float b) { return fmaxf(a, b); });

  float sum = 0;
#pragma unroll unroll
  for (int i = threadIdx.x; i < length; i += THREADS) sum += expf(x[i] - most);
  sum = across_block(sum, [](float a, float b) { return a + b; });

#pragma unroll unroll
  for (int i = threadIdx.x; i < length; i += THREADS) y[i] = expf(x[i] - most) / sum;
}

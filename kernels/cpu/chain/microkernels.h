// The microkernels that every kernel uses through its chains: elementwise functions, and conversions of
// dtypes.
#pragma once

#include "core/tensor/dtype.h"
#include "kernels/cpu/microkernels.h"
#include "kernels/function.h"

namespace temper::cpu {

struct ElementwiseInput {
  const float* data;
  int64_t row_stride;
  bool repeats;  // One value serves the whole row.
};

constexpr int max_ahead_streams = 3;

// Tensors of the output's shape that a microkernel prefetches as it goes, so that waiting overlaps
// arithmetic.
struct Ahead {
  const float* streams[max_ahead_streams];
  int64_t count;
  int64_t distance;  // In elements.
};

// Contiguous rows of the output. It may be the same memory as an input of the same shape.
struct ElementwiseBlock {
  ElementwiseInput inputs[4];  // Those that the function doesn't take repeat the first.
  float* y;
  int64_t rows;
  int64_t columns;
  float alpha;
  float beta;
  Ahead ahead;
};

using ElementwiseMicrokernel = void (*)(const ElementwiseBlock&);

// These cost less than a load and a store, so several in a row are applied to values that stay in registers.
#define TEMPER_LIGHT_FUNCTIONS(F) \
  F(add) F(sub) F(mul) F(div) F(max) F(min) F(relu) F(clip) F(scale) F(add_scaled) F(square) F(leaky_relu)

constexpr int max_light_steps = 4;

// Its first argument is the running value.
struct LightStep {
  Function function;
  ElementwiseInput second;
  float alpha;
  float beta;
};

// Where an output goes. Stores that bypass the cache save reading its old contents, and ordinary ones can be
// prefetched. They wait in different queues, so on some cores half of each is fastest.
enum class Store : uint8_t { cached, bypass, mixed };

struct LightBlock {
  ElementwiseInput start;
  const LightStep* steps;
  int64_t step_count;
  float* y;
  int64_t rows;
  int64_t columns;
  Ahead ahead;
  Store store;  // Cached, unless rows are whole cache lines. If it is mixed, Y is the last stream of `ahead`.
};

struct ChainMicrokernels {
  ElementwiseMicrokernel (*elementwise)(Function);
  void (*light)(const LightBlock&);
  // To and from f32, by the rules of core/tensor/element.h.
  void (*widen)(DType, const void* from, int64_t count, float* to);
  void (*narrow)(DType, const float* from, int64_t count, void* to);
  void (*copy_past_cache)(const float* from, int64_t count, float* to);
  void (*finish_bypass)();  // Makes such copies visible to other threads.
};

// The table of a library that has elementwise functions of its own. It gives null for those that it lacks.
struct LibraryElementwise {
  ElementwiseMicrokernel (*of)(Function);
};

}  // namespace temper::cpu

// Runs a program (kernels/program.h) on a piece of its tensor, a chunk at a time, so that the values between
// steps never leave L1. Axes that every input walks through in one piece are merged first: equal shapes
// become one long row, and a bias becomes rows that reuse one vector.
#pragma once

#include "kernels/cpu/chain/microkernels.h"
#include "kernels/program.h"

namespace temper::cpu {

// The data of a call's inputs.
using Inputs = std::span<const void* const>;

// Rows of a contiguous tensor, in elements.
struct Patch {
  int64_t at;
  int64_t rows;
  int64_t columns;
  int64_t stride;

  static Patch flat(int64_t at, int64_t count) { return {at, 1, count, count}; }
};

template <class Float>
struct Rows {
  Float* data;
  int64_t stride;
};

constexpr int64_t max_chunk = 2048;

bool is_light(Function function);

struct ChainKnobs {
  int64_t chunk = 1024;
  Store store = Store::cached;  // Only a chain that ends in light steps can mix them.
  int64_t prefetch = 0;         // How many elements ahead; 0 for none.
};

class Chain {
 public:
  Chain(const Program& program, const Microkernels& microkernels, ChainKnobs knobs = {});

  // Whether it would only copy f32 values, so that a kernel can use the tensor itself.
  bool is_plain() const { return is_plain_; }

  // Computes elements [at, at + count) into `to`, which is where the first of them goes. `start` has their
  // running values, if the first step needs them. `to` may be an input of the same shape and dtype.
  void run(Inputs inputs, const float* start, int64_t at, int64_t count, void* to) const;

  // As a kernel's input. Unless it is plain, the patch is computed into `scratch`.
  Rows<const float> read(Inputs inputs, Patch patch, float* scratch) const;

  // As a kernel's output: the kernel puts the patch at `place`, and then calls `write`.
  Rows<float> place(void* y, Patch patch, float* scratch) const;
  void write(Inputs inputs, const float* scratch, Patch patch, void* y) const;

 private:
  struct Source {
    int input;
    DType dtype;
    Shape strides;
    int64_t offset = 0;
    bool is_view = false;
  };
  struct Compiled {
    Step step;  // Its arguments are positions in `sources_`, or the running value.
    bool only_copies;
  };
  // The steps that one call of a microkernel does: a single one, or light ones.
  struct Group {
    size_t first;
    size_t end;
    ElementwiseMicrokernel microkernel;  // Null for light steps.
  };
  struct Chunk;

  void group_steps(const LibraryElementwise* library);
  void merge_axes(const Shape& shape);
  ElementwiseInput fetch(int argument, const Chunk& chunk, float* scratch) const;
  void run_light(const Group& group, Chunk& chunk, float* result, const Ahead& ahead, Store store) const;
  void run_single(const Group& group, Chunk& chunk, float* result, const Ahead& ahead) const;
  void run_chunk(Chunk& chunk, std::byte* to) const;
  void run_direct(Inputs inputs, const float* start, int64_t at, int64_t count, float* to) const;

  const ChainMicrokernels* microkernels_;
  ChainKnobs knobs_;
  DType output_;
  Shape shape_;  // Merged, with at least two axes.
  std::vector<Source> sources_;
  std::vector<Compiled> steps_;
  std::vector<Group> groups_;
  size_t prefetching_group_ = 0;
  std::vector<int> prefetched_inputs_;
  bool is_plain_;
  bool is_direct_ = false;  // One call of one microkernel does any part of it, with nothing to work out.
};

}  // namespace temper::cpu

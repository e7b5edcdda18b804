// What an emulated kernel calls in place of the hardware. It includes nothing, since kernels take it too.
// kernels/gpu/device/vendor*.cuh say what each function means.
#ifndef TEMPER_EMULATE_HOOKS_H
#define TEMPER_EMULATE_HOOKS_H

namespace temper::emulate {

struct TileProduct {
  float* sums;
  int columns;
  bool brains;
  bool transpose_a;
  bool transpose_b;
  unsigned long long a;
  unsigned long long b;
};

struct Hooks {
  unsigned thread;
  unsigned block;
  char* shared;

  void (*barrier)(int line);
  void (*access)(const void* address, int bytes, bool writes);
  unsigned (*shuffle_xor)(unsigned bits, int mask);
  void (*wait_for_previous_kernel)();
  float (*half_to_float)(unsigned short bits);
  unsigned short (*float_to_half)(float x);

  void (*copy_async)(void* to, const void* from, int bytes, bool is_real);
  void (*commit_copies)();
  void (*wait_for_copies)(int pending);
  void (*load_matrices)(unsigned* words, const void* row, bool transposed);
  void (*multiply_fragments)(float* sums, const unsigned* a, unsigned b0, unsigned b1, bool brains);
  void (*multiply_byte_fragments)(int* sums, const unsigned* a, unsigned b0, unsigned b1, bool signed_a,
                                  bool signed_b);

  void (*make_gate)(void* gate, unsigned count);
  void (*arrive)(void* gate, unsigned expected_bytes);
  void (*wait_at)(void* gate, unsigned parity);
  void (*copy_tile)(void* to, const void* map, int x, int y, int z, void* gate);
  void (*multiply_tiles)(const TileProduct& product);
  void (*commit_products)();
  void (*wait_for_products)(int pending);

  // For a user's kernel, whose barriers and shuffles foreign.cuh builds on these.
  unsigned grid_sizes[3];
  unsigned block_sizes[3];
  unsigned shared_bytes;
  unsigned warp;
  void (*wait_for_change)(const __UINT64_TYPE__& counter, const char* what);
  void (*fault)(const char* violation);
};

// What a user's kernel calls `temper_variable_N`, for each that is to be filled.
struct Variable {
  const void* address;
  unsigned long bytes;
};

// The function `temper_entry` of a compiled kernel: one thread's whole run.
using Entry = void(const Hooks* hooks, const void* arguments);

}  // namespace temper::emulate

#endif

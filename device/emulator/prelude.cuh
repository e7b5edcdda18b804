// In place of kernels/gpu/device/vendor*.cuh. It comes after hooks.h, and before a kernel's text.
#define TEMPER_EMULATED
#define INLINED
#define DEVICE inline
#define UNROLL
#define ROLLED
#define KERNEL(threads, resident)
#define PARAMETER const

extern "C" {
float fmaf(float, float, float), powf(float, float), rintf(float), sqrtf(float);
float sinf(float), cosf(float), tanf(float), asinf(float), acosf(float), atanf(float);
float sinhf(float), coshf(float), asinhf(float), acoshf(float), atanhf(float);
}

namespace temper {

// Each kernel is a library of its own, and only one runs at a time.
static const emulate::Hooks* hooks;

template <class Parameter>
void start_thread(void (*kernel)(Parameter), const emulate::Hooks* given, const void* bytes) {
  hooks = given;
  kernel(*static_cast<const Parameter*>(bytes));
}

inline unsigned thread_index() { return hooks->thread; }
inline unsigned block_index() { return hooks->block; }
inline char* shared_memory() { return hooks->shared; }
inline void barrier(int line = __builtin_LINE()) { hooks->barrier(line); }
inline void note_read(const void* address, int bytes) { hooks->access(address, bytes, false); }
inline void note_write(void* address, int bytes) { hooks->access(address, bytes, true); }
inline unsigned to_bits(float x) { return __builtin_bit_cast(unsigned, x); }
inline float from_bits(unsigned bits) { return __builtin_bit_cast(float, bits); }
inline unsigned count_bits(unsigned bits) { return __builtin_popcount(bits); }
inline unsigned masked_or(unsigned bits, unsigned mask, unsigned more) { return (bits & mask) | more; }
inline unsigned shuffle_xor(unsigned bits, int mask) { return hooks->shuffle_xor(bits, mask); }
inline float half_to_float(unsigned short bits) { return hooks->half_to_float(bits); }
inline unsigned short float_to_half(float x) { return hooks->float_to_half(x); }
inline float quick_exp2(float x) { return x < -126 ? 0 : __builtin_exp2f(x); }
inline float quick_log2(float x) { return __builtin_log2f(x); }
inline float quick_reciprocal(float x) { return 1 / x; }
template <class T>
void settle(T& /*value*/) {}
inline void let_next_kernel_start() {}
inline void wait_for_previous_kernel() { hooks->wait_for_previous_kernel(); }

template <bool SignedA, bool SignedB>
int dot_of_bytes(int a, int b, int sum) {
  const auto byte = [](int word, int bit, bool is_signed) {
    return is_signed ? static_cast<signed char>(word >> bit) : word >> bit & 0xff;
  };
  for (int bit = 0; bit < 32; bit += 8) sum += byte(a, bit, SignedA) * byte(b, bit, SignedB);
  return sum;
}

inline unsigned shared_address(const void* pointer) {
  return static_cast<const char*>(pointer) - hooks->shared;
}
inline void commit_copies() { hooks->commit_copies(); }

template <int Bytes>
void copy_async(void* to, const void* from, bool is_real) {
  hooks->copy_async(to, from, Bytes, is_real);
}

template <int Pending>
void wait_for_copies() {
  hooks->wait_for_copies(Pending);
}

template <bool Transposed>
void load_matrices(unsigned (&words)[4], const void* row) {
  hooks->load_matrices(words, row, Transposed);
}

template <bool Brains>
void multiply_fragments(float* sums, const unsigned (&a)[4], unsigned b0, unsigned b1) {
  hooks->multiply_fragments(sums, a, b0, b1, Brains);
}

template <bool SignedA, bool SignedB>
void multiply_byte_fragments(int* sums, const unsigned (&a)[4], unsigned b0, unsigned b1) {
  hooks->multiply_byte_fragments(sums, a, b0, b1, SignedA, SignedB);
}

inline void make_gate(void* gate, unsigned count) { hooks->make_gate(gate, count); }
inline void arrive(void* gate) { hooks->arrive(gate, 0); }
inline void arrive_and_expect(void* gate, unsigned bytes) { hooks->arrive(gate, bytes); }
inline void wait_at(void* gate, unsigned parity) { hooks->wait_at(gate, parity); }
inline int uniform(int value) { return value; }
inline void begin_products() {}
inline void commit_products() { hooks->commit_products(); }
inline void pin(float& /*sum*/) {}

// A shuffle stands for them, since it too needs the whole warp.
template <int Count>
void keep_only_registers() {
  hooks->shuffle_xor(Count, 0);
}
template <int Count>
void take_registers() {
  hooks->shuffle_xor(Count, 0);
}

inline void copy_tile(void* to, const void* map, int x, int y, int z, void* gate) {
  hooks->copy_tile(to, map, x, y, z, gate);
}

template <int Pending>
void wait_for_products() {
  hooks->wait_for_products(Pending);
}

template <int N, bool Brains, bool TransposeA, bool TransposeB>
void multiply_tiles(float (&sums)[N / 2], unsigned long long a, unsigned long long b) {
  hooks->multiply_tiles({sums, N, Brains, TransposeA, TransposeB, a, b});
}

}  // namespace temper

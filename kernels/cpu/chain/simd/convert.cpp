#include "kernels/cpu/chain/microkernels.h"
#include "kernels/cpu/simd/narrow_types.h"
#include "kernels/cpu/simd/quantize.h"

namespace temper::cpu::TEMPER_ISA {
namespace {

template <class Stored>
void widen_vectors(const void* from, int64_t count, float* to) {
  for_vectors<2>(count, [&](int64_t at, int /*way*/, auto piece) TEMPER_INLINE {
    piece.store(to + at, load_widened(static_cast<const Stored*>(from) + at, piece));
  });
}

template <class Stored>
void widen_elements(const void* from, int64_t count, float* to) {
  for (int64_t i = 0; i < count; ++i) to[i] = static_cast<float>(static_cast<const Stored*>(from)[i]);
}

void widen_unsigned_bytes(const void* from, int64_t count, float* to) {
  const auto* const bytes = static_cast<const uint8_t*>(from);
  int64_t at = 0;
  for (; at + lanes <= count; at += lanes) store(to + at, to_floats(zero_extend_bytes(bytes + at)));
  for (; at < count; ++at) to[at] = bytes[at];
}

template <class Stored>
void narrow_vectors(const float* from, int64_t count, void* to) {
  int64_t at = 0;
  for (; at + lanes <= count; at += lanes) store_narrowed(static_cast<Stored*>(to) + at, load(from + at));
  if (at == count) return;
  Stored last[lanes];
  store_narrowed(last, load_first(from + at, count - at));
  __builtin_memcpy(static_cast<Stored*>(to) + at, last, (count - at) * sizeof(Stored));
}

// `Most` may round up as a float, and is then the first value that is too large.
template <class Stored, Stored Least, Stored Most>
void narrow_to_integers(const float* from, int64_t count, void* to) {
  int64_t i = 0;
  for (; sizeof(Stored) == 1 && i + lanes <= count; i += lanes) {
    const Vec x = load(from + i);
    const Vec number = x >= -infinity ? x : Vec{};
    const Vec held = min(splat(static_cast<float>(Most)), max(splat(static_cast<float>(Least)), number));
    store_bytes(static_cast<Stored*>(to) + i, __builtin_convertvector(held, Mask));
  }
  for (; i < count; ++i) {
    const float x = from[i];
    Stored value = 0;
    if (x >= static_cast<float>(Most)) {
      value = Most;
    } else if (x > static_cast<float>(Least)) {
      value = static_cast<Stored>(x);
    } else if (x < 0) {
      value = Least;
    }
    static_cast<Stored*>(to)[i] = value;
  }
}

}  // namespace

void widen(DType dtype, const void* from, int64_t count, float* to) {
  switch (dtype) {
    case DType::f32:
      return widen_vectors<float>(from, count, to);
    case DType::f16:
      return widen_vectors<Half>(from, count, to);
    case DType::bf16:
      return widen_vectors<Brain>(from, count, to);
    case DType::i8:
      return widen_vectors<int8_t>(from, count, to);
    case DType::u8:
    case DType::boolean:
      return widen_unsigned_bytes(from, count, to);
    case DType::i32:
      return widen_elements<int32_t>(from, count, to);
    case DType::i64:
      return widen_elements<int64_t>(from, count, to);
    case DType::u32:
      return widen_elements<uint32_t>(from, count, to);
    case DType::f64:
    case DType::i4:
    case DType::u4:
      __builtin_trap();
  }
}

void narrow(DType dtype, const float* from, int64_t count, void* to) {
  switch (dtype) {
    case DType::f32:
      return widen_vectors<float>(from, count, static_cast<float*>(to));
    case DType::f16:
      return narrow_vectors<Half>(from, count, to);
    case DType::bf16:
      return narrow_vectors<Brain>(from, count, to);
    case DType::i8:
      return narrow_to_integers<int8_t, INT8_MIN, INT8_MAX>(from, count, to);
    case DType::u8:
      return narrow_to_integers<uint8_t, 0, UINT8_MAX>(from, count, to);
    case DType::i32:
      return narrow_to_integers<int32_t, INT32_MIN, INT32_MAX>(from, count, to);
    case DType::i64:
      return narrow_to_integers<int64_t, INT64_MIN, INT64_MAX>(from, count, to);
    case DType::u32:
      return narrow_to_integers<uint32_t, 0, UINT32_MAX>(from, count, to);
    case DType::boolean:
      for (int64_t i = 0; i < count; ++i) static_cast<uint8_t*>(to)[i] = from[i] != 0 ? 1 : 0;
      return;
    case DType::f64:
    case DType::i4:
    case DType::u4:
      __builtin_trap();
  }
}

// Only whole cache lines go past the cache: a line written both ways would be read back from memory.
void copy_past_cache(const float* from, int64_t count, float* to) {
  const auto past_line = static_cast<int64_t>(reinterpret_cast<uintptr_t>(to) / sizeof(float) % line_floats);
  const int64_t head = smaller(count, (line_floats - past_line) % line_floats);
  const int64_t end = count - (count - head) % line_floats;
  widen_vectors<float>(from, head, to);
  for (int64_t at = head; at < end; at += lanes) store_past_cache(to + at, load(from + at));
  widen_vectors<float>(from + end, count - end, to + end);
}

void finish_bypass() { finish_stores_past_cache(); }

}  // namespace temper::cpu::TEMPER_ISA

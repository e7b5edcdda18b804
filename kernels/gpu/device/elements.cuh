// Dtypes, packs of them, and the only two functions that touch memory.
namespace temper {

struct Half {
  unsigned short bits;
};
struct Brain {
  unsigned short bits;
};
struct Boolean {
  unsigned char bits;
};
// Two share a byte, so they are read with nibbles.cuh.
template <bool Signed>
struct Nibble;

template <class A, class B>
constexpr bool is_same = false;
template <class A>
constexpr bool is_same<A, A> = true;

template <class T>
constexpr T smaller(T a, T b) {
  return a < b ? a : b;
}
template <class T>
constexpr T larger(T a, T b) {
  return a > b ? a : b;
}
template <class T>
constexpr T ceil_div(T count, T step) {
  return (count + step - 1) / step;
}

// The largest power of two, up to the power of two `most`, that divides `size`.
constexpr int width_dividing(unsigned long long size, int most) {
  while (size % most != 0) most /= 2;
  return most;
}

DEVICE float infinity() { return from_bits(0x7f800000U); }

template <class T, int N>
struct Pack {
  T at[N];

  DEVICE T& operator[](int i) { return at[i]; }
  DEVICE const T& operator[](int i) const { return at[i]; }
};

// Memory is moved as whole words, in accesses of up to 16 bytes.
template <int Bytes>
struct alignas(Bytes < 16 ? Bytes : 16) Words {
  unsigned at[Bytes / 4];
};
template <>
struct Words<2> {
  unsigned short at[1];
};
template <>
struct Words<1> {
  unsigned char at[1];
};

template <class To, class From>
DEVICE To reinterpreted(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
#ifdef __CUDACC_RTC__
  memcpy(&to, &from, sizeof(To));
#else
  __builtin_memcpy(&to, &from, sizeof(To));  // HIP's memcpy is a loop over bytes, which splits vector loads.
#endif
  return to;
}

// The address must be a multiple of the pack's size, or of 16.
template <int N, class T>
DEVICE Pack<T, N> load(const T* from) {
  note_read(from, N * sizeof(T));
  const auto words = *reinterpret_cast<const Words<N * sizeof(T)>*>(from);
  return reinterpreted<Pack<T, N>>(words);
}

template <class T, int N>
DEVICE void store(T* to, const Pack<T, N>& pack) {
  note_write(to, N * sizeof(T));
  *reinterpret_cast<Words<N * sizeof(T)>*>(to) = reinterpreted<Words<N * sizeof(T)>>(pack);
}

// For global memory that nothing on this multiprocessor will read again.
template <int N, class T>
DEVICE Pack<T, N> load_once(const T* from) {
#ifdef TEMPER_HAS_SHORTCUTS
  if constexpr (N * sizeof(T) == 16) {
    Words<16> words;
    load_past_l1(words.at, from);
    return reinterpreted<Pack<T, N>>(words);
  }
#endif
  return load<N>(from);
}

template <class T>
DEVICE T shuffled(T value, int mask) {
  auto words = reinterpreted<Pack<unsigned, sizeof(T) / 4>>(value);
  UNROLL for (unsigned& word : words.at) word = shuffle_xor(word, mask);
  return reinterpreted<T>(words);
}

#ifndef TEMPER_HAS_SHORTCUTS
DEVICE float max_or_nan(float x, float y) { return reals::greatest(x, y); }
DEVICE unsigned two_halves(float low, float high) {
  return float_to_half(low) | static_cast<unsigned>(float_to_half(high)) << 16;
}
DEVICE unsigned two_brains(float low, float high) {
  return to_bits(reals::round_to_bf16(low)) >> 16 | to_bits(reals::round_to_bf16(high));
}
#endif

// Toward zero, and NaN becomes 0. The largest value may round up as a float, and is then too large.
template <class Integer>
DEVICE Integer saturated(float x) {
  constexpr bool is_signed = static_cast<Integer>(-1) < 0;
  constexpr auto most = static_cast<Integer>(~0ULL >> (64 - 8 * sizeof(Integer) + (is_signed ? 1 : 0)));
  constexpr auto least = static_cast<Integer>(~most);
  if constexpr (sizeof(Integer) == 1) {
    return static_cast<int>(reals::min(reals::max(x <= x ? x : 0, least), most));  // It takes no branch.
  } else {
    if (x >= static_cast<float>(most)) return most;
    if (x > static_cast<float>(least)) return static_cast<Integer>(x);
    return x < 0 ? least : 0;
  }
}

// Between integers, the low bits are kept.
template <class To, class From>
DEVICE To converted(From x) {
  if constexpr (is_same<To, From>) {
    return x;
  } else if constexpr (is_same<From, Half>) {
    return converted<To>(half_to_float(x.bits));
  } else if constexpr (is_same<From, Brain>) {
    return converted<To>(from_bits(static_cast<unsigned>(x.bits) << 16));
  } else if constexpr (is_same<From, Boolean>) {
    return converted<To>(x.bits);
  } else if constexpr (is_same<To, Half>) {
    return {float_to_half(static_cast<float>(x))};
  } else if constexpr (is_same<To, Brain>) {
    return {static_cast<unsigned short>(two_brains(static_cast<float>(x), 0))};
  } else if constexpr (is_same<To, Boolean>) {
    return {static_cast<unsigned char>(x != 0)};
  } else if constexpr (is_same<From, float>) {
    return saturated<To>(x);
  } else {
    return static_cast<To>(x);
  }
}

template <class To, class From, int N>
DEVICE Pack<To, N> converted_pack(const Pack<From, N>& from) {
  if constexpr (is_same<From, float> && sizeof(To) == 2 && N % 2 == 0) {
    Pack<unsigned, N / 2> words;
    UNROLL for (int i = 0; i < N; i += 2) {
      words[i / 2] = is_same<To, Half> ? two_halves(from[i], from[i + 1]) : two_brains(from[i], from[i + 1]);
    }
    return reinterpreted<Pack<To, N>>(words);
  } else if constexpr (is_same<From, Brain> && is_same<To, float> && N % 2 == 0) {
    const auto words = reinterpreted<Pack<unsigned, N / 2>>(from);
    Pack<float, N> to;
    UNROLL for (int i = 0; i < N; ++i) to[i] =
        from_bits(i % 2 == 0 ? words[i / 2] << 16 : words[i / 2] & ~0xffffU);
    return to;
  } else {
    Pack<To, N> to;
    UNROLL for (int i = 0; i < N; ++i) to[i] = converted<To>(from[i]);
    return to;
  }
}

}  // namespace temper

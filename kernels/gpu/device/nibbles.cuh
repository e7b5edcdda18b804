// Reading one element of any dtype, of 4 bits too.
namespace temper {

// A value's bits in whole registers. HIP's compiler would keep a struct of narrower members in memory.
template <class T>
DEVICE auto in_registers(const T& value) {
  const auto words = reinterpreted<Words<sizeof(T)>>(value);
  Pack<unsigned, ceil_div<int>(sizeof(T), 4)> registers;
  UNROLL for (int i = 0; i < ceil_div<int>(sizeof(T), 4); ++i) registers[i] = words.at[i];
  return registers;
}

// An element as it was loaded. Nothing waits for the load until its value is asked for.
template <class T>
struct Loaded {
  decltype(in_registers(T{})) registers;

  static DEVICE Loaded from(const void* data, Index at) {
    return {in_registers(load<1>(static_cast<const T*>(data) + at))};
  }
  DEVICE T value() const {
    Words<sizeof(T)> words;
    UNROLL for (int i = 0; i < ceil_div<int>(sizeof(T), 4); ++i) words.at[i] = registers[i];
    return reinterpreted<T>(words);
  }
};

template <bool Signed>
struct Loaded<Nibble<Signed>> {
  unsigned both;
  unsigned shift;

  static DEVICE Loaded from(const void* data, Index at) {
    return {Loaded<unsigned char>::from(data, at / 2).value(), static_cast<unsigned>(at % 2 * 4)};
  }
  DEVICE int value() const {
    const int bits = both >> shift & 15;
    return Signed ? (bits ^ 8) - 8 : bits;
  }
};

}  // namespace temper

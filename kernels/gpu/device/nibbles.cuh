// Reading one element of any dtype, of 4 bits too.
namespace temper {

// An element as it was loaded. Nothing waits for the load until its value is asked for.
template <class T>
struct Loaded {
  T stored;

  static DEVICE Loaded from(const void* data, Index at) {
    return {load<1>(static_cast<const T*>(data) + at)[0]};
  }
  DEVICE T value() const { return stored; }
};

template <bool Signed>
struct Loaded<Nibble<Signed>> {
  unsigned char both;
  bool is_high;

  static DEVICE Loaded from(const void* data, Index at) {
    return {Loaded<unsigned char>::from(data, at / 2).stored, at % 2 != 0};
  }
  DEVICE int value() const {
    const int bits = is_high ? both >> 4 : both & 15;
    return Signed ? (bits ^ 8) - 8 : bits;
  }
};

}  // namespace temper

// A kernel reads each of its sizes as a member of `arguments`. One that is the same in every call is a static
// constant there, which the compiler folds. One that varies is a CallSize. Both serve as an Index.
namespace temper {

// A GPU takes some 20 instructions to divide. So the host adds what turns that into a multiplication, as in
// Granlund and Montgomery, 1994.
struct CallSize {
  Index value;
  Index multiplier;
  Index shift;

  DEVICE operator Index() const { return value; }

  DEVICE Index into(Index number) const {
    if constexpr (sizeof(Index) == 8) return number / value;
    return ((static_cast<unsigned long long>(number) * multiplier >> 32) + number) >> shift;
  }
};

DEVICE Index operator/(Index number, CallSize size) { return size.into(number); }
DEVICE Index operator%(Index number, CallSize size) { return number - size.into(number) * size.value; }

// For leaving out a check that no call needs.
DEVICE bool is_always_multiple(Index size, Index step) { return size % step == 0; }
DEVICE bool is_always_multiple(CallSize /*size*/, Index /*step*/) { return false; }

}  // namespace temper

// What kernels/maths.h asks for, with one float to a thread, and the exact functions on 64-bit integers.
#define TEMPER_MATHS_NAMESPACE temper::reals
#define TEMPER_MATHS DEVICE
#define TEMPER_LIBM(name, x) ::name(x)
#define TEMPER_LIBM2(name, x, y) ::name(x, y)

namespace temper::reals {

using Real = float;
using Bits = unsigned;

DEVICE float splat(float x) { return x; }
DEVICE float fma(float x, float y, float z) { return ::fmaf(x, y, z); }
DEVICE float square_root(float x) { return ::sqrtf(x); }
DEVICE float loose_quotient(float x, float y) { return x * quick_reciprocal(y); }
DEVICE float max(float x, float y) { return x > y ? x : y; }
DEVICE float min(float x, float y) { return x < y ? x : y; }

}  // namespace temper::reals

namespace temper::integers {

DEVICE long long truth(bool holds) { return holds ? 1 : 0; }
DEVICE long long magnitude(long long x) { return x < 0 ? 0ULL - x : x; }
DEVICE long long max(long long x, long long y) { return x > y ? x : y; }
DEVICE long long min(long long x, long long y) { return x < y ? x : y; }
DEVICE long long greatest(long long x, long long y) { return max(x, y); }
DEVICE long long least(long long x, long long y) { return min(x, y); }

// The two divisions that would trap on a CPU have the values that they are given there.
DEVICE long long quotient(long long x, long long y) {
  return y == 0 || y == -1 ? static_cast<unsigned long long>(x) * y : x / y;
}

}  // namespace temper::integers

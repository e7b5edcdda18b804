#include "schedules/network/sized/formula.h"

#include "core/error.h"

namespace temper::inline schedules {
namespace {

int64_t checked_multiply_add(int64_t left, int64_t right, int64_t addend) {
  int64_t result = 0;
  if (__builtin_mul_overflow(left, right, &result) || __builtin_add_overflow(result, addend, &result))
    reject("a size that follows from them overflows 64 bits");
  return result;
}

}  // namespace

int64_t SizeSum::at(Sizes sizes) const {
  int64_t sum = constant;
  for (const Term& term : terms) sum = checked_multiply_add(term.multiple, sizes[term.dimension], sum);
  return sum;
}

int64_t SizeFormula::at(Sizes sizes) const {
  int64_t value = coefficient;
  for (const SizeSum& factor : factors) value = checked_multiply_add(value, factor.at(sizes), 0);
  return value;
}

}  // namespace temper::inline schedules

#include "kernels/cpu/injective/nibble_cast.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/tensor/element.h"

namespace temper::cpu {

void NibbleCast::operator()(const Tensors& tensors) const {
  const bool wraps = is_integer(from_) && is_integer(to_);
  // The half of the last byte that no element has.
  if (bits_of(to_) == 4 && elements_ % 2 != 0) static_cast<uint8_t*>(tensors.y)[elements_ / 2] = 0;
  parallel_for(sharing_, ceil_div(elements_, 2), [&](Range pairs) {
    for (int64_t i = 2 * pairs.begin; i < std::min(elements_, 2 * pairs.end); ++i) {
      // A double would lose the low bits of a large i64.
      const double value = wraps && from_ == DType::i64
                               ? static_cast<double>(static_cast<const int64_t*>(tensors.inputs[0])[i] & 15)
                               : read_element(tensors.inputs[0], from_, i);
      write_element(tensors.y, to_, i, wraps ? wrap_to(to_, value) : value);
    }
  });
}

}  // namespace temper::cpu

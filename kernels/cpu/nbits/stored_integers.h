// Reads integers of 4 or 8 bits, as a model stores them.
#pragma once

#include "core/tensor/dtype.h"

namespace temper::cpu {

// Signed integers are read with the middle of their range added, so that all are unsigned.
class StoredIntegers {
 public:
  StoredIntegers(const void* data, DType dtype)
      : bytes_(static_cast<const uint8_t*>(data)),
        has_nibbles_(dtype == DType::u4 || dtype == DType::i4),
        sign_bit_(dtype == DType::i4 || dtype == DType::i8 ? middle() : 0) {}

  int middle() const { return has_nibbles_ ? 8 : 128; }
  int added() const { return sign_bit_; }

  // Its bits as they are stored.
  int raw(int64_t index) const {
    return has_nibbles_ ? bytes_[index >> 1] >> (index & 1) * 4 & 15 : bytes_[index];
  }
  int operator[](int64_t index) const { return raw(index) ^ sign_bit_; }

  void read(int64_t first, int64_t count, float* to) const {
    const uint8_t* const from = bytes_ + (has_nibbles_ ? first / 2 : first);
    const int64_t pairs = has_nibbles_ && first % 2 == 0 ? count / 2 : 0;
    for (int64_t i = 0; i < pairs; ++i) {
      to[2 * i] = static_cast<float>((from[i] & 15) ^ sign_bit_);
      to[2 * i + 1] = static_cast<float>(from[i] >> 4 ^ sign_bit_);
    }
    for (int64_t i = 2 * pairs; i < count; ++i) to[i] = static_cast<float>((*this)[first + i]);
  }

 private:
  const uint8_t* bytes_;
  bool has_nibbles_;
  int sign_bit_;
};

}  // namespace temper::cpu

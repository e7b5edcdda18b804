// Copies rows out of a strided tensor, in any dtype. Chains read views with it, and transposes and slices are
// made of it.
#pragma once

#include <cstddef>
#include <cstdint>

namespace temper::cpu {

// Contiguous rows of the output, and where they lie in an input.
struct Run {
  int64_t columns;
  int64_t offset;
  int64_t column_stride = 1;
  int64_t rows = 1;
  int64_t row_stride = 0;
  size_t input = 0;
};

// `size` is the bytes in an element.
void copy_run(const Run& run, const void* input, int64_t size, std::byte* to);

}  // namespace temper::cpu

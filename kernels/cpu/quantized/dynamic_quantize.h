// dynamic_quantize_linear: one pass finds the range of a tensor, and a second quantises it.
#pragma once

#include "kernels/cpu/quantized/product.h"

namespace temper::cpu {

// The first pass. A product that quantises its own input makes it too.
class ScaleFinder {
 public:
  ScaleFinder() = default;
  ScaleFinder(Sharing sharing, Workspace& workspace, const Microkernels& microkernels);

  DynamicScale operator()(const Tensors& tensors, int64_t count) const;

 private:
  Sharing sharing_;
  const QuantizedMicrokernels* table_ = nullptr;
  Scratch<ValueRange> ranges_;
};

// Its one extent is the count of elements.
class DynamicQuantize {
 public:
  DynamicQuantize(int64_t count, Sharing sharing, const Microkernels& microkernels);

  int64_t workspace_bytes() const { return workspace_.bytes(); }
  void operator()(const Tensors& tensors) const;

 private:
  int64_t count_;
  Sharing sharing_;
  const QuantizedMicrokernels* table_;
  Workspace workspace_;
  ScaleFinder find_scale_;
};

// Calls body(first, count, slot) on parts of [0, count) that share no cache line of bytes.
template <class Body>
void for_byte_parts(Sharing sharing, int64_t count, const Body& body) {
  parallel_for(sharing, ceil_div(count, cache_line_bytes), [&](Range lines) {
    const int64_t first = lines.begin * cache_line_bytes;
    body(first, std::min(count, lines.end * cache_line_bytes) - first, lines.slot);
  });
}

}  // namespace temper::cpu

// The injective ops, in which each output element is worked out on its own from a few inputs. These are the
// ones that move or resize elements. An elementwise op needs no more than a program (kernels/program.h).
#pragma once

#include <variant>
#include <vector>

#include "kernels/shapes/view.h"

namespace temper::inline kernels {

// An axis of the input along which an index gives the position.
struct IndexedAxis {
  int64_t length;
  int64_t stride;
};

// Every kind of gather. An output element has a tuple of indices, one for each indexed axis, and its own
// position gives the input's other axes.
struct GatherShape {
  Shape output;         // At least one axis.
  Shape strides;        // Into the input, for each axis of the output.
  Shape tuple_strides;  // Into the indices, to the first of the element's tuple.
  std::vector<IndexedAxis> indexed;
  int64_t tuples = 0;
  DType index_dtype = DType::i64;
};

// Each output row is a row of each input in turn.
struct ConcatShape {
  int64_t rows = 0;
  Shape widths;
};

// Each input row is a row of each output in turn.
struct SplitShape {
  int64_t rows = 0;
  Shape widths;

  ViewShape part(size_t output) const {
    ViewShape view{{rows, widths[output]}, {0, 1}};
    for (size_t i = 0; i < widths.size(); ++i) {
      view.strides[0] += widths[i];
      if (i < output) view.offset += widths[i];
    }
    return view;
  }
};

using MovementShape = std::variant<ViewShape, GatherShape, ConcatShape>;

// An output lies between two inputs along an axis, `weight` of the way from the first to the second.
struct ResizeTap {
  int64_t first;
  int64_t second;
  double weight;
};

struct ResizeShape {
  int64_t planes = 0;
  int64_t height = 0;  // The input's.
  int64_t width = 0;
  std::vector<ResizeTap> rows;  // One for each of the output's.
  std::vector<ResizeTap> columns;
};

}  // namespace temper::inline kernels

// Where a tensor's elements lie in the memory of another, from which transposes, slices and repeats made it.
//
// A view has no shape, so a Reshape between two of those changes nothing in it. Nor does a transpose that
// became a Reshape because one of its sizes is 1.
#pragma once

#include "schedules/ops/schema.h"

namespace temper::graph {

// Evenly spaced elements. With a stride of 0, they are repeats of one.
struct StridedRun {
  int64_t size;
  int64_t stride;

  bool operator==(const StridedRun&) const = default;
};
using StridedRuns = std::vector<StridedRun>;  // Nested, the outermost first.

class StridedView {
 public:
  // It must have elements.
  explicit StridedView(const StridedRuns& runs, int64_t offset = 0);
  static StridedView whole(int64_t elements) { return StridedView({{elements, 1}}); }

  int64_t offset() const { return offset_; }

  // The runs of each axis, once the tensor has that shape. Nothing if an axis would cut a run unevenly.
  std::optional<std::vector<StridedRuns>> runs_by_axis(const Shape& shape) const;

  // Nothing if the elements along some axis are not evenly spaced.
  std::optional<Shape> strides_as(const Shape& shape) const;

  // The result of a transpose, a slice or an expand of it, if that is a view too.
  std::optional<StridedView> moved_by(const Stage& stage) const;

  // Its elements at one position of an axis, once it has that shape.
  std::optional<StridedView> at(const Shape& shape, size_t axis, int64_t position) const;

  bool operator==(const StridedView&) const = default;

 private:
  StridedRuns runs_;  // As few as can be.
  int64_t offset_;
};

// `operand` broadcasts to `from`. Gives the shape in which it broadcasts to `to` instead, where that is
// `from` reshaped. Nothing if an axis of `to` would be only partly repeated.
std::optional<Shape> reshaped_operand(const Shape& operand, const Shape& from, const Shape& to);

// With axes of size 1 in front, where it has fewer.
Shape with_rank(Shape shape, size_t rank);

}  // namespace temper::graph

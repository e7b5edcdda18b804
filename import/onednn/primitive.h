// Translates a call of a oneDNN primitive into a workload. The verbose log and benchdnn's lists describe
// calls in nearly the same words, so both parsers fill in this struct.
#pragma once

#include <map>

#include "core/text.h"
#include "import/common/workload_builder.h"
#include "schedules/ops/geometry.h"

namespace temper::importer {

struct Memory {
  std::string dtype = "f32";
  std::string tag;      // The axes as letters, outermost first: `acdb`, or by name, `nhwc`.
  std::string strides;  // `128x1`, if there are gaps.

  // Nothing for a layout that is oneDNN's own, or its choice.
  std::optional<AxisOrder> order(size_t rank) const;
};

struct Primitive {
  std::string kind;  // By the log's name.
  bool is_backward = false;
  std::vector<Memory> sources;
  Memory weights;
  std::optional<Memory> bias;
  std::optional<int64_t> bias_mask;  // A bit for each axis of the result along which it varies.
  std::optional<Memory> destination;
  std::map<std::string, std::string> settings;  // alg, axis, flags, post-ops, scales and so on.
  std::string problem;

  std::string setting(const std::string& name, const std::string& fallback = "") const;
};

std::string primitive_workload(const Primitive& primitive);

// A problem such as `8x64:64x32`.
std::vector<Shape> problem_shapes(const std::string& problem, size_t at_least);

// Sizes or strides, such as `8x64`.
Shape read_sizes(const std::string& text);

// A problem such as `mb1ic16_ih8oh4kh3`.
class ProblemSizes {
 public:
  explicit ProblemSizes(std::string_view problem);

  bool has(const std::string& name) const { return values_.contains(name); }
  int64_t size(const std::string& name, std::optional<int64_t> fallback = std::nullopt) const;
  double real(const std::string& name, double fallback) const;

  // The letters of the spatial axes whose sizes stand for depth, height and width: "hw", or "hh" for a
  // square.
  std::string spatial_axes() const;

  // The batch, the channels, and the spatial sizes.
  Shape image() const;

  // On each spatial axis. Those of a deconvolution are `transposed`, and may have a negative trailing pad.
  std::vector<PoolAxis> windows(bool transposed) const;

  // Whether the output is too large for a convolution's, unless whole windows lay in its padding.
  bool outgrows_its_windows() const;

 private:
  PoolAxis unpadded_window(char axis) const;
  PoolAxis slid_window(char axis) const;
  PoolAxis spread_window(char axis) const;

  std::map<std::string, std::string> values_;
};

// Each takes the algorithm with or without its prefix, and is false for one that is not of its kind.
bool add_eltwise(WorkloadBuilder& builder, std::string_view algorithm, double alpha, double beta);
bool add_binary(WorkloadBuilder& builder, std::string_view algorithm, const Shape& other);

// `order` is how the result is stored. `quantized` is the dtype of a destination that is.
void add_post_ops(WorkloadBuilder& builder, const std::string& post_ops, const AxisOrder& order,
                  std::optional<DType> quantized = {});

// A mask, or benchdnn's name for one.
int64_t read_mask(const std::string& text);

// The shape that varies along the axes in the mask, and broadcasts to the result.
Shape masked_shape(const Shape& stored, int64_t mask, const AxisOrder& order);

}  // namespace temper::importer

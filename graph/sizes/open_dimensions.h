// The dimensions of a model's inputs, which take their sizes from each call.
//
// Each name is one dimension, and so is each expression, such as `past + 1`: exporters write those for the
// sizes that they happened to trace. `dims` may limit some of them.
#pragma once

#include "graph/onnx/dimensions.h"
#include "schedules/network/sized/sized_executable.h"
#include "schedules/ops/expansion.h"

namespace temper::graph {

class OpenDimensions {
 public:
  // `dims` are as bind_dimensions takes them, but any may be missing.
  OpenDimensions(const Graph& graph, const Names& dims);

  const std::vector<OpenPort>& inputs() const { return inputs_; }

  // As NetworkSource's.
  Integers sizes_of(FunctionRef<std::span<const int64_t>(size_t input)> shapes) const;
  std::string sizes_text(Sizes sizes) const;

  Dimensions named(Sizes sizes) const;

  // Whether it is the first axis of an input.
  bool is_batch(size_t dimension) const;

  // Of what `dims` allows, the least or the largest. Others are 1 for a batch, 0 for a past, or else `guess`.
  Integers typical_sizes(bool largest, int64_t guess, std::span<const CachePorts> caches) const;

  // A guess at a decoder's sizes for one more token, after a prompt of these sizes.
  Integers next_token_sizes(Sizes prompt, std::span<const CachePorts> caches) const;

  // How many combinations `dims` has, if it leaves nothing open.
  std::optional<double> declared_count() const { return declared_count_; }

 private:
  struct Dimension {
    std::string name;
    size_t input;  // Where it first appears.
    size_t axis;
  };
  struct Axis {
    std::optional<size_t> dimension;
    int64_t size = 0;  // Without one.
  };
  struct Limit {
    std::string text;
    std::vector<Expansion::Run> runs;  // Empty for a sum.
  };

  void read_limits(const Graph& graph, const Names& dims);
  void check_limits(Sizes sizes) const;
  Shape shape_at(size_t input, Sizes sizes) const;

  std::vector<OpenPort> inputs_;
  std::vector<std::vector<Axis>> axes_;  // By input.
  std::vector<Dimension> dimensions_;
  std::map<std::string, Limit> limits_;
  std::optional<double> declared_count_;
};

}  // namespace temper::graph

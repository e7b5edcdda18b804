#include "schedules/conv/onednn.h"

#include <algorithm>

#include "core/tensor/layout.h"
#include "schedules/conv/conv.h"
#include "schedules/ops/fusion.h"
#include "schedules/ops/schema_parts.h"

namespace temper::inline schedules {
namespace {

using onednn::Layout;
using onednn::Library;
using onednn::Place;

// With its layout, which a workload's own types leave out.
TensorType conv_result(const Stage& stage, DType dtype) {
  TensorType y = stage.output();
  y.dtype = dtype;
  y.layout = find_layout(stage.attributes.word("out_layout")).value_or(stage.inputs[0].layout);
  return y;
}

// In oneDNN's order: batch, channels, and then space.
Shape onednn_image_sizes(const TensorType& type) {
  const Image image = image_of(type);
  Shape sizes{image.batch, image.channels()};
  sizes.insert(sizes.end(), image.pixels.begin(), image.pixels.end());
  return sizes;
}

Layout stored_image_layout(const Library& dnnl, const TensorType& type) {
  const Shape sizes = onednn_image_sizes(type);
  if (type.layout == TensorLayout::channel_blocks)
    return dnnl.blocked(sizes, image_of(type).block, type.dtype);
  return type.layout == TensorLayout::plain ? dnnl.plain(sizes, type.dtype)
                                            : dnnl.channels_last(sizes, type.dtype);
}

// The sizes of an operand that is broadcast to `y`.
Shape onednn_operand_sizes(const Shape& shape, TensorType y) {
  y.shape = shape;
  return onednn_image_sizes(y);
}

// A convolution in oneDNN's terms, with its tensors as the workload stores them.
class OnednnConv {
 public:
  OnednnConv(const Workload& workload, const Library& dnnl)
      : dnnl_(dnnl),
        workload_(workload),
        stage_(workload.anchor()),
        result_(conv_result(stage_, workload.output().dtype)),
        shape_(conv_shape(stage_)),
        after_(fusion_of(workload).after),
        stored_(onednn_conv_operands(dnnl, stage_, result_.dtype)),
        x_(stored_.product.x),
        y_(stored_.product.y),
        window_(onednn_window(stage_)) {}

  // Whether the first of the fused ops adds a whole image.
  bool has_residual() const {
    const OnednnTail tail = tail_on(y_);
    return tail.inputs.contains(0) && tail.ops[0].function == Function::add && is_whole(tail.inputs.at(0));
  }

  // Throws if the library has no implementation.
  onednn::Primitive describe(const Knobs& knobs) const {
    using enum onednn::Convolution;
    const auto kind = shape_.transposed ? transposed : (knobs.has("algorithm") ? winograd : direct);
    onednn::Product product = operands_in(knobs.word("layout"));
    // Whole operands of post-ops must lie as the output does, so that is settled first.
    const onednn::Primitive alone = onednn::convolution(kind, product, window_);
    product.x = alone.layout_of(onednn::source);
    product.y = alone.layout_of(onednn::destination);
    product.after = tail_on(product.y).ops;
    if (knobs.has("residual")) product.after.front() = {.function = Function::add_scaled, .alpha = 1};
    return product.after.empty() ? alone : onednn::convolution(kind, product, window_);
  }

  Plan prepare(const Knobs& knobs, Reorders reorders, onednn::Sequence sequence, Constants& constants) const {
    const onednn::Primitive primitive = describe(knobs);
    const std::string purpose =
        fmt::format("{} in {} with {}", workload_.text(), name_of(result_.dtype), knobs.text());
    const auto reordered = [&](int input, const Layout& from, const Layout& to, const Place& place) {
      sequence.add(onednn::reorder(from, to),
                   {{onednn::source, Place::input(input)}, {onednn::destination, place}});
      return place;
    };
    // Blocks that the channels don't fill make an image larger than the call's own.
    const auto image_in = [&](int input, const Layout& from, const Layout& to) {
      if (reorders == Reorders::included && from != to)
        return reordered(input, from, to, sequence.reserve(to.bytes()));
      return from.bytes() == to.bytes() ? Place::input(input)
                                        : reordered_constant(sequence, input, from, to, purpose, constants);
    };

    const Layout w = primitive.layout_of(onednn::weights);
    const Layout y = primitive.layout_of(onednn::destination);
    const bool writes_output = reorders == Reorders::included ? y == y_ : y.bytes() == y_.bytes();
    std::map<int, Place> places;
    places[onednn::destination] = writes_output ? Place{} : sequence.reserve(y.bytes());
    places[onednn::source] = image_in(0, x_, primitive.layout_of(onednn::source));
    places[onednn::weights] = has_constant_weights(stage_)
                                  ? reordered_constant(sequence, 1, stored_.product.w, w, purpose, constants)
                                  : reordered(1, stored_.product.w, w, sequence.reserve(w.bytes()));
    if (shape_.has_bias) places[onednn::bias] = Place::input(2);

    std::map<int, int> operands = tail_on(y).inputs;
    if (knobs.has("residual")) {
      if (reorders == Reorders::included) reordered(operands.at(0), y_, y, places.at(onednn::destination));
      operands.erase(0);
    }
    for (const auto& [index, input] : operands) {
      places[primitive.post_op_argument(index, operands.begin()->first)] =
          is_whole(input) ? image_in(input, y_, y) : Place::input(input);
    }
    sequence.add(primitive, places);
    if (reorders == Reorders::included && !writes_output)
      add_direct(sequence, onednn::reorder(y, y_), {{onednn::source, places.at(onednn::destination)}});

    Plan plan = onednn_plan(std::move(sequence));
    if (has_constant_weights(stage_)) plan.pack = {places.at(onednn::weights).kept, {{1}}};
    return plan;
  }

 private:
  bool is_whole(int input) const { return after_.inputs[input].elements() == product(after_.shape); }

  OnednnTail tail_on(const Layout& y) const {
    const auto arrange = [&](const TensorType& type) {
      return type.shape == after_.shape ? y
                                        : dnnl_.plain(onednn_operand_sizes(type.shape, result_), type.dtype);
    };
    return OnednnTail::of(after_, 0, arrange).value();
  }

  // With blocks, oneDNN chooses for x, since it reads a first layer's few channels from NCHW.
  onednn::Product operands_in(const std::string& layout) const {
    const auto image = [&](const TensorType& type) {
      const Shape sizes = onednn_image_sizes(type);
      if (layout == "NHWC") return dnnl_.channels_last(sizes, type.dtype);
      if (layout == "NCHW") return dnnl_.plain(sizes, type.dtype);
      if (layout == "any" || &type == &stage_.inputs.front()) return dnnl_.any(sizes, type.dtype);
      return dnnl_.blocked(sizes, std::stoi(layout), type.dtype);
    };
    return {.x = image(stage_.inputs[0]),
            .w = dnnl_.any(stored_.weight_sizes, stage_.inputs[1].dtype),
            .bias = shape_.has_bias ? dnnl_.plain({shape_.y.count}, stage_.inputs[2].dtype) : Layout{},
            .y = image(result_)};
  }

  const Library& dnnl_;
  const Workload& workload_;
  const Stage& stage_;
  TensorType result_;
  ConvShape shape_;
  Program after_;
  OnednnOperands stored_;
  Layout x_;
  Layout y_;
  onednn::Window window_;
};

}  // namespace

OnednnOperands onednn_conv_operands(const Library& dnnl, const Stage& stage, DType result) {
  const ConvShape shape = conv_shape(stage);
  const TensorType& w = stage.inputs[1];
  Shape sizes{shape.group_outputs(), shape.group_inputs()};
  sizes.insert(sizes.end(), w.shape.begin() + 2, w.shape.end());
  if (shape.groups > 1) sizes.insert(sizes.begin(), shape.groups);
  // oneDNN names a group's output channels before its input channels, in the transpose too.
  const size_t outputs = shape.groups > 1 ? 1 : 0;
  TensorType stored{sizes};
  if (shape.transposed) std::swap(stored.shape[outputs], stored.shape[outputs + 1]);
  Shape strides = stored.element_strides();
  if (shape.transposed) std::swap(strides[outputs], strides[outputs + 1]);
  return {{.x = stored_image_layout(dnnl, stage.inputs[0]),
           .w = dnnl.strided(sizes, strides, w.dtype),
           .y = stored_image_layout(dnnl, conv_result(stage, result))},
          sizes};
}

onednn::Window onednn_window(const Stage& stage) {
  const ConvShape shape = conv_shape(stage);
  onednn::Window window;
  for (const PoolAxis& axis : std::span(shape.axes).last(stage.inputs[1].shape.size() - 2)) {
    window.strides.push_back(axis.stride);
    window.dilations.push_back(axis.dilation - 1);
    window.before.push_back(axis.pad_before);
    window.after.push_back(axis.pad_after);
  }
  return window;
}

Layout onednn_channels_last(const Library& dnnl, const Stage& stage, ConvImage which, DType dtype) {
  return dnnl.channels_last(
      onednn_image_sizes(which == ConvImage::input ? stage.inputs[0] : conv_result(stage, dtype)), dtype);
}

bool onednn_takes_conv(const Workload& workload) {
  const Stage& stage = workload.anchor();
  const Program after = fusion_of(workload).after;
  const TensorType y = conv_result(stage, workload.output().dtype);
  if (stage.inputs[0].layout == TensorLayout::channel_blocks &&
      std::ranges::count(onednn::channel_blocks, image_of(stage.inputs[0]).block) == 0)
    return false;
  // oneDNN 2.6 misreads an operand that has a value for each pixel.
  bool are_operands_simple = after.shape == y.shape && after.views.empty();
  const auto examine = [&](const TensorType& operand) {
    const Shape& shape = operand.shape;
    if (shape == y.shape && operand.dtype != y.dtype) are_operands_simple = false;
    if (!are_operands_simple || shape == y.shape || product(shape) == 1) return Layout{};
    const int64_t channels = image_of(y).channels();
    are_operands_simple = product(shape) == channels && onednn_operand_sizes(shape, y)[1] == channels;
    return Layout{};
  };
  return OnednnTail::of(after, 0, examine).has_value() && are_operands_simple;
}

std::vector<Knobs> onednn_conv_settings(const Workload& workload, const Library& library, int threads) {
  library.use_threads(threads);
  const OnednnConv conv(workload, library);
  std::vector<Knobs> settings;
  std::vector<std::array<Layout, 3>> seen;
  // Gives whether the library has code for it.
  const auto consider = [&](const Knobs& knobs) {
    try {
      const onednn::Primitive primitive = conv.describe(knobs);
      if (primitive.is_reference() && !settings.empty()) return false;
      const std::array layouts{primitive.layout_of(onednn::source), primitive.layout_of(onednn::weights),
                               primitive.layout_of(onednn::destination)};
      if (std::ranges::count(seen, layouts) == 0) {
        seen.push_back(layouts);
        settings.push_back(knobs);
      }
      return true;
    } catch (const RunError&) {
      return false;
    }
  };
  const auto consider_all = [&](Knobs knobs) {
    seen.clear();
    const auto in = [&](const std::string& layout) {
      knobs.set("layout", layout);
      return consider(knobs);
    };
    in("any");
    in("NHWC");
    for (const int64_t block : onednn::channel_blocks) {
      if (in(fmt::format("{}c", block))) break;
    }
    if (workload.anchor().inputs[0].layout == TensorLayout::plain) in("NCHW");
    knobs.set("algorithm", "winograd");
    in("any");
  };
  consider_all({});
  if (conv.has_residual()) consider_all({{"residual", "sum"}});
  return settings;
}

Plan prepare_onednn_conv(const Workload& workload, const Knobs& knobs, Reorders reorders,
                         onednn::Sequence sequence, Constants& constants) {
  const OnednnConv conv(workload, sequence.library());
  return conv.prepare(knobs, reorders, std::move(sequence), constants);
}

}  // namespace temper::inline schedules

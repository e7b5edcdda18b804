#include "graph/rewrite/channels_last.h"

#include <algorithm>
#include <set>

#include "core/arithmetic.h"
#include "core/error.h"
#include "core/tensor/layout.h"
#include "graph/lower/lower_node.h"
#include "graph/rewrite/graph_editor.h"
#include "schedules/ops/schema_parts.h"

namespace temper::graph {
namespace {

// A channels-last kernel has its vectors along the channels, so it pays for each pixel what a plain one pays
// for each row. These are upper bounds from `temper bench` on x86, for 56x56 images of 2 to 40 channels.
constexpr double pixel_cost_of_window = 2;
constexpr double pixel_cost_of_operand = 4;
constexpr double cost_of_vector_tap = 0.25;
constexpr int64_t vector_channels = 16;
// For each element. A convolution transposes the parts of an NCHW image while they are in cache.
constexpr double cost_of_plain_convolution = 0.5;
// A transpose that moves whole rows, and not single elements.
constexpr double cost_of_moved_rows = 0.5;
// Only enough to keep an elementwise op on the side of a reorder where it is fused.
constexpr double gain_of_elementwise = 1.0 / 64;

bool takes_layout(const Stage& stage) { return stage.attributes.has("layout"); }
bool is_transpose(const Stage& stage) { return stage.op->name == "transpose"; }
// It takes elements in any order, and its further outputs are scalars.
bool quantizes_dynamically(const Stage& stage) { return stage.op->name == "dynamic_quantize_linear"; }
bool broadcasts_inputs(const Stage& stage) {
  return stage.op->steps || stage.op->name == "expand" || quantizes_dynamically(stage);
}

// Whether the op treats all axes alike, but for those that its attribute `axis` or `axes` names.
bool only_names_axes(const Stage& stage) {
  static const std::set<std::string> ops{"arg_max", "arg_min", "concat", "cum_sum", "log_softmax",
                                         "slice",   "softmax", "split",  "top_k"};
  const std::string& name = stage.op->name;
  return ops.contains(name) || name.starts_with("reduce_") ||
         (name == "gather" && stage.inputs[1].shape.size() == 1);
}

AxisOrder order_of(const std::optional<ChannelAxes>& axes, size_t rank) {
  return axes ? axes->moved_last(plain_order(rank)) : plain_order(rank);
}

int64_t place_in(const AxisOrder& order, int64_t axis) {
  return std::ranges::find(order, axis < 0 ? axis + std::ssize(order) : axis) - order.begin();
}

// The attributes that change with the layout. Nothing if the op can't take it.
std::optional<Values> attributes_in(const Stage& stage, const StageLayout& layout, size_t rank) {
  const AxisOrder order = order_of(layout.inputs, rank);
  const Values& given = stage.attributes;
  Values changes;
  if (takes_layout(stage)) {
    const auto name = [](const std::optional<ChannelAxes>& axes) {
      return name_of(axes ? TensorLayout::channels_last : TensorLayout::plain);
    };
    if (layout.inputs.value_or(ChannelAxes()) != ChannelAxes()) return std::nullopt;
    changes.set("layout", name(layout.inputs));
    if (changes_layout(stage)) changes.set("out_layout", name(layout.outputs));
  } else if (is_transpose(stage)) {
    const AxisOrder written = permutation_of(stage);
    AxisOrder perm = order_of(layout.outputs, rank);
    for (int64_t& axis : perm) axis = place_in(order, written[axis]);
    changes.set("perm", perm);
  } else if (only_names_axes(stage)) {
    if (given.has("keepdims")) changes.set("keepdims", int64_t{1});
    if (given.has("axis")) changes.set("axis", place_in(order, given.integer("axis")));
    if (!given.has("axes")) return changes;
    Integers axes = given.integers("axes");
    if (axes.empty() && given.has("starts")) axes = plain_order(given.integers("starts").size());
    for (int64_t& axis : axes) axis = place_in(order, axis);
    changes.set("axes", axes);
  } else if (!broadcasts_inputs(stage)) {
    return std::nullopt;
  } else if (given.has("shape")) {
    changes.set("shape", layout.inputs->moved_last(stage.output().shape));
  }
  return changes;
}

double transpose_cost(const Stage& stage) {
  if (is_copy(stage)) return 0;
  const ViewShape view = stage.op->view(stage, stage.inputs[0].element_strides());
  int64_t row = 1;
  for (size_t axis = view.output.size(); axis-- > 0;) {
    if (view.output[axis] != 1 && view.strides[axis] != row) break;
    row *= view.output[axis];
  }
  return static_cast<double>(stage.output().elements()) * (row >= vector_channels ? cost_of_moved_rows : 1);
}

}  // namespace

ImageSizes ChannelAxes::sizes_of(const Shape& shape) const {
  const std::span sizes(shape);
  return {product(sizes.first(first)), product(sizes.first(end).subspan(first)), product(sizes.subspan(end))};
}

Shape ChannelAxes::moved_last(Shape shape) const {
  std::rotate(shape.begin() + first, shape.begin() + end, shape.end());
  return shape;
}

// Axes of size 1 next to the channels are left out of them, since the op's other tensors may be longer there.
std::optional<ChannelAxes> find_channel_axes(const Shape& shape, const ImageSizes& sizes) {
  for (size_t first = shape.size(); first-- > 0;) {
    for (size_t end = first + 1; end < shape.size(); ++end) {
      if (ChannelAxes{first, end}.sizes_of(shape) == sizes) return ChannelAxes{first, end};
    }
  }
  return std::nullopt;
}

std::optional<Stage> changed_stage(const Stage& stage, std::vector<TensorType> inputs,
                                   const Values& changes) {
  Values attributes = stage.attributes;
  attributes.set_all(changes);
  try {
    return stage_with(stage.op, std::move(inputs), attributes);
  } catch (const InputError&) {
    return std::nullopt;
  }
}

bool changes_layout(const Stage& stage) { return stage.attributes.has("out_layout") || is_transpose(stage); }

std::vector<Shape> image_inputs(const Stage& stage) {
  std::vector<Shape> shapes(stage.op->steps || stage.op->name == "concat" ? stage.inputs.size() : 1);
  for (size_t i = 0; i < shapes.size(); ++i) {
    const Shape& own = stage.inputs[i].shape;
    if (broadcasts_inputs(stage)) shapes[i].resize(stage.output().shape.size() - own.size(), 1);
    shapes[i].insert(shapes[i].end(), own.begin(), own.end());
  }
  return shapes;
}

std::vector<Shape> image_outputs(const Stage& stage) {
  if (stage.attributes.has("keepdims") && stage.attributes.integer("keepdims") == 0) {
    const std::optional<Stage> kept = changed_stage(stage, stage.inputs, {{"keepdims", int64_t{1}}});
    if (kept) return image_outputs(*kept);
  }
  if (quantizes_dynamically(stage)) return {stage.output().shape};
  std::vector<Shape> shapes(stage.outputs.size());
  std::ranges::transform(stage.outputs, shapes.begin(), &TensorType::shape);
  return shapes;
}

std::optional<Stage> in_layout(const Stage& stage, const StageLayout& layout) {
  const std::vector<Shape> shapes = image_inputs(stage);
  const std::optional<Values> changes = attributes_in(stage, layout, shapes.front().size());
  // A pool's indices count the elements as they are stored.
  if (!changes || (takes_layout(stage) && stage.outputs.size() > 1)) return std::nullopt;
  // No kernel reorders halves of bytes.
  if (bits_of(stage.inputs[0].dtype) < 8 || bits_of(stage.output().dtype) < 8) return std::nullopt;
  std::vector<TensorType> inputs = stage.inputs;
  for (size_t i = 0; layout.inputs && i < shapes.size(); ++i) {
    const bool is_scalar =
        broadcasts_inputs(stage) && inputs[i].elements() == 1 && stage.output().elements() > 1;
    if (!is_scalar) inputs[i].shape = layout.inputs->moved_last(shapes[i]);
  }
  std::optional<Stage> changed = changed_stage(stage, std::move(inputs), *changes);
  std::vector<Shape> wanted = image_outputs(stage);
  for (Shape& shape : wanted) shape = layout.outputs ? layout.outputs->moved_last(shape) : shape;
  if (!changed || image_outputs(*changed) != wanted) return std::nullopt;
  return changed;
}

double layout_gain(const Stage& stage, const Stage& changed, const StageLayout& layout) {
  const auto elements = [](const TensorType& type) { return static_cast<double>(type.elements()); };
  if (is_transpose(stage)) return transpose_cost(stage) - transpose_cost(changed);
  if (changes_layout(stage)) {
    return cost_of_plain_convolution * ((layout.inputs ? elements(stage.inputs[0]) : 0) +
                                        (layout.outputs ? elements(stage.output()) : 0));
  }
  const std::vector<Shape> inputs = image_inputs(stage);
  const ImageSizes image =
      layout.inputs->sizes_of(broadcasts_inputs(stage) ? stage.output().shape : inputs[0]);
  const auto pixels = static_cast<double>(image.batch * image.pixels);
  if (takes_layout(stage)) {
    const double taps = stage.op->flops(stage) / static_cast<double>(image.channels);
    return -pixel_cost_of_window * pixels -
           cost_of_vector_tap * taps * static_cast<double>(ceil_div(image.channels, vector_channels));
  }
  if (!stage.op->steps && !quantizes_dynamically(stage))
    return -pixel_cost_of_operand * pixels * static_cast<double>(inputs.size());
  const bool broadcasts = std::ranges::any_of(stage.inputs, [&](const TensorType& input) {
    return input.elements() != 1 && input.elements() != stage.output().elements();
  });
  return gain_of_elementwise * elements(stage.output()) - (broadcasts ? pixel_cost_of_operand * pixels : 0);
}

}  // namespace temper::graph

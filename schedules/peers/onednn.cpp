#include "schedules/matmul/onednn.h"

#include <algorithm>

#include "schedules/ops/fusion.h"
#include "schedules/ops/schema_parts.h"
#include "schedules/peers/peers.h"
#include "schedules/pool/pool.h"
#include "schedules/reduce/reduce.h"
#include "schedules/rowwise/rowwise.h"

namespace temper::inline schedules {
namespace {

using onednn::Layout;
using onednn::Place;
using onednn::Sequence;

constexpr auto as_stored = [](const Shape& sizes) { return Layout::plain(sizes); };

// Adds primitives to the sequence, for one shot.
using Builder = std::function<void(Sequence&, const Knobs&)>;

void add_direct(Sequence& sequence, const onednn::Primitive& primitive, std::map<int, Place> places = {}) {
  places.insert({{onednn::source, Place::input(0)}, {onednn::destination, {}}});
  sequence.add(primitive, std::move(places));
}

// Sizes are in oneDNN's order: batch, channels, and then space.
Layout image_layout(const Shape& sizes, bool channels_last) {
  if (!channels_last) return Layout::plain(sizes);
  Shape strides(sizes.size(), 1);
  int64_t span = sizes[1];
  for (size_t axis = sizes.size(); axis-- > 2; span *= sizes[axis]) strides[axis] = span;
  strides[0] = span;
  return Layout::strided(sizes, strides);
}

// What a convolution would hand over, which is often blocked by channels.
Layout layout_after_convolution(const Shape& sizes) {
  const Layout any = Layout::any(sizes);
  return onednn::pointwise_convolution({.x = any, .w = Layout::any({sizes[1], sizes[1], 1, 1}), .y = any})
      .layout_of(onednn::destination);
}

// An NCHW image may be faster in another layout, even with a reorder each way.
std::vector<Knobs> layout_shots(const Shape& sizes, bool channels_last) {
  if (channels_last || sizes.size() != 4) return {{{"layout", "given"}}};
  return {{{"layout", "given"}}, {{"layout", "blocked"}}, {{"layout", "NHWC"}}};
}

void add_on_image(Sequence& sequence, const Knobs& knobs, const Shape& from, const Shape& to,
                  bool channels_last, FunctionRef<onednn::Primitive(const Layout&, const Layout&)> make) {
  const Layout x = image_layout(from, channels_last);
  const Layout y = image_layout(to, channels_last);
  if (knobs.word("layout") == "given") return add_direct(sequence, make(x, y));
  const Layout inner_x =
      knobs.word("layout") == "NHWC" ? image_layout(from, true) : layout_after_convolution(from);
  const onednn::Primitive primitive = make(inner_x, Layout::any(to));
  const Layout inner_y = primitive.layout_of(onednn::destination);
  const Place x_place = sequence.reserve(inner_x.bytes());
  const Place y_place = sequence.reserve(inner_y.bytes());
  add_direct(sequence, onednn::reorder(x, inner_x), {{onednn::destination, x_place}});
  sequence.add(primitive, {{onednn::source, x_place}, {onednn::destination, y_place}});
  add_direct(sequence, onednn::reorder(inner_y, y), {{onednn::source, y_place}});
}

class OnednnPeers {
 public:
  OnednnPeers(Peers& peers, const Workload& workload, const Target& target)
      : peers_(peers), workload_(workload), stage_(workload.anchor()), target_(target) {}

  void add_products() const {
    if (!OnednnTail::of(fusion_of(workload_).after, 0, as_stored)) return;
    for (const std::string& kind : onednn_product_kinds(workload_)) {
      peers_.push_back({"onednn:" + kind, Role::library, on_one_and_all(target_),
                        [kind, &workload = workload_](const Knobs& knobs, Constants& constants) {
                          return prepare_onednn_product(
                              workload, kind, static_cast<int>(knobs.integer(threads_knob)), constants);
                        }});
    }
  }

  // The first step is the primitive, and the others are its post-ops.
  void add_elementwise() const {
    const Program program = fusion_of(workload_).after;
    Step first = program.steps.front();
    const auto tail = OnednnTail::of(program, 1, as_stored);
    const bool is_binary = onednn::has_binary(first.function);
    const auto is_whole = [&](int input) {
      return program.inputs[input].elements() == product(program.shape);
    };
    if (is_binary && stage_.op->commutative && !is_whole(first.arguments.front()))
      std::ranges::reverse(first.arguments);
    const bool is_known = is_binary || (onednn::has_unary(first.function) &&
                                        first.alpha == (first.function == Function::swish ? 1 : 0));
    if (!tail || !is_known || !is_whole(first.arguments.front())) return;
    add(is_binary ? "binary" : "eltwise", [=](Sequence& sequence, const Knobs&) {
      const auto layout = [&](int input) { return Layout::plain(shape_in(program, input)); };
      const Layout x = layout(first.arguments.front());
      const onednn::Primitive primitive =
          is_binary ? onednn::binary(first.function, x, layout(first.arguments.back()), tail->ops)
                    : onednn::unary(first.function, x, tail->ops);
      std::map<int, Place> places{{onednn::source, Place::input(first.arguments.front())}};
      if (is_binary) places[onednn::second_source] = Place::input(first.arguments.back());
      tail->add_places(primitive, places);
      add_direct(sequence, primitive, places);
    });
  }

  void add_softmax() const {
    add("softmax", [&stage = stage_](Sequence& sequence, const Knobs&) {
      add_direct(sequence,
                 onednn::softmax(Layout::plain(stage.inputs[0].shape), static_cast<int>(axis_of(stage))));
    });
  }

  void add_layer_norm() const {
    const LineShape shape = line_shape(stage_);
    const size_t inputs = stage_.inputs.size();
    const auto is_line = [&](const TensorType& type) {
      return type.elements() == shape.axis.length &&
             std::ssize(type.shape) <= std::ssize(stage_.output().shape) - axis_of(stage_);
    };
    if (!std::all_of(stage_.inputs.begin() + 1, stage_.inputs.end(), is_line)) return;
    add("layer_normalization", [=](Sequence& sequence, const Knobs&) {
      std::map<int, Place> places;
      if (inputs > 1) places[onednn::scale] = Place::input(1);
      if (inputs > 2) places[onednn::shift] = Place::input(2);
      add_direct(sequence,
                 onednn::layer_norm(Layout::plain({shape.axis.outer, shape.axis.length}),
                                    static_cast<float>(shape.epsilon), inputs > 1, inputs > 2),
                 places);
    });
  }

  // oneDNN centres a window of even size otherwise than ONNX does.
  void add_lrn() const {
    const LineShape shape = line_shape(stage_);
    if (shape.window % 2 == 0) return;
    const onednn::Lrn lrn{shape.window, static_cast<float>(shape.alpha), static_cast<float>(shape.beta),
                          static_cast<float>(shape.epsilon)};
    const Shape sizes = stage_.output().shape;
    add(
        "lrn",
        [=](Sequence& sequence, const Knobs& knobs) {
          add_on_image(sequence, knobs, sizes, sizes, false,
                       [&](const Layout& x, const Layout&) { return onednn::lrn(x, lrn); });
        },
        layout_shots(sizes, false));
  }

  void add_pooling(const PoolShape& shape) const {
    const Shape& stored = stage_.inputs[0].shape;
    const bool channels_last = stage_.attributes.word("layout") == "NHWC";
    Shape from{stored[0], channels_last ? stored.back() : stored[1]};
    Shape to = from;
    onednn::Window window;
    for (const PoolAxis& axis : std::span(shape.axes).last(stored.size() - 2)) {
      from.push_back(axis.input);
      to.push_back(axis.output);
      window.strides.push_back(axis.stride);
      window.kernel.push_back(axis.kernel);
      window.dilations.push_back(axis.dilation - 1);
      window.before.push_back(axis.pad_before);
      const int64_t reach = (axis.output - 1) * axis.stride + (axis.kernel - 1) * axis.dilation + 1;
      window.after.push_back(std::max(axis.pad_after, reach - axis.pad_before - axis.input));
      // oneDNN has no ceil_mode, and would count the padding that stands in for it.
      if (shape.count_padding && window.after.back() != axis.pad_after) return;
    }
    using enum onednn::Pooling;
    const auto kind = !shape.average ? max : (shape.count_padding ? average_with_padding : average);
    add(
        "pooling",
        [=](Sequence& sequence, const Knobs& knobs) {
          add_on_image(sequence, knobs, from, to, channels_last,
                       [&](const Layout& x, const Layout& y) { return onednn::pooling(kind, x, y, window); });
        },
        layout_shots(from, channels_last));
  }

  void add_global_pooling() const {
    const ReduceShape reduced = reduce_shape(stage_);
    PoolShape shape{.average = reduced.mean};
    if (reduced.input.size() > shape.axes.size() + 2) return;
    auto* axis = shape.axes.end() - (reduced.input.size() - 2);
    for (size_t i = 0; i < reduced.input.size(); ++i) {
      if (reduced.reduced[i]) *axis++ = {.input = reduced.input[i], .kernel = reduced.input[i]};
    }
    add_pooling(shape);
  }

  void add_reduction() const {
    const ReduceShape shape = reduce_shape(stage_);
    Shape kept = shape.input;
    for (size_t axis = 0; axis < kept.size(); ++axis) kept[axis] = shape.reduced[axis] ? 1 : kept[axis];
    if (kept == shape.input) return;
    using enum onednn::Reduction;
    const auto kind = shape.combine == Combine::sum ? (shape.mean ? mean : sum)
                                                    : (shape.combine == Combine::max ? max : min);
    add("reduction", [=](Sequence& sequence, const Knobs&) {
      add_direct(sequence, onednn::reduction(kind, Layout::plain(shape.input), Layout::plain(kept)));
    });
  }

 private:
  void add(const std::string& name, const Builder& build, const std::vector<Knobs>& shots = {{}}) const {
    peers_.push_back({"onednn:" + name, Role::library, on_one_and_all(target_, shots),
                      [build](const Knobs& knobs, Constants&) {
                        Sequence sequence(static_cast<int>(knobs.integer(threads_knob)));
                        build(sequence, knobs);
                        return onednn_plan(sequence);
                      }});
  }

  Peers& peers_;
  const Workload& workload_;
  const Stage& stage_;
  const Target& target_;
};

}  // namespace

void add_onednn_peers(Peers& peers, const Workload& workload, const Target& target) {
  if (!onednn::library().is_loaded()) return;
  const OnednnPeers onednn(peers, workload, target);
  const OpSchema& op = *workload.anchor().op;
  if (op.steps) return onednn.add_elementwise();
  if (op.name == "dense" || op.name == "batch_matmul") return onednn.add_products();
  if (workload.stages.size() > 1) return;
  if (op.name == "softmax") onednn.add_softmax();
  if (op.name == "layer_normalization") onednn.add_layer_norm();
  if (op.name == "lrn") onednn.add_lrn();
  if (op.name == "max_pool" || op.name == "average_pool") onednn.add_pooling(pool_shape(workload.anchor()));
  if (op.family == "global_pool") onednn.add_global_pooling();
  const Names reductions{"reduce_sum", "reduce_mean", "reduce_max", "reduce_min"};
  if (op.family == "global_pool" || std::ranges::count(reductions, op.name) != 0) onednn.add_reduction();
}

}  // namespace temper::inline schedules

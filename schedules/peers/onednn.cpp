#include "schedules/peers/onednn.h"

namespace temper::inline schedules {
namespace {

using onednn::Layout;
using onednn::Place;
using onednn::Sequence;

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

}  // namespace

bool suits_onednn(const PeerList& list) { return list.suits_cpu_libraries && onednn::library().is_loaded(); }

void add_onednn_peer(PeerList& list, const std::string& name,
                     const std::function<void(Sequence&, const Knobs&)>& build,
                     const std::vector<Knobs>& settings) {
  list.peers.push_back({"onednn:" + name, Role::library, on_one_and_all(list.target, settings),
                        [build](const Knobs& knobs, Constants&) {
                          Sequence sequence(static_cast<int>(knobs.integer(threads_knob)));
                          build(sequence, knobs);
                          return onednn_plan(sequence);
                        }});
}

void add_direct(Sequence& sequence, const onednn::Primitive& primitive, std::map<int, Place> places) {
  places.insert({{onednn::source, Place::input(0)}, {onednn::destination, {}}});
  sequence.add(primitive, std::move(places));
}

std::vector<Knobs> layout_settings(const Shape& sizes, bool channels_last) {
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

}  // namespace temper::inline schedules

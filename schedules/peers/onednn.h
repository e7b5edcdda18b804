// What the families' oneDNN peers are built with. A peer is a sequence of oneDNN's primitives.
#pragma once

#include "schedules/matmul/onednn.h"
#include "schedules/peers/peers.h"

namespace temper::inline schedules {

bool suits_onednn(const PeerList& list);

// `build` adds the primitives for one of the settings.
void add_onednn_peer(PeerList& list, const std::string& name,
                     const std::function<void(onednn::Sequence&, const Knobs&)>& build,
                     const std::vector<Knobs>& settings = {{}});

inline constexpr auto as_stored = [](const Shape& sizes) { return onednn::Layout::plain(sizes); };

// A primitive that reads the first input and writes the output, unless `places` says otherwise.
void add_direct(onednn::Sequence& sequence, const onednn::Primitive& primitive,
                std::map<int, onednn::Place> places = {});

// An NCHW image may be faster in another layout, even with a reorder each way. These are the settings to try.
std::vector<Knobs> layout_settings(const Shape& sizes, bool channels_last);

// The primitive that `make` gives for one of those settings, with any reorders. Sizes are in oneDNN's order:
// batch, channels, and then space.
void add_on_image(onednn::Sequence& sequence, const Knobs& knobs, const Shape& from, const Shape& to,
                  bool channels_last,
                  FunctionRef<onednn::Primitive(const onednn::Layout&, const onednn::Layout&)> make);

}  // namespace temper::inline schedules

// What the families' oneDNN peers and externs are built with. Each is a sequence of oneDNN's primitives.
#pragma once

#include "kernels/extern/onednn/sequence.h"
#include "kernels/program.h"
#include "schedules/peers/peers.h"

namespace temper::inline schedules {

// The extern of any family that calls a primitive on oneDNN's own threads.
constexpr const char* onednn_primitive_name = "onednn.primitive";

// Elementwise steps as post-ops.
struct OnednnTail {
  onednn::PostOps ops;
  std::map<int, int> inputs;  // By post-op, for those that have one.

  // Nothing if oneDNN lacks one of the steps. `arrange` gives the layout of an operand, whose shape has the
  // program's rank.
  static std::optional<OnednnTail> of(const Program& program, size_t first_step,
                                      FunctionRef<onednn::Layout(const TensorType&)> arrange);
  static bool exists(const Program& program, size_t first_step);

  void add_places(const onednn::Primitive& primitive, std::map<int, onednn::Place>& places) const;
};

onednn::PostOp unary_post_op(const Step& step);

// An input's shape, with ones in front up to the program's rank.
Shape shape_in(const Program& program, int input);

// An empty sequence, for as many threads as the knobs say.
onednn::Sequence sequence_for(const onednn::Library& library, const Knobs& knobs);
Plan onednn_plan(onednn::Sequence sequence);

// Packs a constant input for a primitive of that sequence. `purpose` must say all that `to` depends on,
// besides the library and the threads.
onednn::Place reordered_constant(const onednn::Sequence& sequence, size_t input, const onednn::Layout& from,
                                 const onednn::Layout& to, const std::string& purpose, Constants& constants);

// The same for numbers that are worked out from the constants: `fill` writes them as `layout` says.
onednn::Place derived_constant(const onednn::Layout& layout, const std::string& purpose, Constants& constants,
                               FunctionRef<void(std::byte*)> fill);

bool suits_onednn(const PeerList& list);

// Whether it would suit the libraries but for its dtypes: it multiplies bf16 by bf16, and any other tensor is
// bf16 or f32.
bool is_bf16_product(const Workload& workload);

// For an extern: whether the library is installed, and takes the dtypes of this product or convolution.
// `depth` is K, or the input channels of a group.
Obstacle suits_onednn_extern(const Workload& workload, int64_t depth);

// An extern's fused ops may be temper's own, in a second pass: oneDNN's post-ops drop a NaN, and round more
// loosely. `prepare` is given the anchor alone, with an f32 result if anything follows it.
Plan prepare_with_own_tail(const Workload& workload, const Target& target,
                           FunctionRef<Plan(const Workload&)> prepare);

// It is named "onednn:NAME", or if the library is not the first, as in "onednn-2.6.3:NAME". The version is
// among its knobs either way. `prepare` is given an empty sequence.
Peer onednn_peer(const PeerList& list, const onednn::Library& library, const std::string& name,
                 std::vector<Knobs> settings,
                 const std::function<Plan(onednn::Sequence, const Knobs&, Constants&)>& prepare);

// Adds a peer for each of the libraries. `build` adds the primitives for one of the settings.
void add_onednn_peer(PeerList& list, const std::string& name,
                     const std::function<void(onednn::Sequence&, const Knobs&)>& build,
                     const std::vector<Knobs>& settings = {{}});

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

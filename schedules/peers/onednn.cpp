#include "schedules/peers/onednn.h"

#include <algorithm>

#include "schedules/cpu/common.h"
#include "schedules/matmul/matmul.h"

namespace temper::inline schedules {

using onednn::Layout;
using onednn::Library;
using onednn::Place;
using onednn::Sequence;

onednn::PostOp unary_post_op(const Step& step) {
  return {.function = step.function,
          .alpha = static_cast<float>(step.alpha),
          .beta = static_cast<float>(step.beta)};
}

Shape shape_in(const Program& program, int input) {
  Shape shape = program.inputs[input].shape;
  shape.insert(shape.begin(), std::max<size_t>(program.shape.size(), 1) - shape.size(), 1);
  return shape;
}

std::optional<OnednnTail> OnednnTail::of(const Program& program, size_t first_step,
                                         FunctionRef<Layout(const TensorType&)> arrange) {
  OnednnTail tail;
  for (Step step : std::span(program.steps).subspan(first_step)) {
    if (step.function == Function::add_scaled && step.alpha == 1) step.function = Function::add;
    const bool commutes = step.function == Function::add || step.function == Function::mul;
    if (commutes && step.arguments.back() == running_value) std::ranges::reverse(step.arguments);
    if (step.arguments.front() != running_value) return std::nullopt;
    if (onednn::has_binary(step.function) && step.arguments.back() != running_value) {
      const int input = step.arguments.back();
      tail.inputs[static_cast<int>(tail.ops.size())] = input;
      tail.ops.push_back({step.function, arrange({shape_in(program, input), program.inputs[input].dtype})});
    } else if (onednn::has_unary(step.function)) {
      tail.ops.push_back(unary_post_op(step));
    } else {
      return std::nullopt;
    }
  }
  return tail;
}

bool OnednnTail::exists(const Program& program, size_t first_step) {
  return of(program, first_step, [](const TensorType&) { return Layout{}; }).has_value();
}

void OnednnTail::add_places(const onednn::Primitive& primitive, std::map<int, Place>& places) const {
  for (const auto& [index, input] : inputs)
    places[primitive.post_op_argument(index, inputs.begin()->first)] = Place::input(input);
}

Sequence sequence_for(const Library& library, const Knobs& knobs) {
  return {library, static_cast<int>(knobs.integer(threads_knob))};
}

Plan onednn_plan(Sequence sequence) {
  Plan plan = plan_of(std::move(sequence));
  plan.thread_pool = "onednn";
  return plan;
}

Place reordered_constant(const Sequence& sequence, size_t input, const Layout& from, const Layout& to,
                         const std::string& purpose, Constants& constants) {
  const auto pack = [&](std::byte* packed) {
    Sequence once(sequence.library(), sequence.threads());
    add_direct(once, onednn::reorder(from, to),
               {{onednn::source, Place::input(static_cast<int64_t>(input))}});
    const HostMemory workspace(once.workspace_bytes());
    once({constants.inputs(), packed, workspace.data()});
  };
  const std::string name =
      fmt::format("{}, for {} on {}", purpose, sequence.library().file(), sequence.threads());
  return {.kind = Place::Kind::kept, .kept = constants.packed({input}, name, to.bytes(), pack)};
}

Place derived_constant(const Layout& layout, const std::string& purpose, Constants& constants,
                       FunctionRef<void(std::byte*)> fill) {
  return {.kind = Place::Kind::kept,
          .kept = constants.packed({1}, purpose, layout.bytes(), fill),
          .layout = layout};
}

bool suits_onednn(const PeerList& list) { return list.suits_cpu_libraries && !onednn::libraries().empty(); }

bool is_bf16_product(const Workload& workload) {
  const std::vector<TensorType>& operands = workload.anchor().inputs;
  return operands[0].dtype == DType::bf16 && operands[1].dtype == DType::bf16 &&
         suits_libraries(workload, std::array{DType::f32, DType::bf16});
}

Obstacle suits_onednn_extern(const Workload& workload, int64_t depth) {
  const bool is_bf16 = is_bf16_product(workload);
  if (!is_bf16 && !suits_libraries(workload))
    return "needs f32 tensors that are not empty, or bf16 on both sides";
  // oneDNN fills the rest of a row of a tile with its neighbours times 0, which spreads a NaN or an infinity.
  constexpr int64_t tile_depth = 32;
  if (is_bf16 && depth % tile_depth != 0)
    return "needs K, or a group's input channels, in multiples of 32 for bf16";
  if (Obstacle missing = is_installed(onednn::library())) return missing;
  if (is_bf16 && !onednn::library().uses_bf16()) return "needs oneDNN to use AVX-512 BF16 or AMX";
  return std::nullopt;
}

Plan prepare_with_own_tail(const Workload& workload, const Target& target,
                           FunctionRef<Plan(const Workload&)> prepare) {
  if (workload.stages.size() == 1) return prepare(workload);
  Workload alone{{workload.stages.front()}};
  alone.stages.front().output().dtype = DType::f32;
  Plan plan = prepare(alone);
  const int64_t count = workload.output().elements();
  const bool is_in_place = workload.output().dtype == DType::f32;
  const int64_t offset = round_up(plan.workspace_bytes, cache_line_bytes);
  if (!is_in_place) plan.workspace_bytes = offset + count * float_bytes;
  Program after = fusion_of(workload).after;
  const auto done = static_cast<int64_t>(fusion_of(alone).after.steps.size());
  after.steps.erase(after.steps.begin(), after.steps.begin() + done);
  // On the calling thread, since oneDNN's others are still spinning.
  plan.call = [anchor = plan.call, tail = cpu::Chain(after, own_microkernels(target)), count, is_in_place,
               offset](const Call& call) {
    void* const sums = is_in_place ? call.outputs.front() : static_cast<std::byte*>(call.workspace) + offset;
    anchor({call.inputs, {&sums, 1}, call.workspace});
    tail.run(call.inputs, static_cast<const float*>(sums), 0, count, call.outputs.front());
  };
  return plan;
}

Peer onednn_peer(const PeerList& list, const Library& library, const std::string& name,
                 std::vector<Knobs> settings,
                 const std::function<Plan(Sequence, const Knobs&, Constants&)>& prepare) {
  const std::string version = library.version();
  for (const Library* other : onednn::libraries()) {
    if (other != &library && other->version() == version)
      reject("{} and {} are both oneDNN {}, so their rows would have the same names; race one at a time",
             library.file(), other->file(), version);
  }
  for (Knobs& setting : settings) setting.set("version", version);
  return {fmt::format("onednn{}:{}", &library == &onednn::library() ? "" : "-" + version, name),
          Role::library, on_one_and_all(list.target, settings),
          [from = &library, prepare](const Knobs& knobs, Constants& constants) {
            return prepare(sequence_for(*from, knobs), knobs, constants);
          }};
}

void add_onednn_peer(PeerList& list, const std::string& name,
                     const std::function<void(Sequence&, const Knobs&)>& build,
                     const std::vector<Knobs>& settings) {
  const auto prepare = [build](Sequence sequence, const Knobs& knobs, Constants&) {
    build(sequence, knobs);
    return onednn_plan(std::move(sequence));
  };
  for (const Library* library : onednn::libraries())
    list.peers.push_back(onednn_peer(list, *library, name, settings, prepare));
}

void add_direct(Sequence& sequence, const onednn::Primitive& primitive, std::map<int, Place> places) {
  places.insert({{onednn::source, Place::input(0)}, {onednn::destination, {}}});
  sequence.add(primitive, std::move(places));
}

std::vector<Knobs> layout_settings(const Shape& sizes, bool channels_last) {
  if (channels_last || sizes.size() < 3 || sizes.size() > 5) return {{{"layout", "given"}}};
  return {{{"layout", "given"}},
          {{"layout", "blocked"}, {"block", 16}},
          {{"layout", "blocked"}, {"block", 8}},
          {{"layout", "NHWC"}}};
}

void add_on_image(Sequence& sequence, const Knobs& knobs, const Shape& from, const Shape& to,
                  bool channels_last, FunctionRef<onednn::Primitive(const Layout&, const Layout&)> make) {
  const Library& dnnl = sequence.library();
  const Layout x = channels_last ? dnnl.channels_last(from) : dnnl.plain(from);
  const Layout y = channels_last ? dnnl.channels_last(to) : dnnl.plain(to);
  if (knobs.word("layout") == "given") return add_direct(sequence, make(x, y));
  const Layout inner_x =
      knobs.word("layout") == "NHWC" ? dnnl.channels_last(from) : dnnl.blocked(from, knobs.integer("block"));
  const onednn::Primitive primitive = make(inner_x, dnnl.any(to));
  const Layout inner_y = primitive.layout_of(onednn::destination);
  const Place x_place = sequence.reserve(inner_x.bytes());
  const Place y_place = sequence.reserve(inner_y.bytes());
  add_direct(sequence, onednn::reorder(x, inner_x), {{onednn::destination, x_place}});
  sequence.add(primitive, {{onednn::source, x_place}, {onednn::destination, y_place}});
  add_direct(sequence, onednn::reorder(inner_y, y), {{onednn::source, y_place}});
}

}  // namespace temper::inline schedules

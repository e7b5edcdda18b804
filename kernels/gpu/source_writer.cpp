#include "kernels/gpu/source_writer.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>
#include <set>

#include "core/error.h"
#include "core/tensor/element.h"

namespace temper::gpu::inline codegen {
namespace {

constexpr int64_t widest_pack = Size::largest_factor;
constexpr size_t most_tile_maps = 2;
constexpr size_t common_text_bytes = 40'000;  // About what every kernel has beside its own files.

#define TEMPER_EXPRESSION(name, ...) #__VA_ARGS__,
constexpr std::array expressions{TEMPER_FUNCTIONS(TEMPER_EXPRESSION)};
#undef TEMPER_EXPRESSION

// A text is written again for each new size, so this only copies.
void append_section(std::string& text, std::string_view path) {
  constexpr std::string_view guard = "#pragma once";
  const std::string_view file = device_file(path);
  const size_t at = std::min(file.find(guard), file.size());
  text.append("#line 1 \"").append(path).append("\"\n").append(file.substr(0, at));
  text.append(file.substr(std::min(at + guard.size(), file.size()))).append("\n");
}

void append_device_section(std::string& text, std::string_view name) {
  append_section(text, fmt::format("kernels/gpu/{}.cuh", name));
}

void append_generated(std::string& text, std::string_view code) {
  text.append("#line 1 \"generated\"\nnamespace temper {\n").append(code).append("\n}\n");
}

std::string real_text(double value) {
  return fmt::format("from_bits({:#x}U)",
                     std::bit_cast<uint32_t>(static_cast<float>(round_to(DType::f32, value))));
}

std::string integer_text(double value) {
  const auto whole = value >= 0x1p63 ? INT64_MAX : static_cast<int64_t>(round_to(DType::i64, value));
  return fmt::format("static_cast<long long>({:#x}ULL)", static_cast<uint64_t>(whole));
}

// Integers that f32 could not hold are moved, and computed on, in 64 bits.
bool works_on_integers(const Program& program) {
  if (program.steps.empty()) return is_integer(program.output) && size_of(program.output) > 1;
  return program.on_integers;
}

std::string step_text(const Step& step, bool integers) {
  const auto number = integers ? integer_text : real_text;
  std::string names = fmt::format("alpha = {}, beta = {}", number(step.alpha), number(step.beta));
  for (size_t i = 0; i < step.arguments.size(); ++i) {
    const int input = step.arguments[i];
    names += fmt::format(", {} = {}[i]", "xyzw"[i],
                         input == running_value ? "values" : fmt::format("in{}", input));
  }
  return fmt::format(
      "      {{\n        [[maybe_unused]] const Value {};\n        values[i] = {};\n      }}\n", names,
      expressions.at(static_cast<size_t>(step.function)));
}

struct LayoutAxis {
  Size size;
  Size stride;
};

// Joins the axes that are always one axis in memory too, and drops those of size 1.
std::vector<LayoutAxis> merged(const Varying<ViewShape>& view) {
  const std::vector<Size> sizes = view.sizes_from(&ViewShape::output);
  const std::vector<Size> strides = view.sizes_from(&ViewShape::strides);
  const auto continues = [&](const ViewShape& call, size_t outer, size_t axis) {
    return call.output.size() == sizes.size() &&
           call.strides[outer] == call.strides[axis] * call.output[axis];
  };
  std::vector<LayoutAxis> axes;
  for (size_t axis = 0, outer = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis].now() == 1) continue;
    if (axes.empty() || !continues(view, outer, axis) || !continues(view.other_or_now(), outer, axis))
      axes.push_back({1, 0});
    axes.back() = {axes.back().size * sizes[axis], strides[axis]};
    outer = axis;
  }
  return axes;
}

ViewShape view_of_input(const Program& program, int input) {
  const auto view = program.views.find(input);
  if (view != program.views.end()) return {program.shape, view->second.strides, view->second.offset};
  return {program.shape, broadcast_strides(program.inputs[input].shape, program.shape)};
}

// The members of a CallSize. Those for division only serve 32 bits.
template <class Index>
void append_call_size(std::vector<std::byte>& bytes, int64_t value) {
  const uint64_t divisor = std::max<uint32_t>(value, 1);
  const auto shift = static_cast<Index>(std::bit_width(divisor - 1));
  const auto multiplier = static_cast<Index>((((uint64_t{1} << shift) - divisor) << 32) / divisor + 1);
  const std::array members{static_cast<Index>(value), multiplier, shift};
  bytes.resize(bytes.size() + sizeof(members));
  std::memcpy(&bytes[bytes.size() - sizeof(members)], members.data(), sizeof(members));
}

}  // namespace

int64_t width_dividing(Size size, int64_t most) { return std::gcd(size.factor(), most); }

Size elements_of(const Varying<Program>& program) {
  return program.size_from([](const Program& call) { return product(call.shape); });
}

Size elements_of(const Varying<ViewShape>& view) {
  return view.size_from([](const ViewShape& call) { return product(call.output); });
}

std::string_view device_type(DType dtype) {
  // In the order of the enumerators.
  constexpr std::array names{"float", "double",    "Half",     "Brain",   "signed char",  "unsigned char",
                             "int",   "long long", "unsigned", "Boolean", "Nibble<true>", "Nibble<false>"};
  return names.at(static_cast<size_t>(dtype));
}

SourceWriter::SourceWriter(Platform platform, const Varying<Program>& after, int64_t reach)
    : platform_(std::move(platform)), serves_other_sizes_(after.other.has_value()) {
  const size_t pointers = after.inputs.size() + after.further_outputs.size() + 4;
  room_for_sizes_ = max_parameter_bytes - (most_tile_maps + 1) * tile_map_bytes - pointers * sizeof(void*);
  reach = std::max(reach, product(after.shape));
  for (const TensorType& input : after.inputs) reach = std::max(reach, input.stored_elements());
  is_wide_ = reach >= platform_.traits.max_narrow_elements;
  type("Index", is_wide_ ? "unsigned long long" : "unsigned");
  type("Offset", is_wide_ ? "long long" : "int");
  type("Output", device_type(after.output));
  number("inputs", std::ssize(after.inputs));
  number("outputs", 1 + std::ssize(after.further_outputs));
  program("After", after);
}

void SourceWriter::constant(std::string_view type, std::string_view name, const std::string& value) {
  constants_ += fmt::format("constexpr {} {} = {};\n", type, name, value);
}

// A negative stride wraps, and so does the sum that it goes into.
std::string SourceWriter::literal(int64_t value) const {
  return is_wide_ ? fmt::format("{}ULL", static_cast<uint64_t>(value))
                  : fmt::format("{}U", static_cast<uint32_t>(value));
}

void SourceWriter::number(std::string_view name, int64_t value) {
  constant("int", name, std::to_string(value));
}
void SourceWriter::index(std::string_view name, int64_t value) { constant("Index", name, literal(value)); }
void SourceWriter::flag(std::string_view name, bool value) {
  constant("bool", name, value ? "true" : "false");
}

void SourceWriter::real(std::string_view name, double value) {
  constants_ += fmt::format("DEVICE float {}() {{ return {}; }}\n", name, real_text(value));
}

void SourceWriter::type(std::string_view name, std::string_view value) {
  constants_ += fmt::format("using {} = {};\n", name, value);
}

// Past the limit on a kernel's parameters, as in a concat of hundreds of inputs, sizes have to be constants.
bool SourceWriter::add_argument(int64_t value) {
  if (size_arguments_.size() + 3 * sizeof(uint64_t) > room_for_sizes_) return false;
  is_wide_ ? append_call_size<uint64_t>(size_arguments_, value)
           : append_call_size<uint32_t>(size_arguments_, value);
  return true;
}

void SourceWriter::size(std::string_view name, Size value) {
  size_members_ += value.varies() && add_argument(value.now())
                       ? fmt::format("  CallSize {};\n", name)
                       : fmt::format("  static constexpr Index {} = {};\n", name, literal(value.now()));
}

std::string SourceWriter::expression(Size value) {
  if (!value.varies()) return literal(value.now());
  const std::string name = fmt::format("size{}", unnamed_sizes_++);
  size(name, value);
  return "arguments." + name;
}

void SourceWriter::layout(std::string_view name, const Varying<ViewShape>& view) {
  const std::vector<LayoutAxis> axes = product(view.output) == 0 ? std::vector<LayoutAxis>() : merged(view);
  const Size offset = view.size_from(&ViewShape::offset);
  std::string sum = expression(offset);
  Size inner = 1;
  int64_t alignment = width_dividing(offset, widest_pack);
  for (size_t axis = axes.size(); axis-- > 0; inner = inner * axes[axis].size) {
    if (axis + 1 < axes.size()) alignment = width_dividing(axes[axis].stride, alignment);
    if (axes[axis].stride.now() == 0) continue;
    sum += " + at / " + expression(inner);
    if (axis > 0) sum += " % " + expression(axes[axis].size);
    sum += " * " + expression(axes[axis].stride);
  }
  const int64_t run = axes.size() > 1 ? width_dividing(axes.back().size, widest_pack) : widest_pack;
  const Size step = axes.empty() ? 0 : axes.back().stride;
  code(fmt::format(
      "struct {} {{\n  static constexpr int contiguous = {};\n  static constexpr int repeated = {};\n"
      "  static DEVICE Index offset([[maybe_unused]] const Arguments& arguments, [[maybe_unused]] Index at) "
      "{{\n"
      "    return {};\n  }}\n}};",
      name, step.is(1) ? std::gcd(run, alignment) : 1, step.is(0) ? run : 1, sum));
}

void SourceWriter::program(std::string_view name, const Varying<Program>& program) {
  const bool integers = works_on_integers(program);
  std::set<int> read;
  std::string steps;
  // An empty tensor may have no memory at all, and none of its values is used.
  for (size_t i = 0; i < program.steps.size() && product(program.shape) > 0; ++i) {
    read.insert(program.steps[i].arguments.begin(), program.steps[i].arguments.end());
    steps += step_text(program.steps[i], integers);
  }
  read.erase(running_value);
  std::string loads;
  for (const int input : read) {
    layout(fmt::format("{}{}", name, input),
           program.map([&](const Program& call) { return view_of_input(call, input); }));
    loads += fmt::format("    const auto in{0} = fetch<Value, {1}, {2}{0}, N>(arguments, {0}, at);\n", input,
                         device_type(program.inputs[input].dtype), name);
  }
  code(
      fmt::format("namespace {0} {{\nstruct {1} {{\n  using Value = {2};\n  template <int N>\n"
                  "  static DEVICE Pack<Value, N> of([[maybe_unused]] const Arguments& arguments, "
                  "[[maybe_unused]] Index at,\n"
                  "                                  Pack<Value, N> values) {{\n{3}"
                  "    UNROLL for (int i = 0; i < N; ++i) {{\n{4}    }}\n    return values;\n  "
                  "}}\n}};\n}}\nusing {1} = {0}::{1};",
                  integers ? "integers" : "reals", name, integers ? "long long" : "float", loads, steps));
}

void SourceWriter::code(std::string_view text) { append_generated(body_, text); }

void SourceWriter::include(std::string_view file) { append_device_section(body_, file); }

Source SourceWriter::finish(const Grid& grid, std::vector<TileMap> maps) && {
  const Launch launch{.grid = std::min(grid.blocks.now(), platform_.traits.max_grid),
                      .threads = grid.threads,
                      .shared_bytes = grid.shared_bytes,
                      .overlaps = platform_.overlaps};
  size("blocks", grid.blocks);
  index("most_blocks", platform_.traits.max_grid);
  flag("takes_turns", grid.blocks.now() > launch.grid);
  number("threads", launch.threads);
  number("shared_bytes", launch.shared_bytes);
  number("resident", grid.resident);
  number("maps", std::ssize(maps));
  flag("overlaps", launch.overlaps);
  size_arguments_.resize(round_up(std::ssize(size_arguments_), sizeof(void*)));
  std::string text;
  text.reserve(common_text_bytes + body_.size());
  for (const char* file : {"device/vendor", "device/scalar_maths"}) append_device_section(text, file);
  append_section(text, "kernels/maths.h");
  append_device_section(text, "device/elements");
  append_generated(text, constants_);
  append_device_section(text, "device/sizes");
  append_generated(text, "struct Sizes {\n" + size_members_ + "};");
  append_device_section(text, "device/tensors");
  append_device_section(text.append(body_), "device/entry");
  return {.text = std::move(text),
          .launch = launch,
          .maps = std::move(maps),
          .sizes = std::move(size_arguments_),
          .serves_other_sizes = serves_other_sizes_};
}

}  // namespace temper::gpu::inline codegen

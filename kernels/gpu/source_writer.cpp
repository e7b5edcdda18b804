#include "kernels/gpu/source_writer.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <set>

#include "core/error.h"
#include "core/tensor/element.h"

namespace temper::gpu::inline codegen {
namespace {

constexpr int64_t widest_pack = 64;

#define TEMPER_EXPRESSION(name, ...) #__VA_ARGS__,
constexpr std::array expressions{TEMPER_FUNCTIONS(TEMPER_EXPRESSION)};
#undef TEMPER_EXPRESSION

std::string section(std::string_view path) {
  return fmt::format("#line 1 \"{}\"\n{}\n", path, replace_all(device_file(path), "#pragma once", ""));
}

std::string device_section(std::string_view name) { return section(fmt::format("kernels/gpu/{}.cuh", name)); }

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

// Joins the axes that are one axis in memory too, and drops those of size 1.
std::pair<Shape, Shape> merged(const Shape& shape, const Shape& strides) {
  Shape sizes;
  Shape steps;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    if (sizes.empty() || steps.back() != strides[axis] * shape[axis]) {
      sizes.push_back(1);
      steps.emplace_back();
    }
    sizes.back() *= shape[axis];
    steps.back() = strides[axis];
  }
  return {sizes, steps};
}

}  // namespace

int64_t width_dividing(int64_t size, int64_t most) { return std::gcd(size, most); }

std::string_view device_type(DType dtype) {
  // In the order of the enumerators.
  constexpr std::array names{"float", "double",    "Half",     "Brain",   "signed char",  "unsigned char",
                             "int",   "long long", "unsigned", "Boolean", "Nibble<true>", "Nibble<false>"};
  return names.at(static_cast<size_t>(dtype));
}

SourceWriter::SourceWriter(Platform platform, const Program& after, int64_t reach)
    : platform_(std::move(platform)) {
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

void SourceWriter::layout(std::string_view name, const Shape& shape, const View& view) {
  const auto [sizes, strides] = product(shape) == 0 ? std::pair<Shape, Shape>() : merged(shape, view.strides);
  std::string sum = literal(view.offset);
  int64_t inner = 1;
  int64_t alignment = std::gcd(view.offset, widest_pack);
  for (size_t axis = sizes.size(); axis-- > 0; inner *= sizes[axis]) {
    if (axis + 1 < sizes.size()) alignment = std::gcd(alignment, strides[axis]);
    if (strides[axis] == 0) continue;
    sum += fmt::format(" + at / {}{} * {}", literal(inner), axis == 0 ? "" : " % " + literal(sizes[axis]),
                       literal(strides[axis]));
  }
  const int64_t run = sizes.size() > 1 ? width_dividing(sizes.back(), widest_pack) : widest_pack;
  const int64_t step = sizes.empty() ? 0 : strides.back();
  code(fmt::format(
      "struct {} {{\n  static constexpr int contiguous = {};\n  static constexpr int repeated = {};\n"
      "  static DEVICE Index offset([[maybe_unused]] Index at) {{ return {}; }}\n}};",
      name, step == 1 ? std::gcd(run, alignment) : 1, step == 0 ? run : 1, sum));
}

void SourceWriter::program(std::string_view name, const Program& program) {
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
    const TensorType& tensor = program.inputs[input];
    const auto view = program.views.find(input);
    layout(fmt::format("{}{}", name, input), program.shape,
           view != program.views.end() ? view->second : View{broadcast_strides(tensor.shape, program.shape)});
    loads += fmt::format("    const auto in{0} = fetch<Value, {1}, {2}{0}, N>(arguments.input[{0}], at);\n",
                         input, device_type(tensor.dtype), name);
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

void SourceWriter::code(std::string_view text) {
  body_ += fmt::format("#line 1 \"generated\"\nnamespace temper {{\n{}\n}}\n", text);
}

void SourceWriter::include(std::string_view file) { body_ += device_section(file); }

Source SourceWriter::finish(const Grid& grid, std::vector<TileMap> maps) && {
  const Launch launch{.grid = std::min(grid.blocks, platform_.traits.max_grid),
                      .threads = grid.threads,
                      .shared_bytes = grid.shared_bytes,
                      .overlaps = platform_.overlaps};
  index("blocks", grid.blocks);
  index("grid", launch.grid);
  number("threads", launch.threads);
  number("shared_bytes", launch.shared_bytes);
  number("resident", grid.resident);
  number("maps", std::ssize(maps));
  flag("overlaps", launch.overlaps);
  return {.text = device_section("device/vendor") + device_section("device/scalar_maths") +
                  section("kernels/maths.h") + device_section("device/elements") +
                  "#line 1 \"generated\"\nnamespace temper {\n" + constants_ + "}\n" +
                  device_section("device/tensors") + body_ + device_section("device/entry"),
          .launch = launch,
          .maps = std::move(maps)};
}

}  // namespace temper::gpu::inline codegen

// Kernel files with their expressions, and recorded spaces.
#include "fuzz/targets.h"
#include "tuner/problems/kernel/file/kernel_file.h"
#include "tuner/problems/recorded/recorded_space.h"

namespace temper::fuzz {

using namespace tuner;
namespace {

// A kernel file could otherwise name any file of the machine.
bool may_leave_folder(std::string_view json) {
  for (const char* part : {"\"/", "\\/", "\\u", "..", "-I"}) {
    if (json.find(part) != std::string_view::npos) return true;
  }
  return false;
}

}  // namespace

void fuzz_expressions(std::string_view bytes) {
  t1::Bindings bindings{{"a", {int64_t{6}}},
                        {"least", {INT64_MIN}},
                        {"half", {0.5}},
                        {"word", {std::string("rows")}},
                        {"sizes", t1::PythonValue::of({{int64_t{64}}, {int64_t{5000}}})}};
  const Names known = names_of(bindings);
  const t1::Expression expression("it", std::string(bytes), known);
  const t1::PythonValue value = expression(bindings);
  ensure(names_of(bindings) == known, "an expression leaves the bindings as they were");
  const std::string text = value.text();
  if (std::holds_alternative<int64_t>(value.held))
    ensure(to_integer(text) == value.integer(), "text is exact");
  if (std::holds_alternative<double>(value.held)) expression.integer(bindings);
}

void fuzz_kernel_files(std::string_view bytes) {
  if (may_leave_folder(bytes)) return;
  static const std::array sources{scratch_file("softmax.cu", "\n"), scratch_file("stencil.cpp", "\n")};
  const t1::KernelFile file = t1::read_kernel_file(scratch_file("given.json", bytes));
  for (const t1::Parameter& parameter : file.parameters)
    ensure(parameter.default_place.value_or(0) < parameter.values.size(), "a default is among the values");
}

void fuzz_records(std::string_view bytes) {
  const Record record = read_record(scratch_file("given.csv", bytes));
  const RecordedSpace recorded(record);
  const Space& space = recorded.space();
  for (size_t row = 0; row < record.size(); ++row)
    ensure(recorded.row_of(space.point(space.places(row))) == row, "each point has its own row");

  const std::string text = record_text(record, "");
  const Path path = scratch_file("written.csv", text);
  const Record again = read_back(text, [&] { return read_record(path); });
  ensure(again.size() == record.size(), "each row reads back");
  for (size_t row = 0; row < record.size(); ++row)
    ensure_same(record[row].point.text(), again[row].point.text());
}

}  // namespace temper::fuzz

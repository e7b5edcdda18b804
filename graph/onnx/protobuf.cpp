#include "graph/onnx/protobuf.h"

#include <protozero/pbf_reader.hpp>

namespace temper::graph {
namespace {

void expect_kind(const Field& field, bool is_right) {
  if (!is_right) throw BrokenMessage(fmt::format("field {} has the wrong type", field.number), nullptr);
}

template <class Body>
void translating_errors(std::string_view message, const Body& body) {
  try {
    body();
  } catch (const protozero::end_of_buffer_exception&) {
    throw BrokenMessage("a field is longer than what holds it", message.end());
  } catch (const protozero::exception&) {
    throw BrokenMessage("a field is not valid protobuf", nullptr);
  }
}

}  // namespace

int64_t Field::integer() const {
  expect_kind(*this, kind == Kind::varint);
  return varint;
}

std::string_view Field::bytes() const {
  expect_kind(*this, kind == Kind::delimited);
  return contents;
}

std::string_view Field::fixed_bytes() const {
  expect_kind(*this, kind != Kind::varint);
  return contents;
}

void Field::append_to(Integers& integers) const {
  if (kind == Kind::varint) return integers.push_back(varint);
  translating_errors(contents, [&] {
    for (const char* next = bytes().begin(); next != contents.end();)
      integers.push_back(static_cast<int64_t>(protozero::decode_varint(&next, contents.end())));
  });
}

void for_each_field(std::string_view message, FunctionRef<void(const Field&)> visit) {
  translating_errors(message, [&] {
    for (protozero::pbf_reader reader(message.data(), message.size()); reader.next();) {
      Field field{.number = reader.tag()};
      if (reader.wire_type() == protozero::pbf_wire_type::varint) {
        field.varint = reader.get_int64();
      } else if (reader.wire_type() == protozero::pbf_wire_type::length_delimited) {
        const protozero::data_view view = reader.get_view();
        field.kind = Field::Kind::delimited;
        field.contents = {view.data(), view.size()};
      } else {
        const char* start = reader.data().data();
        reader.skip();
        field.kind = Field::Kind::fixed;
        field.contents = {start, reader.data().data()};
      }
      visit(field);
    }
  });
}

}  // namespace temper::graph

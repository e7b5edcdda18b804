#include "fuzz/mutation.h"

#include <array>
#include <protozero/pbf_writer.hpp>

#include "graph/onnx/protobuf.h"

namespace temper::fuzz {
namespace {

using graph::Field;

// Empty for a name or raw data, unless they happen to look like a message.
std::vector<Field> fields_of(std::string_view message) {
  std::vector<Field> fields;
  try {
    graph::for_each_field(message, [&](const Field& field) { fields.push_back(field); });
  } catch (const graph::BrokenMessage&) {
    fields.clear();
  }
  return fields;
}

std::string message_of(const std::vector<Field>& fields) {
  std::string message;
  const auto add_varint = [&](uint64_t number) { protozero::add_varint_to_buffer(&message, number); };
  for (const Field& field : fields) {
    const auto add_tag = [&](protozero::pbf_wire_type type) {
      add_varint(uint64_t{field.number} << 3 | static_cast<uint64_t>(type));
    };
    if (field.kind == Field::Kind::varint) {
      add_tag(protozero::pbf_wire_type::varint);
      add_varint(field.varint);
      continue;
    }
    if (field.kind == Field::Kind::fixed) {
      add_tag(field.contents.size() == 4 ? protozero::pbf_wire_type::fixed32
                                         : protozero::pbf_wire_type::fixed64);
    } else {
      add_tag(protozero::pbf_wire_type::length_delimited);
      add_varint(field.contents.size());
    }
    message += field.contents;
  }
  return message;
}

// Half are small, as axes and dtypes are. The rest are next to a power of two, where arithmetic overflows.
int64_t awkward_integer(std::mt19937_64& random) {
  if (random() % 2 == 0) return static_cast<int64_t>(random() % 24) - 4;
  const uint64_t size = (uint64_t{1} << random() % 64) - random() % 2;
  return static_cast<int64_t>(random() % 4 == 0 ? -size : size);
}

// As the raw data of a tensor of i64.
std::string with_awkward_element(std::string_view bytes, std::mt19937_64& random) {
  const int64_t element = awkward_integer(random);
  return std::string(bytes).replace(random() % (bytes.size() / sizeof element) * sizeof element,
                                    sizeof element, reinterpret_cast<const char*>(&element), sizeof element);
}

// Longer fields hold more, so they are chosen more often.
size_t choose_field(const std::vector<Field>& fields, std::mt19937_64& random) {
  std::vector<double> weights;
  weights.reserve(fields.size());
  for (const Field& field : fields) weights.push_back(2 + std::min<double>(field.contents.size(), 100));
  return std::discrete_distribution<size_t>(weights.begin(), weights.end())(random);
}

}  // namespace

std::string mutate_number(std::string_view text, std::mt19937_64& random) {
  constexpr std::string_view digits = "0123456789";
  constexpr std::array reals{"1e308", "1e39", "1e19", "1e-320", "1e-46", "-0.0", "0.5", "inf", "nan"};
  const size_t inside = text.find_first_of(digits, random() % (text.size() + 1));
  if (inside == std::string_view::npos) return std::string(text);
  const size_t start = text.find_last_not_of(digits, inside) + 1;
  return std::string(text).replace(
      start, text.find_first_not_of(digits, inside) - start,
      random() % 8 == 0 ? reals.at(random() % reals.size()) : std::to_string(awkward_integer(random)));
}

std::string mutate_message(std::string_view message, std::mt19937_64& random,
                           FunctionRef<std::string(std::string_view)> mutate_bytes) {
  std::vector<Field> fields = fields_of(message);
  if (fields.empty()) {
    const bool may_be_integers = !message.empty() && message.size() % sizeof(int64_t) == 0;
    return may_be_integers && random() % 4 != 0 ? with_awkward_element(message, random)
                                                : mutate_bytes(message);
  }
  const size_t place = choose_field(fields, random);
  Field field = fields[place];
  std::string contents;
  switch (random() % 32) {
    case 0:
      return mutate_bytes(message);
    case 1:
      fields.erase(fields.begin() + place);
      break;
    case 2:
      fields.insert(fields.begin() + place, field);
      break;
    case 3:
      std::swap(fields[place], fields[random() % fields.size()]);
      break;
    default:
      field.varint = awkward_integer(random);
      contents = field.kind == Field::Kind::delimited ? mutate_message(field.contents, random, mutate_bytes)
                                                      : mutate_bytes(field.contents);
      if (field.kind == Field::Kind::fixed) contents.resize(field.contents.size());
      field.contents = contents;
      fields[place] = field;
  }
  return message_of(fields);
}

}  // namespace temper::fuzz

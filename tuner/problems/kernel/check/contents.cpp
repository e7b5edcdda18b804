#include "tuner/problems/kernel/check/contents.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <fstream>

#include "core/arithmetic.h"

namespace temper::tuner::t1 {
namespace {

constexpr int64_t max_vector_bytes = int64_t{1} << 40;
constexpr int usual_integer_bound = 100;
constexpr uint64_t most_scale_samples = 10'000;

void check_file_size(const Filling& filling, int64_t bytes) {
  if (filling.kind != Filling::Kind::file) return;
  if (const auto size = static_cast<int64_t>(std::filesystem::file_size(filling.path)); size != bytes)
    reject("it takes {} bytes, but {} has {}", bytes, filling.path.string(), size);
}

Number random_bound(const LaneType& type, const Filling& filling, Bindings& bindings) {
  if (filling.value) return number_of((*filling.value)(bindings));
  return type.is_real() ? 1 : type.name == std::string_view("bool") ? 2 : usual_integer_bound;
}

// Of the magnitudes above 0.
double lower_quartile(const LaneType& type, std::span<const std::byte> data) {
  const auto count = static_cast<uint64_t>(std::ssize(data) / type.bytes);
  std::vector<double> magnitudes;
  for (uint64_t i = 0; i < std::min(count, most_scale_samples); ++i) {
    const uint64_t index = count > most_scale_samples ? scramble(i) % count : i;
    const auto magnitude = static_cast<double>(std::abs(type.read(&data[index * type.bytes])));
    if (std::isnormal(magnitude)) magnitudes.push_back(magnitude);
  }
  std::ranges::sort(magnitudes);
  return magnitudes.empty() ? 0 : magnitudes[(magnitudes.size() - 1) / 4];
}

std::string mismatch_text(const Argument& argument, size_t byte, Number found, Number right, Number allowed) {
  return fmt::format("{}[{}] is {:.9g}, but should be {:.9g} within {:.3g}", printable(argument.name),
                     byte / argument.type.lane->bytes, static_cast<double>(found), static_cast<double>(right),
                     static_cast<double>(allowed));
}

}  // namespace

Bindings shared_bindings(const KernelFile& file) {
  Bindings bindings = file.constants;
  for (const Parameter& parameter : file.parameters)
    bindings.push_back({parameter.name, PythonValue::of(parameter.values)});
  return bindings;
}

int64_t bytes_of(const Argument& argument, Bindings bindings) {
  return rejecting_at("argument " + printable(argument.name), [&] {
    const int64_t each = argument.type.bytes();
    int64_t size = argument.size.integer(bindings);
    if (size == 0 && argument.filling.kind == Filling::Kind::file)
      size = static_cast<int64_t>(std::filesystem::file_size(argument.filling.path)) / each;
    if (size < 1 || size > max_vector_bytes / each)
      reject("its Size is {}, but must be from 1 to {}", size, max_vector_bytes / each);
    check_file_size(argument.filling, size * each);
    if (argument.reference) check_file_size(*argument.reference, size * each);
    return size * each;
  });
}

void fill(std::span<std::byte> data, const LaneType& type, const Filling& filling, Bindings bindings,
          uint64_t seed) {
  const auto write_each = [&](const auto& number_at) {
    for (int64_t i = 0; i < std::ssize(data) / type.bytes; ++i)
      type.write(&data[i * type.bytes], number_at(i));
  };
  if (filling.kind == Filling::Kind::file) {
    if (!std::ifstream(filling.path, std::ios::binary)
             .read(reinterpret_cast<char*>(data.data()), std::ssize(data)))
      reject("can't read {}", filling.path.string());
  } else if (filling.kind == Filling::Kind::generator) {
    bindings.push_back({"i"});
    write_each([&](int64_t i) { return bindings.back().value = {i}, number_of((*filling.value)(bindings)); });
  } else if (filling.kind == Filling::Kind::random) {
    const Number step = random_bound(type, filling, bindings) * 0x1p-53;
    seed = filling.seed.value_or(seed);
    const bool is_signed = filling.is_signed && type.is_real();
    write_each([&](int64_t i) {
      const uint64_t bits = random_bits(seed, i);
      return step * (is_signed ? static_cast<int64_t>(bits) >> 10 : static_cast<int64_t>(bits >> 11));
    });
  } else {
    const Number constant = filling.value ? number_of((*filling.value)(bindings)) : 0;
    write_each([&](int64_t) { return constant; });
  }
}

Expected::Expected(const Argument& argument, std::vector<std::byte> data)
    : argument_(argument), data_(std::move(data)), scale_(lower_quartile(*argument.type.lane, data_)) {}

bool Expected::is_telling(const std::byte* before) const {
  const LaneType& type = *argument_.type.lane;
  bool has_number = false;
  for (size_t at = 0; at < data_.size() && !has_number; at += type.bytes)
    has_number = std::isfinite(type.read(&data_[at])) && type.read(&data_[at]) != type.read(before + at);
  return has_number && find_mistake(before);
}

void Expected::spoil(std::byte* before) const {
  const int64_t bytes = argument_.type.lane->bytes;
  for (size_t at = 0; at < data_.size(); at += bytes) {
    if (std::memcmp(before + at, &data_[at], bytes) != 0) std::memset(before + at, 0xff, bytes);
  }
}

std::optional<std::string> Expected::find_mistake(const std::byte* got) const {
  if (std::memcmp(got, data_.data(), data_.size()) == 0) return std::nullopt;
  const LaneType& type = *argument_.type.lane;
  const auto [method, threshold] = argument_.comparison;
  Number sum = 0;
  for (size_t at = 0; at < data_.size(); at += type.bytes) {
    const Number right = type.read(&data_[at]);
    const Number found = type.read(got + at);
    if (found == right || (std::isnan(found) && std::isnan(right))) continue;
    const Number difference = std::abs(found - right);
    Number allowed = threshold;
    if (method == Comparison::Method::scaled) allowed *= std::abs(right) + scale_;
    if (method == Comparison::Method::relative) allowed *= std::abs(right);
    if (method == Comparison::Method::summed) allowed -= std::exchange(sum, sum + difference);
    if (std::isfinite(difference) && difference <= allowed) continue;
    if (std::isnan(found) && argument_.access == Argument::Access::write) {
      return fmt::format("{}[{}] is NaN; it may never be written, or be read although it is WriteOnly",
                         printable(argument_.name), at / type.bytes);
    }
    return mismatch_text(argument_, at, found, right, allowed);
  }
  return std::nullopt;
}

std::optional<std::string> Expected::find_gross_mistake(
    const std::byte* got, std::span<const std::byte> right,
    std::span<const std::span<const std::byte>> nearby) const {
  constexpr Number nearby_margin = 8;
  if (right.empty() || std::memcmp(got, right.data(), right.size()) == 0) return std::nullopt;
  const LaneType& type = *argument_.type.lane;
  const auto [method, threshold] = argument_.comparison;
  const bool is_absolute = method == Comparison::Method::absolute || method == Comparison::Method::summed;
  const double share = std::max(std::sqrt(type.tolerance), is_absolute ? 0 : threshold);
  const double scale = std::max(scale_, lower_quartile(type, right));
  for (size_t at = 0; at < right.size(); at += type.bytes) {
    const Number wanted = type.read(&right[at]);
    const Number found = type.read(got + at);
    Number allowed = share * (std::abs(wanted) + scale) + (is_absolute ? threshold : 0);
    for (const std::span<const std::byte> moved : nearby)
      allowed += nearby_margin * std::abs(type.read(&moved[at]) - wanted);
    if (std::isfinite(allowed) && !(std::abs(found - wanted) <= allowed))
      return mismatch_text(argument_, at, found, wanted, allowed);
  }
  return std::nullopt;
}

}  // namespace temper::tuner::t1

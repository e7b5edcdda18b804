#include "tuner/problems/kernel/check/variations.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "core/arithmetic.h"
#include "measure/checker/hard_cases.h"
#include "tuner/problems/kernel/check/contents.h"

namespace temper::tuner::t1 {
namespace {

// Half of this is past where exp overflows or underflows a float.
constexpr double large_factor = 256;
constexpr double nudge_share = 0x1p-12;

bool is_variable(const Argument& argument) {
  return argument.kind == Argument::Kind::vector && argument.access != Argument::Access::write &&
         !argument.is_fixed && !argument.fills_symbol;
}

bool is_random(const Argument& argument) {
  return is_variable(argument) && argument.filling.kind == Filling::Kind::random;
}
bool has_both_signs(const Argument& argument) {
  return is_random(argument) && argument.type.lane->is_real() && argument.filling.is_signed;
}

// A FillValue promises a range.
bool is_unbounded(const Argument& argument) {
  return is_random(argument) && argument.type.lane->is_real() && !argument.filling.value;
}

// Integers may be offsets or links. Narrow ones are taken for samples, and so are those with nothing to point
// into.
bool holds_samples(const KernelFile& file, const Argument& argument, std::span<const std::byte> given) {
  const auto has_data = [](const Argument& other) {
    return other.has_memory() && other.access != Argument::Access::write &&
           other.filling.kind != Filling::Kind::constant;
  };
  const LaneType& lane = *argument.type.lane;
  if (argument.type.lanes > 1 || (lane.bytes > 2 && std::ranges::count_if(file.arguments, has_data) > 1))
    return false;
  for (size_t at = lane.bytes; at < given.size(); at += lane.bytes) {
    if (lane.read(&given[at]) < lane.read(&given[at - lane.bytes])) return true;
  }
  return false;
}

std::vector<std::byte> make_other(const KernelFile& file, const Argument& argument,
                                  std::span<const std::byte> given, uint64_t seed) {
  const LaneType& lane = *argument.type.lane;
  std::vector<std::byte> other(given.begin(), given.end());
  if (is_random(argument)) {
    Filling filling = argument.filling;
    if (filling.seed) filling.seed = ~*filling.seed;
    fill(other, lane, filling, shared_bindings(file), ~seed);
  } else if (lane.is_real()) {
    // That keeps signs, order and symmetry. A subnormal may be the bits of an integer.
    for (size_t at = 0; at < other.size(); at += lane.bytes) {
      const Number value = lane.read(&other[at]);
      if (std::isnormal(static_cast<float>(value))) lane.write(&other[at], 0.875 * value);
    }
  } else if (holds_samples(file, argument, given)) {
    const size_t count = other.size() / lane.bytes;
    for (size_t i = 0; i < count; ++i)
      std::memcpy(&other[i * lane.bytes], &given[random_bits(seed, i) % count * lane.bytes], lane.bytes);
  }
  return other;
}

}  // namespace

std::string HardContents::name() const {
  constexpr std::array names{"random inputs",
                             "all-negative inputs",
                             "all-positive inputs",
                             "inputs with ties",
                             "zeros",
                             "inputs whose greatest element is ",
                             "inputs whose least element is "};
  const std::string start = (is_large ? "large " : "") + std::string(names.at(static_cast<size_t>(kind)));
  return kind < Kind::greatest ? start : start + (round == 0 ? "last" : round == 1 ? "first" : "planted");
}

std::vector<HardContents> hard_contents_for(const KernelFile& file, measure::InputRange range,
                                            int64_t rounds) {
  using Kind = HardContents::Kind;
  if (std::ranges::none_of(file.arguments, is_random)) return {};
  // One argument changes at a time, which shows a cache that overlooks it.
  std::vector<HardContents> all{{Kind::ordinary}};
  for (int64_t i = 0; i < std::ssize(file.arguments); ++i) {
    if (is_random(file.arguments[i])) all.push_back({Kind::ordinary, i + 1});
  }
  all.push_back({Kind::ties});
  if (std::ranges::any_of(file.arguments, has_both_signs))
    all.insert(all.end(), {{Kind::negative}, {Kind::positive}});
  if (range == measure::InputRange::any && std::ranges::any_of(file.arguments, is_unbounded)) {
    all.push_back({Kind::zeros});
    for (const Kind kind : {Kind::ordinary, Kind::negative, Kind::greatest, Kind::least})
      all.push_back({.kind = kind, .is_large = true});
  }
  for (int64_t round = 0; round < rounds; ++round)
    all.insert(all.end(), {{Kind::greatest, round}, {Kind::least, round}});
  return all;
}

Variations::Variations(const KernelFile& file, const Argument& argument, std::span<const std::byte> given,
                       uint64_t seed)
    : argument_(&argument), position_(&argument - file.arguments.data()) {
  if (!is_variable(argument)) return;
  std::vector<std::byte> other = make_other(file, argument, given, seed);
  if (std::memcmp(other.data(), given.data(), given.size()) == 0) return;
  given_.assign(given.begin(), given.end());
  other_ = std::move(other);
}

// New numbers would take many times as long as a copy. Random ones are rotated, and any others change over to
// the file's own part of the way through.
void Variations::write(std::byte* to, uint64_t number) const {
  const int64_t each = argument_->type.bytes();
  const size_t cut = number < 2 ? number * other_.size() : scramble(number) % (other_.size() / each) * each;
  const size_t rest = other_.size() - cut;
  const bool rotates = number >= 2 && is_random(*argument_);
  std::memcpy(to, other_.data() + (rotates ? rest : 0), cut);
  std::memcpy(to + cut, rotates ? other_.data() : given_.data() + cut, rest);
}

void Variations::write(std::byte* to, HardContents hard, int nudge) const {
  using Kind = HardContents::Kind;
  if (!is_random(*argument_)) return write(to, 0);
  const LaneType& lane = *argument_->type.lane;
  const int64_t count = std::ssize(given_) / lane.bytes;
  const auto given_at = [&](int64_t i) { return lane.read(&given_[i * lane.bytes]); };
  Number high = 0;
  for (int64_t i = 0; i < std::min<int64_t>(count, 1024); ++i) high = std::max(high, std::abs(given_at(i)));
  const bool is_signed = has_both_signs(*argument_);
  const Number middle = is_signed ? 0 : high / 2;
  const Number reach = high - middle;
  const int64_t planted = hard.round == 0   ? count - 1
                          : hard.round == 1 ? 0
                                            : measure::telling_positions(count, hard.round - 1, 0).back();

  const auto value_at = [&](int64_t i) -> Number {
    const Number value = given_at(i);
    if (hard.kind == Kind::ordinary)
      return position_ < hard.round ? lane.read(&other_[i * lane.bytes]) : value;
    if (hard.kind == Kind::zeros) return is_unbounded(*argument_) ? 0 : value;
    if (hard.kind == Kind::negative || hard.kind == Kind::positive)  // None is near 0.
      return is_signed ? (hard.kind == Kind::negative ? -1 : 1) * (high + std::abs(value)) / 2 : value;
    if (hard.kind == Kind::ties)
      return middle + (value > middle + reach / 3 ? reach / 2 : value < middle - reach / 3 ? -reach / 2 : 0);
    if (i == planted) return hard.kind == Kind::greatest ? middle + reach : middle - reach;
    return middle + (value - middle) / 2;
  };
  for (int64_t i = 0; i < count; ++i) {
    Number value = value_at(i) * (hard.is_large && is_unbounded(*argument_) ? large_factor : 1);
    if (nudge != 0 && lane.is_real()) {
      const bool goes_up =
          (scramble(std::bit_cast<uint64_t>(static_cast<double>(value))) % 2 == 0) == (nudge > 0);
      value *= 1 + (goes_up ? 1 : -1) * std::max(nudge_share, lane.tolerance / 4);
    }
    lane.write(to + i * lane.bytes, value);
  }
}

}  // namespace temper::tuner::t1

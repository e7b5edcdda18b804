#include "schedules/ops/expansion.h"

#include <algorithm>

#include "core/error.h"
#include "core/text.h"

namespace temper::inline schedules {
namespace {

int64_t parse_number(const std::string& text, std::string_view inside) {
  const auto number = to_integer(trim(text));
  if (!number) reject("{{{}}} has {}, which is not a 64-bit whole number", inside, quote(text));
  return *number;
}

bool is_name(const std::string& text) {
  return !text.empty() && std::isalpha(static_cast<unsigned char>(text.front())) != 0;
}

}  // namespace

Expansion::Expansion(std::string_view line, int64_t limit) {
  for (size_t open = line.find_first_of("{}"); open != std::string_view::npos;
       open = line.find_first_of("{}")) {
    const size_t close = line.find_first_of("{}", open + 1);
    if (line[open] != '{' || close == std::string_view::npos || line[close] != '}') {
      reject("the braces in {} don't pair up", quote(line.substr(open)));
    }
    pieces_.push_back(
        {std::string(line.substr(0, open)), add_group(line.substr(open + 1, close - open - 1), limit)});
    line.remove_prefix(close + 1);
  }
  text_after_ = line;
}

size_t Expansion::add_group(std::string_view inside, int64_t limit) {
  const size_t equals = inside.find('=');
  Group group{.name = lower(trim(inside.substr(0, equals)))};
  if (!is_name(group.name)) {
    if (equals != std::string_view::npos) reject("the name in {{{}}} must start with a letter", inside);
    group.name.clear();
  } else if (const auto known = std::ranges::find(groups_, group.name, &Group::name);
             known != groups_.end()) {
    if (equals != std::string_view::npos) reject("{{{}}} is given values twice", group.name);
    return known - groups_.begin();
  } else if (equals == std::string_view::npos) {
    reject("{{{0}}} has no values; give them where it first appears, as in {{{0}=1,2,4}}", group.name);
  }

  for (const std::string& item : split(inside.substr(equals + 1), ",")) {
    const size_t dots = item.find("..");
    const int64_t first = parse_number(item.substr(0, dots), inside);
    const int64_t last = dots == std::string::npos ? first : parse_number(item.substr(dots + 2), inside);
    if (last < first) reject("the range {} runs backwards", item);
    const uint64_t span = static_cast<uint64_t>(last) - static_cast<uint64_t>(first);
    group.runs.push_back({first, static_cast<int64_t>(std::min<uint64_t>(span, limit)) + 1});
    group.count += group.runs.back().count;
  }
  size_ *= group.count;
  if (size_ > limit) reject("{{{}}} expands the line past the limit of {} workloads", inside, limit);
  groups_.push_back(std::move(group));
  return groups_.size() - 1;
}

std::string Expansion::at(int64_t index) const {
  std::vector<int64_t> values(groups_.size());
  for (size_t g = groups_.size(); g-- > 0;) {
    int64_t position = index % groups_[g].count;
    index /= groups_[g].count;
    auto run = groups_[g].runs.begin();
    for (; position >= run->count; ++run) position -= run->count;
    values[g] = run->first + position;
  }
  std::string line;
  for (const Piece& piece : pieces_) line += piece.text_before + std::to_string(values[piece.group]);
  return line + text_after_;
}

std::vector<Expansion::Run> Expansion::runs() const {
  if (groups_.empty()) return {{.first = 0, .count = 1}};
  const auto longest = [](const Group& group) { return std::ranges::max(group.runs, {}, &Run::count).count; };
  const auto along = std::ranges::max_element(groups_.rbegin(), groups_.rend(), {}, longest);
  int64_t stride = 1;
  for (auto later = groups_.rbegin(); later != along; ++later) stride *= later->count;
  std::vector<Run> all;
  all.reserve(size_ / along->count * along->runs.size());
  for (int64_t other = 0; other < size_ / along->count; ++other) {
    int64_t index = other / stride * stride * along->count + other % stride;
    for (const Run& run : along->runs) {
      all.push_back({run.first, run.count, index, stride});
      index += run.count * stride;
    }
  }
  return all;
}

}  // namespace temper::inline schedules

#include "kernels/reference/sort.h"

#include <algorithm>
#include <numeric>

namespace temper::reference {
namespace {

class TopKReference {
 public:
  TopKReference(const TopKShape& shape, Input x) : axis_(shape.axis), k_(shape.k), x_(std::move(x)) {
    if (k_ == 0 || axis_.outer * axis_.inner == 0) return;
    std::vector<std::pair<bool, double>> sizes(axis_.length);
    std::vector<int64_t> order(axis_.length);
    for (int64_t line = 0; line < axis_.outer * axis_.inner; ++line) {
      for (int64_t i = 0; i < axis_.length; ++i) {
        const double value = x_[offset(line, i)];
        sizes[i] = {std::isnan(value), std::isnan(value) ? 0 : value};
      }
      std::iota(order.begin(), order.end(), 0);
      std::partial_sort(order.begin(), order.begin() + k_, order.end(), [&](int64_t a, int64_t b) {
        return sizes[a] == sizes[b] ? a < b : (sizes[a] > sizes[b]) == shape.largest;
      });
      positions_.insert(positions_.end(), order.begin(), order.begin() + k_);
    }
  }

  // An element that could be anything could take any rank.
  Expected value(int64_t index) const {
    const int64_t line = line_of(index);
    for (int64_t i = 0; x_.errors != nullptr && i < axis_.length; ++i) {
      if (std::isinf(x_.error(offset(line, i)))) return {0, HUGE_VAL};
    }
    return {x_[offset(line, position_at(index))], 0};
  }

  Expected position(int64_t index) const {
    const int64_t line = line_of(index);
    const int64_t own = position_at(index);
    for (int64_t i = 0; x_.errors != nullptr && i < axis_.length; ++i) {
      if (x_.may_swap(offset(line, own), offset(line, i))) return {0, HUGE_VAL};
    }
    return {static_cast<double>(own), 0};
  }

 private:
  int64_t offset(int64_t line, int64_t along) const {
    return (line / axis_.inner * axis_.length + along) * axis_.inner + line % axis_.inner;
  }
  int64_t line_of(int64_t index) const {
    return index / axis_.inner / k_ * axis_.inner + index % axis_.inner;
  }
  int64_t position_at(int64_t index) const {
    return positions_[line_of(index) * k_ + index / axis_.inner % k_];
  }

  AxisShape axis_;
  int64_t k_;
  Input x_;
  std::vector<int64_t> positions_;  // By line, and then by rank.
};

}  // namespace

Reference top_k_values(const TopKShape& shape, const Input& x) {
  return [ranked = TopKReference(shape, x)](int64_t index) { return ranked.value(index); };
}

Reference top_k_indices(const TopKShape& shape, const Input& x) {
  return [ranked = TopKReference(shape, x)](int64_t index) { return ranked.position(index); };
}

}  // namespace temper::reference

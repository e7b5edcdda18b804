#include "kernels/reference/rowwise.h"

#include <oneapi/tbb/parallel_for.h>

#include <algorithm>
#include <cmath>

namespace temper::reference {
namespace {

// What each element of a line needs to know of the others.
struct Summary {
  double centre = 0;  // The maximum for softmax, the mean for a normalisation, or the index for arg_max.
  double sum = 0;     // Of exponentials, or of squares.
  double size = 0;    // The mean magnitude.
};

// Squares are summed in f32. Where finite ones overflow it, no result is promised.
bool overflows(double squares) { return std::isfinite(squares) && std::isinf(round_to(DType::f32, squares)); }

class LineReference {
 public:
  LineReference(const LineShape& shape, Input x) : shape_(shape), axis_(shape.axis), x_(std::move(x)) {
    if (shape.op == LineOp::lrn || shape.op == LineOp::binarize || axis_.length == 0) return;
    summaries_.resize(axis_.outer * axis_.inner);
    tbb::parallel_for(int64_t{0}, std::ssize(summaries_),
                      [&](int64_t line) { summaries_[line] = summarise(line); });
  }

  Expected operator()(int64_t index) const {
    if (is_arg()) return {summaries_[index].centre, is_contested(index) ? HUGE_VAL : 0};
    const int64_t length = shape_.op == LineOp::binarize ? axis_.length / 32 : axis_.length;
    const int64_t line = index / (length * axis_.inner) * axis_.inner + index % axis_.inner;
    const int64_t position = index / axis_.inner % length;
    if (shape_.op == LineOp::binarize) return signs(line, position);
    if (shape_.op == LineOp::lrn) return lrn(line, position);

    const Summary& summary = summaries_[line];
    const double offset = at(line, position) - summary.centre;
    // Softmax's tolerance is four times the usual already.
    const double growth = sum_growth();
    if (shape_.op == LineOp::log_softmax)
      return {offset - std::log(summary.sum), 1 - offset + std::log(summary.sum) + growth / 4};
    if (shape_.op == LineOp::softmax) {
      // The rounding of a large exponent is magnified in its power.
      const double value = std::exp(offset) / summary.sum;
      return {value, std::max(value == 0 ? 0 : value * (1 - offset / 16 + growth / 4), 0x1p-126)};
    }
    return normalised(summary, offset);
  }

  Expected mean(int64_t line) const { return {summaries_[line].centre, mean_scale(summaries_[line])}; }

  // It is as exact as the result for an element one deviation from the mean.
  Expected inverse_deviation(int64_t line) const {
    const double deviation = deviation_of(summaries_[line]);
    if (deviation == 0) return {0, HUGE_VAL};
    return {1 / deviation, normalised(summaries_[line], deviation).scale / deviation};
  }

 private:
  double sum_growth() const { return rounding_growth(static_cast<double>(axis_.length)); }

  double deviation_of(const Summary& summary) const {
    return std::sqrt(summary.sum / static_cast<double>(axis_.length) + round_to(DType::f32, shape_.epsilon));
  }

  // The mean is rounded in proportion to the inputs, however little they differ from it.
  double mean_scale(const Summary& summary) const {
    return shape_.op != LineOp::layer_norm ? 0 : summary.size + std::abs(summary.centre) * sum_growth();
  }

  Expected normalised(const Summary& summary, double offset) const {
    if (overflows(summary.sum)) return {0, HUGE_VAL};
    const double deviation = deviation_of(summary);
    if (mean_scale(summary) * 0x1p-16 > deviation) return {offset / deviation, HUGE_VAL};
    return {offset / deviation,
            (std::abs(offset) * (1 + sum_growth() / 2) + mean_scale(summary)) / deviation};
  }

  bool is_arg() const { return shape_.op == LineOp::arg_max || shape_.op == LineOp::arg_min; }

  int64_t index_of(int64_t line, int64_t position) const {
    return (line / axis_.inner * axis_.length + position) * axis_.inner + line % axis_.inner;
  }
  double at(int64_t line, int64_t position) const { return x_[index_of(line, position)]; }

  // Whether errors in the input could make another element the best.
  bool is_contested(int64_t line) const {
    const int64_t best = index_of(line, static_cast<int64_t>(summaries_[line].centre));
    for (int64_t i = 0; x_.errors != nullptr && i < axis_.length; ++i) {
      if (x_.may_swap(best, index_of(line, i))) return true;
    }
    return false;
  }

  Summary summarise(int64_t line) const {
    std::vector<double> values(axis_.length);
    for (int64_t i = 0; i < axis_.length; ++i) values[i] = at(line, i);
    if (is_arg()) return {.centre = best_position(values)};

    Summary summary;
    if (shape_.op == LineOp::softmax || shape_.op == LineOp::log_softmax) {
      // A NaN, +inf, or a line of only -inf reaches the sum as a NaN, and from there the whole line.
      summary.centre = *std::ranges::max_element(values);
      for (const double value : values) summary.sum += std::exp(value - summary.centre);
      return summary;
    }
    for (const double value : values) {
      if (shape_.op == LineOp::layer_norm) summary.centre += value / static_cast<double>(axis_.length);
      summary.size += std::abs(value) / static_cast<double>(axis_.length);
    }
    for (const double value : values) summary.sum += (value - summary.centre) * (value - summary.centre);
    return summary;
  }

  // A NaN beats any number.
  double best_position(const std::vector<double>& values) const {
    const auto rank = [&](double value) {
      return std::pair(std::isnan(value),
                       std::isnan(value) ? 0 : (shape_.op == LineOp::arg_max ? value : -value));
    };
    size_t best = 0;
    for (size_t i = 1; i < values.size(); ++i) {
      if (shape_.last_of_equals ? rank(values[i]) >= rank(values[best])
                                : rank(values[i]) > rank(values[best]))
        best = i;
    }
    return static_cast<double>(best);
  }

  Expected signs(int64_t line, int64_t word) const {
    double bits = 0;
    for (int64_t i = 0; i < 32; ++i) bits = 2 * bits + (at(line, 32 * word + i) >= 0 ? 1 : 0);
    return {bits, 0};
  }

  // An even window has its extra channel after the centre.
  Expected lrn(int64_t line, int64_t channel) const {
    double sum = 0;
    const int64_t last = std::min(axis_.length - 1, channel + shape_.window / 2);
    for (int64_t c = std::max<int64_t>(0, channel - (shape_.window - 1) / 2); c <= last; ++c)
      sum += at(line, c) * at(line, c);
    if (overflows(sum)) return {0, HUGE_VAL};
    const double base = shape_.epsilon + shape_.alpha / static_cast<double>(shape_.window) * sum;
    if (overflows(std::pow(base, shape_.beta))) return {0, HUGE_VAL};
    const double value = at(line, channel) / std::pow(base, shape_.beta);
    return {value, std::abs(value) * (1 + std::abs(shape_.beta) * (1 + std::abs(std::log(base)) / 4))};
  }

  LineShape shape_;
  AxisShape axis_;
  Input x_;
  std::vector<Summary> summaries_;
};

}  // namespace

Reference along_lines(const LineShape& shape, const Input& x) { return LineReference(shape, x); }

Reference line_means(const LineShape& shape, const Input& x) {
  return [lines = LineReference(shape, x)](int64_t line) { return lines.mean(line); };
}

Reference line_inverse_deviations(const LineShape& shape, const Input& x) {
  return [lines = LineReference(shape, x)](int64_t line) { return lines.inverse_deviation(line); };
}

}  // namespace temper::reference

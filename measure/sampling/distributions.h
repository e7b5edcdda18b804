// The probability distributions that temper's statistics use. They come from Boost.Math, which is slow to
// compile, so only distributions.cpp includes it.
#pragma once

namespace temper::measure {

// The value that a variable exceeds with probability `tail`.
double normal_critical_value(double tail);
double student_critical_value(double degrees_of_freedom, double tail);

// The probability that a variable with Fisher's F distribution exceeds `value`.
double fisher_tail(double numerator_freedom, double denominator_freedom, double value);

}  // namespace temper::measure

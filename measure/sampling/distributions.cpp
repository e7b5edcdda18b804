#include "measure/sampling/distributions.h"

#include <boost/math/distributions/fisher_f.hpp>
#include <boost/math/distributions/normal.hpp>
#include <boost/math/distributions/students_t.hpp>

namespace temper::measure {

double normal_critical_value(double tail) { return quantile(complement(boost::math::normal(), tail)); }

double student_critical_value(double degrees_of_freedom, double tail) {
  return quantile(complement(boost::math::students_t(degrees_of_freedom), tail));
}

double fisher_tail(double numerator_freedom, double denominator_freedom, double value) {
  return cdf(complement(boost::math::fisher_f(numerator_freedom, denominator_freedom), value));
}

}  // namespace temper::measure

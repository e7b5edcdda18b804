#include "schedules/cpu/kernel_source.h"

#include <boost/core/demangle.hpp>
#include <cmath>

namespace temper::inline schedules::spelling {

std::string type_name(const std::type_info& type) { return boost::core::demangle(type.name()); }

std::string real(double number) {
  if (std::isnan(number)) return "NAN";
  if (std::isinf(number)) return number < 0 ? "-HUGE_VAL" : "HUGE_VAL";
  return fmt::format("{:a}", number);
}

std::string_view isa_of(int lanes) {
  if (lanes == 4) return "portable";
  return lanes == 8 ? "avx2" : "avx512";
}

}  // namespace temper::inline schedules::spelling

#include "schedules/cpu/by_reference.h"
#include "schedules/nbits/gpu.h"
#include "schedules/nbits/nbits.h"
#include "schedules/nbits/peers.h"

namespace temper::inline schedules {

Families nbits_families() {
  Families families{{.name = "nbits_dense", .generic = by_reference},
                    {.name = "gather_quantized", .generic = by_reference}};
  for (Family& family : families) family = with_nbits_libraries(with_nbits_gpu_strategies(std::move(family)));
  return families;
}

}  // namespace temper::inline schedules

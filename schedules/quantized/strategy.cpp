#include "schedules/cpu/by_reference.h"
#include "schedules/quantized/gpu.h"
#include "schedules/quantized/peers.h"
#include "schedules/quantized/quantized.h"

namespace temper::inline schedules {

Families quantized_families() {
  Families families{{.name = "quantized_dense", .generic = by_reference},
                    {.name = "quantized_conv", .generic = by_reference},
                    {.name = "dynamic_quantize_linear", .generic = by_reference}};
  for (Family& family : families)
    family = with_quantized_libraries(with_quantized_gpu_strategies(std::move(family)));
  return families;
}

}  // namespace temper::inline schedules

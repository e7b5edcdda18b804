#include "kernels/cpu/quantized/simd/byte_products.h"

namespace temper::cpu::TEMPER_ISA {

extern const ByteProductMicrokernels pair_product_tiles, small_weight_tiles, vnni_product_tiles;
void depthwise_by_pairs(const DepthwiseByteRun& run);
void depthwise_by_vnni(const DepthwiseByteRun& run);
void prepare_panel_columns(const ColumnOperands& operands, const uint32_t* sums, int64_t first,
                           int64_t columns, ColumnTerms& terms);
void start_library_sums(const ColumnTerms& terms, const uint32_t* from, int64_t stride,
                        const uint32_t* row_sums, int64_t rows, int64_t columns, uint32_t* to);
FinishMicrokernel sum_finisher(FinishKind kind, int64_t columns);
void fill_byte_panel(const PanelSource& given, int64_t width, uint32_t* words);
void copy_flipped_bytes(const uint8_t* from, int64_t count, uint8_t flip, int64_t x_bytes, void* to);
ValueRange range_of_floats(const float* from, int64_t count);
void quantize_floats(const float* from, int64_t count, DynamicScale found, uint8_t* to);

constexpr QuantizedMicrokernels quantized_microkernels{
#if TEMPER_HAS_SMALL_WEIGHT_TILES
    .plain = {&pair_product_tiles, depthwise_by_pairs, &small_weight_tiles},
#else
    .plain = {&pair_product_tiles, depthwise_by_pairs, nullptr},
#endif
#if TEMPER_HAS_EXTENSIONS
    .vnni = {&vnni_product_tiles, depthwise_by_vnni, nullptr},
#else
    .vnni = {},
#endif
    .prepare_columns = prepare_panel_columns,
    .start_sums = start_library_sums,
    .finisher = sum_finisher,
    .fill_panel = fill_byte_panel,
    .copy_bytes = copy_flipped_bytes,
    .range_of = range_of_floats,
    .quantize = quantize_floats};
extern constinit const FamilyTable quantized_table(quantized_microkernels);

}  // namespace temper::cpu::TEMPER_ISA

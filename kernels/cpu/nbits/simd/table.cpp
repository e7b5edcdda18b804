#include "kernels/cpu/nbits/microkernels.h"
#include "kernels/cpu/simd/dot_products.h"

namespace temper::cpu::TEMPER_ISA {

void pack_block_words(const BlockLayout& layout, const StoredBlocks& stored, std::byte* packed);
void stream_block_floats(const BlockLayout& layout, WeightPiece piece, const ProductRows& rows,
                         StreamsAhead ahead);
void unpack_block_floats(const BlockLayout& layout, WeightPiece piece, const std::byte* next, float* panel);
void quantize_row_blocks(const BlockLayout& layout, const float* x, int64_t blocks, std::byte* to);
void unpack_block_bytes(const BlockLayout& layout, WeightPiece piece, std::byte* panel);
extern const ByteProducts plain_block_products, vnni_block_products;

constexpr NbitsMicrokernels nbits_microkernels{pack_block_words,    stream_block_floats,
                                               unpack_block_floats, quantize_row_blocks,
                                               unpack_block_bytes,  &plain_block_products,
#if TEMPER_HAS_EXTENSIONS
                                               &vnni_block_products
#endif
};
extern constinit const FamilyTable nbits_table(nbits_microkernels);

}  // namespace temper::cpu::TEMPER_ISA

// How a CPU kernel finds its microkernels.
//
// A kernel has two halves. Its driver (FAMILY/*.cpp) cuts the work into blocks and shares them among threads.
// It is compiled once, for any processor. Its microkernels (FAMILY/simd/*.cpp) do the arithmetic on one
// block. They are compiled once for each instruction set, into the namespace TEMPER_ISA. Between the two is a
// table of function pointers, whose type FAMILY/microkernels.h declares. One file of FAMILY/simd fills it,
// and names it FAMILY_table:
//
//   constexpr PoolMicrokernels pool_microkernels{pool_planes, pool_channels};
//   extern constinit const FamilyTable pool_table(pool_microkernels);
//
// The build collects those names from the folders, so a new family needs no line here, and the driver's
// constructor asks for `microkernels.of<PoolMicrokernels>()`. Eigen fills such tables too, and so gets the
// same threading.
//
// Microkernels must call no inline function from outside their own namespace. The linker keeps one copy of
// such a function for the whole program, and it might keep the AVX-512 one. That is why blocks hold plain
// arrays.
#pragma once

#include <cstdint>

namespace temper::cpu {

struct ChainMicrokernels;

// Instructions that only some processors have beside AVX2 or AVX-512. See simd/dot_products.h.
enum class Extension : uint8_t { none, vnni, bf16 };

// Its address stands for the type.
template <class Table>
inline char table_key;

// A table of any type.
struct FamilyTable {
  template <class Table>
  explicit constexpr FamilyTable(const Table& given) : key(&table_key<Table>), table(&given) {}

  const char* key;
  const void* table;
};

// All the microkernels of one instruction set. The tables may be read on any processor, but their functions
// may be called only on one that can run them.
struct Microkernels {
  int lanes;
  const ChainMicrokernels* chain;
  const FamilyTable* const* tables;  // Ends with null.

  // These search the tables, so a driver calls them once, when it is made.
  template <class Table>
  const Table& of() const {
    return *static_cast<const Table*>(find(&table_key<Table>, /*is_needed=*/true));
  }

  template <class Table>
  const Table* if_any() const {
    return static_cast<const Table*>(find(&table_key<Table>, /*is_needed=*/false));
  }

  const void* find(const char* key, bool is_needed) const;
};

template <const FamilyTable&... Tables>
constexpr const FamilyTable* table_list[] = {&Tables..., nullptr};

// clang-format off
namespace portable { extern const Microkernels microkernels; }
namespace avx2 { extern const Microkernels microkernels; }
namespace avx512 { extern const Microkernels microkernels; }
// clang-format on

}  // namespace temper::cpu

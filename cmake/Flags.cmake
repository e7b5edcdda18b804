# Compiler flags for the whole project, and those that only kernels get.

# More costs build time and gains little outside the kernels and the checks, which ask for it themselves.
set(CMAKE_CXX_FLAGS_RELEASE "-O1 -DNDEBUG")

# Options are structs with designated initialisers, which leave fields out on purpose.
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers)
if(TEMPER_WERROR)
  add_compile_options(-Werror)
endif()

# Moving a loop by 16 bytes can change its time by 40%; with functions aligned, relinking moves none in its cache line.
# Padding loops to 64 bytes as well would cost short inner loops several instructions each time they start.
set(TEMPER_KERNEL_FLAGS -falign-functions=64 -falign-loops=32 -fno-math-errno)

if(TEMPER_SANITIZE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O0 -g1")
  list(APPEND TEMPER_KERNEL_FLAGS -O1)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
else()
  list(APPEND TEMPER_KERNEL_FLAGS $<$<CONFIG:Release>:-O3>)
endif()

if(TEMPER_X86 AND NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(TEMPER_X86 OFF)
  message(STATUS "Not an x86-64 processor: the x86 and Eigen kernels are left out")
endif()
if(TEMPER_X86 AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # Intel's cores from Skylake to Comet Lake decode a loop afresh in every round if a jump in it crosses 32 bytes.
  list(APPEND TEMPER_KERNEL_FLAGS -Wa,-mbranches-within-32B-boundaries)
  # Otherwise g++ clears a leaf's arguments with `rep stos`, which takes longer to start than a small leaf to run.
  list(APPEND TEMPER_KERNEL_FLAGS -mmemset-strategy=vector_loop:512:noalign,libcall:-1:noalign)
endif()
add_compile_definitions(TEMPER_X86=$<BOOL:${TEMPER_X86}>)

# core/host.cpp asks the processor for exactly these features.
set(TEMPER_FLAGS_avx2 -mavx2 -mfma -mf16c)
set(TEMPER_FLAGS_avx512 -mavx2 -mfma -mf16c -mavx512f -mavx512dq -mavx512bw -mavx512vl)

# The flags that only kernels get, here and in an exported project.

# Moving a loop by 16 bytes can change its time by 40%; with functions aligned, relinking moves none in its cache line.
# Padding loops to 64 bytes as well would cost short inner loops several instructions each time they start.
set(TEMPER_KERNEL_FLAGS -falign-functions=64 -falign-loops=32 -fno-math-errno)
if(TEMPER_X86 AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # Intel's cores from Skylake to Comet Lake decode a loop afresh in every round if a jump in it crosses 32 bytes.
  list(APPEND TEMPER_KERNEL_FLAGS -Wa,-mbranches-within-32B-boundaries)
  # Otherwise g++ clears a microkernel's arguments with `rep stos`, which takes longer to start than a small one to run.
  list(APPEND TEMPER_KERNEL_FLAGS -mmemset-strategy=vector_loop:512:noalign,libcall:-1:noalign)
endif()

# Reading as a vector what was just written as integers stalls, and that is how drivers would pass their structs.
set(TEMPER_DRIVER_FLAGS -fno-tree-slp-vectorize)

# core/system/processor.cpp asks the processor for exactly these features.
set(TEMPER_FLAGS_avx2 -mavx2 -mfma -mf16c)
set(TEMPER_FLAGS_avx512 -mavx2 -mfma -mf16c -mavx512f -mavx512dq -mavx512bw -mavx512vl)
set(TEMPER_WIDTH_portable -DTEMPER_LANES=4 -DTEMPER_REGISTERS=16)
set(TEMPER_WIDTH_avx2 -DTEMPER_LANES=8 -DTEMPER_REGISTERS=16)
set(TEMPER_WIDTH_avx512 -DTEMPER_LANES=16 -DTEMPER_REGISTERS=32)

# Sets the flags of single files under FOLDER/cpu, for the targets of the current directory.
function(temper_flag_kernel_files folder)
  set_source_files_properties(${folder}/cpu/injective/integer.cpp PROPERTIES COMPILE_OPTIONS -fwrapv)
  # These work on several vectors at once. g++ interleaves their instructions on x86 only if it is asked to.
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    foreach(file chain/simd/elementwise rowwise/simd/lrn rowwise/simd/softmax)
      set_source_files_properties(${folder}/cpu/${file}.cpp PROPERTIES
                                  COMPILE_OPTIONS "-fschedule-insns;-fsched-pressure" SKIP_PRECOMPILE_HEADERS ON)
    endforeach()
  endif()
endfunction()

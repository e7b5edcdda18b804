file(GLOB device_files RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS gpu/device/*.cuh)
temper_embed(device_files.inc kernels/maths.h ${device_files})

# These only call libraries or write text, so they are not worth optimising as kernels are.
add_library(temper_callers OBJECT
  blas/cublas.cpp blas/gpu_gemm.cpp blas/rocblas.cpp blas/sgemm.cpp
  gpu/device_files.cpp gpu/lines.cpp gpu/lrn.cpp gpu/map.cpp gpu/matmul.cpp gpu/pool.cpp gpu/source_writer.cpp
  gpu/transpose.cpp onednn/api.cpp onednn/sequence.cpp gpu/serial.cpp)
target_include_directories(temper_callers PRIVATE ${PROJECT_BINARY_DIR}/layers/kernels ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(temper_callers PRIVATE temper_core)
set_target_properties(temper_callers PROPERTIES UNITY_BUILD ${TEMPER_UNITY} UNITY_BUILD_BATCH_SIZE 0)

temper_layer(kernels
  $<TARGET_OBJECTS:temper_callers>
  cpu/chain.cpp cpu/elementwise.cpp cpu/elementwise_integer.cpp cpu/lines.cpp cpu/matmul_cache_block.cpp
  cpu/matmul_library.cpp
  cpu/matmul_operand.cpp cpu/matmul_packed.cpp cpu/matmul_partition.cpp cpu/matmul_streaming.cpp cpu/movement.cpp
  cpu/parallel.cpp cpu/pool.cpp cpu/reduce.cpp cpu/resize.cpp cpu/scalar_popcount.cpp cpu/strided_copy.cpp
  cpu/sweep.cpp
  reference/elementwise.cpp reference/lines.cpp reference/matmul.cpp reference/movement.cpp reference/pool.cpp
  reference/reduce.cpp reference/scan.cpp cpu/serial.cpp)
if(TEMPER_SANITIZE STREQUAL thread)
  set_source_files_properties(cpu/parallel.cpp PROPERTIES COMPILE_OPTIONS "-fno-sanitize=thread;-DTEMPER_TELLS_TSAN")
endif()
temper_flag_kernel_files(${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(temper_kernels PUBLIC temper_core PRIVATE TBB::tbb)
target_compile_options(temper_kernels PRIVATE ${TEMPER_KERNEL_FLAGS} ${TEMPER_DRIVER_FLAGS})

# Compiles leaves for one instruction set, into the namespace ISA. See cpu/leaves.h.
function(temper_leaves target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "ISA" "SOURCES;FLAGS")
  add_library(${target} OBJECT ${arg_SOURCES})
  target_include_directories(${target} PRIVATE ${PROJECT_BINARY_DIR}/layers/core ${PROJECT_BINARY_DIR}/layers/kernels)
  target_compile_definitions(${target} PRIVATE TEMPER_ISA=${arg_ISA})
  target_compile_options(${target} PRIVATE ${TEMPER_KERNEL_FLAGS} ${arg_FLAGS})
endfunction()

function(temper_simd_leaves target isa)
  set(sources ceilings.cpp convert.cpp elementwise.cpp index.cpp leaves.cpp light_steps.cpp lrn.cpp matmul_pack.cpp
              matmul_stream.cpp matmul_tile.cpp matmul_word_tile.cpp normalization.cpp pool_channels.cpp
              pool_planes.cpp pool_small_windows.cpp reduce.cpp resize.cpp softmax.cpp)
  list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/kernels/cpu/simd/)
  temper_leaves(${target} ISA ${isa} SOURCES ${sources} FLAGS ${TEMPER_WIDTH_${isa}} ${TEMPER_FLAGS_${isa}} ${ARGN})
endfunction()

temper_simd_leaves(temper_simd_portable portable)
target_sources(temper_kernels PRIVATE $<TARGET_OBJECTS:temper_simd_portable>)

if(TEMPER_X86)
  foreach(isa avx2 avx512)
    temper_simd_leaves(temper_simd_${isa} ${isa})
    # Eigen's own namespace is renamed too, so that the linker can't swap one copy's templates for the other's.
    # g++ 12 takes _mm512_undefined_ps, inlined from its own headers, for a read of an unset variable.
    temper_leaves(temper_eigen_${isa} ISA eigen_${isa} SOURCES eigen/leaves.cpp
                  FLAGS ${TEMPER_FLAGS_${isa}} -DEigen=Eigen_${isa} -DEIGEN_MPL2_ONLY -DEIGEN_NO_IO
                        -Wno-uninitialized $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
    target_link_libraries(temper_eigen_${isa} PRIVATE Eigen3::Eigen)
    target_sources(temper_kernels PRIVATE $<TARGET_OBJECTS:temper_simd_${isa}> $<TARGET_OBJECTS:temper_eigen_${isa}>)
  endforeach()
endif()

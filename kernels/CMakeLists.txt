file(GLOB_RECURSE device_files RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS gpu/*.cuh)
temper_embed(device_files.inc kernels/maths.h ${device_files})

# The library itself holds gpu/ and extern/, which only write text or call libraries, and so are compiled as the rest
# of temper is. The code that computes is added below.
temper_layer(kernels ^cpu/ ^reference/ ^extern/eigen/)
target_link_libraries(temper_kernels PUBLIC temper_device PRIVATE TBB::tbb)

# Compiles sources with the kernels' flags, and then FLAGS. They can include core/ and kernels/ alone.
function(temper_kernel_objects target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;FLAGS")
  add_library(${target} OBJECT ${arg_SOURCES})
  target_include_directories(${target} PRIVATE ${PROJECT_BINARY_DIR}/layers/core ${PROJECT_BINARY_DIR}/layers/kernels)
  target_compile_options(${target} PRIVATE ${TEMPER_KERNEL_FLAGS} ${arg_FLAGS})
endfunction()

# Compiles every folder named simd for one instruction set, into the namespace ISA. See cpu/microkernels.h.
function(temper_microkernels target isa)
  file(GLOB sources CONFIGURE_DEPENDS
    ${PROJECT_SOURCE_DIR}/kernels/cpu/simd/*.cpp ${PROJECT_SOURCE_DIR}/kernels/cpu/*/simd/*.cpp)
  # cpu/simd/microkernels.cpp gathers a table from each family's folder.
  file(GLOB tables RELATIVE ${PROJECT_SOURCE_DIR}/kernels/cpu ${PROJECT_SOURCE_DIR}/kernels/cpu/*/simd)
  list(REMOVE_ITEM tables chain/simd)
  list(TRANSFORM tables REPLACE /simd _table)
  list(JOIN tables , tables)
  set_source_files_properties(${PROJECT_SOURCE_DIR}/kernels/cpu/simd/microkernels.cpp
                              PROPERTIES COMPILE_DEFINITIONS TEMPER_TABLES=${tables})
  temper_kernel_objects(${target} SOURCES ${sources}
    FLAGS -DTEMPER_ISA=${isa} ${TEMPER_WIDTH_${isa}} ${TEMPER_FLAGS_${isa}} ${ARGN})
  if(DEFINED TEMPER_FLAGS_${isa})
    target_precompile_headers(${target} PRIVATE <immintrin.h>)
  endif()
endfunction()

temper_find_sources(drivers ^gpu/ ^extern/ /simd/)
temper_kernel_objects(temper_drivers SOURCES ${drivers} FLAGS ${TEMPER_DRIVER_FLAGS})
target_link_libraries(temper_drivers PRIVATE TBB::tbb)
set_target_properties(temper_drivers PROPERTIES UNITY_BUILD ${TEMPER_UNITY} UNITY_BUILD_BATCH_SIZE 0)
# Or g++ would run out of its allowance for inlining in so large a batch, and a small call would take a tenth longer.
target_compile_options(temper_drivers PRIVATE $<$<CXX_COMPILER_ID:GNU>:--param=large-unit-insns=1000000>)
temper_flag_kernel_files(${CMAKE_CURRENT_SOURCE_DIR})
if(TEMPER_SANITIZE STREQUAL thread)
  set_source_files_properties(cpu/parallel.cpp PROPERTIES COMPILE_OPTIONS "-fno-sanitize=thread;-DTEMPER_TELLS_TSAN")
endif()

temper_microkernels(temper_simd_portable portable)
target_sources(temper_kernels PRIVATE $<TARGET_OBJECTS:temper_drivers> $<TARGET_OBJECTS:temper_simd_portable>)

if(TEMPER_X86)
  foreach(isa avx2 avx512)
    temper_microkernels(temper_simd_${isa} ${isa})
    # Eigen's own namespace is renamed too, so that the linker can't swap one copy's templates for the other's.
    # g++ 12 takes _mm512_undefined_ps, inlined from its own headers, for a read of an unset variable.
    temper_kernel_objects(temper_eigen_${isa} SOURCES extern/eigen/microkernels.cpp
      FLAGS -DTEMPER_ISA=eigen_${isa} -DTEMPER_OWN_ISA=${isa} ${TEMPER_WIDTH_${isa}} ${TEMPER_FLAGS_${isa}}
            -DEigen=Eigen_${isa} -DEIGEN_MPL2_ONLY -DEIGEN_NO_IO
            -Wno-uninitialized $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
    target_link_libraries(temper_eigen_${isa} PRIVATE Eigen3::Eigen)
    target_sources(temper_kernels PRIVATE $<TARGET_OBJECTS:temper_simd_${isa}> $<TARGET_OBJECTS:temper_eigen_${isa}>)
  endforeach()
endif()

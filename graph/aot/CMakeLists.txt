file(GLOB kernel_files RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS
  ${PROJECT_SOURCE_DIR}/kernels/*.h ${PROJECT_SOURCE_DIR}/kernels/cpu/*.h ${PROJECT_SOURCE_DIR}/kernels/cpu/*.cpp
  ${PROJECT_SOURCE_DIR}/kernels/cpu/simd/*.h ${PROJECT_SOURCE_DIR}/kernels/cpu/simd/*.cpp)
set(core_files arithmetic.h dl_tensor.cpp dl_tensor.h dtype.h element.cpp element.h function_ref.h invariant.h
  memory.h processor.cpp processor.h shape.cpp tensor.h)
list(TRANSFORM core_files PREPEND core/)
temper_embed(exported_files.inc ${kernel_files} ${core_files} cmake/KernelFlags.cmake graph/aot/support.h LICENSE)

# A library of its own, since only the command needs the kernels' sources.
add_library(temper_aot STATIC body.cpp build_files.cpp entry.cpp header.cpp project.cpp)
target_include_directories(temper_aot PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(temper_aot PUBLIC temper_graph)
set_target_properties(temper_aot PROPERTIES UNITY_BUILD ${TEMPER_UNITY})

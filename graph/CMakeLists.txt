# Headers only, so the binary loads no more libraries for it.
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

# The sources that `export` may copy into a project.
file(GLOB shared_files RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS
  ${PROJECT_SOURCE_DIR}/kernels/*.h ${PROJECT_SOURCE_DIR}/kernels/shapes/*.h)
file(GLOB_RECURSE cpu_files RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS
  ${PROJECT_SOURCE_DIR}/kernels/cpu/*.h ${PROJECT_SOURCE_DIR}/kernels/cpu/*.cpp)
set(core_files arithmetic.h function_ref.h invariant.h system/memory.h system/processor.cpp system/processor.h
  tensor/dl_tensor.cpp tensor/dl_tensor.h tensor/dtype.h tensor/element.cpp tensor/element.h tensor/shape.cpp
  tensor/tensor.h)
list(TRANSFORM core_files PREPEND core/)
temper_embed(exported_files.inc ${shared_files} ${cpu_files} ${core_files} cmake/KernelFlags.cmake
  graph/executors/aot/support.h LICENSE)

temper_layer(graph)
temper_batch_apart(executors/aot)
target_include_directories(temper_graph SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
target_link_libraries(temper_graph PUBLIC temper_schedules)

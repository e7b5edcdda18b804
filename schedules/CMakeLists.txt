temper_layer(schedules
  builtin.cpp
  cpu/common.cpp cpu/flavour.cpp cpu/injective.cpp cpu/lines.cpp cpu/matmul_library.cpp cpu/matmul_packed.cpp
  cpu/matmul_streaming.cpp cpu/onednn.cpp cpu/pool.cpp cpu/reduce.cpp
  dispatch/constants.cpp dispatch/contenders.cpp dispatch/miss_log.cpp dispatch/near_index.cpp dispatch/prepare.cpp
  dispatch/ranking_json.cpp dispatch/registry.cpp dispatch/select.cpp dispatch/space.cpp dispatch/staleness.cpp
  dispatch/table.cpp dispatch/table_changes.cpp dispatch/table_file.cpp
  gpu/injective.cpp gpu/lines.cpp gpu/matmul_library.cpp gpu/matmul_streaming.cpp gpu/matmul_tensor_cores.cpp
  gpu/matmul_tiled.cpp gpu/model.cpp gpu/pool.cpp gpu/products.cpp gpu/schedule.cpp gpu/strategies.cpp
  ops/builtin_ops.cpp ops/elementwise.cpp ops/expansion.cpp ops/fusion.cpp ops/lines.cpp ops/matmul.cpp
  ops/movement.cpp ops/notation.cpp ops/op_table.cpp ops/oracle.cpp ops/pool.cpp ops/reduce.cpp ops/resize.cpp
  ops/schema.cpp ops/suite.cpp ops/workload.cpp
  peers/baselines.cpp peers/cblas.cpp peers/onednn.cpp peers/peers.cpp peers/cublaslt.cpp
  dispatch/additions.cpp cpu/kernel_source.cpp ops/geometry.cpp
  network/arena.cpp network/executable.cpp network/kernel_set.cpp network/network.cpp network/weights.cpp
  gpu/serial.cpp ops/gather.cpp ops/serial.cpp)
target_link_libraries(temper_schedules PUBLIC temper_kernels nlohmann_json::nlohmann_json PRIVATE Boost::headers)
target_compile_definitions(temper_schedules PRIVATE TEMPER_EIGEN_VERSION="${Eigen3_VERSION}")
# Select has 50 us. Unlike a source's own options, this keeps the files in their batches.
if(NOT TEMPER_SANITIZE)
  target_compile_options(temper_schedules PRIVATE $<$<CONFIG:Release>:-O2>)
endif()

# A library of its own, since only it needs plugin.h and the dynamic loader.
temper_embed(plugin_header.inc include/temper/plugin.h)
add_library(temper_plugin_loader STATIC plugin/adapter.cpp plugin/frame.cpp plugin/library.cpp plugin/plan.cpp)
target_include_directories(temper_plugin_loader PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(temper_plugin_loader PUBLIC temper_schedules PRIVATE temper::plugin ${CMAKE_DL_LIBS})
set_target_properties(temper_plugin_loader PROPERTIES UNITY_BUILD ${TEMPER_UNITY})

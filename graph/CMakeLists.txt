# Headers only, so the binary loads no more libraries for it.
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

temper_layer(graph
  calls.cpp chains.cpp dimensions.cpp mapped_file.cpp model.cpp order.cpp stored_tensor.cpp trace.cpp wire.cpp
  contrib_rules.cpp drafts.cpp folding_rules.cpp image_rules.cpp lowering.cpp rules.cpp site.cpp tensor.cpp
  tensor_rules.cpp view_rules.cpp
  constant_pool.cpp executors.cpp model_network.cpp patterns.cpp wiring.cpp
  decompositions.cpp equation.cpp formulas.cpp graph_builder.cpp product_operands.cpp)
target_include_directories(temper_graph SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
target_link_libraries(temper_graph PUBLIC temper_schedules)
add_subdirectory(aot)

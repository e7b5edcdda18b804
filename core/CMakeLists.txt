temper_layer(core)
target_link_libraries(temper_core
  PUBLIC dlpack::dlpack fmt::fmt nlohmann_json::nlohmann_json PRIVATE Boost::headers TBB::tbb ${CMAKE_DL_LIBS})

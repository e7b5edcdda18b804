temper_layer(import)
target_link_libraries(temper_import PUBLIC temper_graph PRIVATE Boost::headers ZLIB::ZLIB)
# The JSON parser sees every byte of a trace, and needs inlining.
if(NOT TEMPER_SANITIZE)
  temper_optimise($<$<CONFIG:Release>:-O2> torch/trace.cpp)
endif()

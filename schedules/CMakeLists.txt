temper_embed(plugin_header.inc include/temper/plugin.h)

temper_layer(schedules)
temper_optimise_layer(schedules)
target_link_libraries(temper_schedules PUBLIC temper_kernels PRIVATE Boost::headers ${CMAKE_DL_LIBS})
target_include_directories(temper_schedules PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(temper_schedules PRIVATE TEMPER_EIGEN_VERSION="${Eigen3_VERSION}")

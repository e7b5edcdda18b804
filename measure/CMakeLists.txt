temper_layer(measure)
target_link_libraries(temper_measure PUBLIC temper_schedules PRIVATE Boost::headers)
temper_optimise("${TEMPER_KERNEL_FLAGS}" checker/expectation.cpp checker/test_inputs.cpp)
# Boost.Math is compiled again only when this file changes.
set_source_files_properties(sampling/distributions.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

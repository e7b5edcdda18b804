temper_layer(measure)
target_link_libraries(temper_measure PUBLIC temper_schedules PRIVATE Boost::headers)
temper_optimise("${TEMPER_KERNEL_FLAGS}" checker/expectation.cpp checker/test_inputs.cpp)

# Defines temper::benchmark_main from the sources in FOLDER, with whichever benchmark::benchmark the project has.
function(_temper_add_benchmark_main folder)
  add_library(temper_benchmark_main STATIC EXCLUDE_FROM_ALL ${folder}/benchmark_main.cpp)
  add_library(temper::benchmark_main ALIAS temper_benchmark_main)
  target_compile_features(temper_benchmark_main PRIVATE cxx_std_17)
  target_link_libraries(temper_benchmark_main PUBLIC benchmark::benchmark)
  set_target_properties(temper_benchmark_main PROPERTIES POSITION_INDEPENDENT_CODE ON)
  # Otherwise a change to any other code moves a loop in its cache line, which can change its time by 40%.
  target_compile_options(temper_benchmark_main INTERFACE
    "$<$<COMPILE_LANGUAGE:C,CXX>:-falign-functions=64;-falign-loops=64>")
endfunction()

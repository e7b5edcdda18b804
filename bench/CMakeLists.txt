# Writes the named suites into FILE as C++ initialisers, so that the binary needs no data files.
function(temper_embed_suites file)
  set(initialisers "")
  foreach(name IN LISTS ARGN)
    file(READ suites/${name}.suite text)
    string(APPEND initialisers "{\"${name}\", R\"suite(${text})suite\"},\n")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS suites/${name}.suite)
  endforeach()
  file(CONFIGURE OUTPUT ${file} CONTENT "@initialisers@" @ONLY)
endfunction()

temper_embed_suites(model_suites.inc bert-base vit-b16 gpt2-decode llama-7b-decode resnet50 mobilenet-v2 dlrm)
temper_embed_suites(other_suites.inc bnn smoke)

temper_layer(bench benchmark_runner.cpp suites/builtin_suites.cpp)
target_include_directories(temper_bench PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(temper_bench PUBLIC temper_tuner PRIVATE benchmark::benchmark)

if(TEMPER_X86)
  add_executable(dense-peak EXCLUDE_FROM_ALL dense_peak.cpp)
  target_link_libraries(dense-peak PRIVATE temper_tuner)
endif()

set(targets core_targets.cpp import_targets.cpp schedules_targets.cpp targets.cpp tuner_targets.cpp)

if(NOT TEMPER_FUZZ)
  add_executable(temper-fuzz-replay ${targets} replay.cpp mutation.cpp)
  target_include_directories(temper-fuzz-replay PRIVATE ..)
  target_link_libraries(temper-fuzz-replay PRIVATE temper_bench temper_graph)
  target_compile_options(temper-fuzz-replay PRIVATE -O0)
  set_target_properties(temper-fuzz-replay PROPERTIES UNITY_BUILD ${TEMPER_UNITY} UNITY_BUILD_BATCH_SIZE 0)
  return()
endif()

# The layers' own libraries would bring every kernel, and those take most of the time of a build. So the parsers' files
# are named here, and the linker drops whatever in them calls the rest.
add_compile_options(-O1 -fsanitize=fuzzer-no-link,float-cast-overflow -ffunction-sections -fdata-sections)
include_directories(.. ${PROJECT_SOURCE_DIR})
link_libraries(Boost::headers dlpack::dlpack fmt::fmt nlohmann_json::nlohmann_json TBB::tbb ZLIB::ZLIB ${CMAKE_DL_LIBS})

add_executable(temper-fuzz ${targets} libfuzzer.cpp mutation.cpp)
target_link_options(temper-fuzz PRIVATE -fsanitize=fuzzer -Wl,--gc-sections)
set_target_properties(temper-fuzz PROPERTIES UNITY_BUILD ${TEMPER_UNITY} UNITY_BUILD_BATCH_SIZE 0)

function(temper_fuzz_files name)
  list(TRANSFORM ARGN REPLACE .+ ${PROJECT_SOURCE_DIR}/\\0.cpp)
  file(GLOB files CONFIGURE_DEPENDS ${ARGN})
  add_library(fuzz_${name} STATIC ${files})
  set_target_properties(fuzz_${name} PROPERTIES UNITY_BUILD ${TEMPER_UNITY})
  target_link_libraries(temper-fuzz PRIVATE fuzz_${name})
endfunction()

temper_fuzz_files(import import/* bench/result_file)
temper_fuzz_files(t1 tuner/problems/kernel/datum tuner/problems/kernel/element_type tuner/problems/kernel/expression* tuner/problems/kernel/kernel_file
  tuner/problems/kernel/read_arguments tuner/problems/kernel/source_files)
temper_fuzz_files(search tuner/measure/statistics tuner/search/grid tuner/search/recorded_space)
temper_fuzz_files(graph graph/*)
temper_fuzz_files(dispatch schedules/dispatch/contenders schedules/dispatch/near_index schedules/dispatch/ranking_json
  schedules/dispatch/registry schedules/dispatch/select schedules/dispatch/space schedules/dispatch/table
  schedules/dispatch/table_file)
temper_fuzz_files(ops schedules/ops/* schedules/network/network)
temper_fuzz_files(reference kernels/reference/*)
temper_fuzz_files(core core/*)
temper_fuzz_files(gpu core/gpu/*)
target_link_libraries(fuzz_core PRIVATE fuzz_gpu)
target_link_libraries(fuzz_gpu PRIVATE fuzz_core)

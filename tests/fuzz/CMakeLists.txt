add_library(temper_fuzz_targets OBJECT
  core_targets.cpp import_targets.cpp mutation.cpp schedules_targets.cpp targets.cpp tuner_targets.cpp)
target_include_directories(temper_fuzz_targets PUBLIC ..)
target_link_libraries(temper_fuzz_targets PUBLIC temper_bench)
set_target_properties(temper_fuzz_targets PROPERTIES UNITY_BUILD ${TEMPER_UNITY} UNITY_BUILD_BATCH_SIZE 0)

if(TEMPER_FUZZ)
  add_executable(temper-fuzz libfuzzer.cpp)
  target_link_libraries(temper-fuzz PRIVATE temper_fuzz_targets -fsanitize=fuzzer)
else()
  add_executable(temper-fuzz-replay replay.cpp)
  target_link_libraries(temper-fuzz-replay PRIVATE temper_fuzz_targets)
endif()

find_package(GTest REQUIRED)

# The AVX-512 width and tiles with none of its instructions, so that any machine can test that logic.
temper_simd_leaves(temper_simd_sixteen sixteen ${TEMPER_WIDTH_avx512} -O1 -Wno-psabi -DTEMPER_TEST_LEAVES)

add_subdirectory(doubles)
add_subdirectory(fuzz)
add_subdirectory(gate)
add_subdirectory(library)
add_subdirectory(plugin)

add_library(temper_planted STATIC planted/planted.cpp)
target_include_directories(temper_planted PUBLIC .)
target_link_libraries(temper_planted PUBLIC temper_schedules)

add_library(temper_mutants STATIC mutants/elementwise.cpp mutants/joining.cpp mutants/moving.cpp mutants/products.cpp)
target_include_directories(temper_mutants PUBLIC .)
target_link_libraries(temper_mutants PUBLIC temper_schedules)
set_target_properties(temper_mutants PROPERTIES UNITY_BUILD ${TEMPER_UNITY})

# temper with faulty implementations added, for the tests in cli/.
add_executable(temper-planted planted/main.cpp)
target_link_libraries(temper-planted PRIVATE temper_cli temper_planted)

add_executable(temper-figures figures/main.cpp)
target_link_libraries(temper-figures PRIVATE temper_bench)

add_executable(unit-tests
  unit/accuracy_test.cpp unit/emulator_test.cpp unit/fusion_test.cpp unit/gpu_test.cpp unit/huge_test.cpp
  unit/gate_test.cpp unit/property_test.cpp unit/near_index_test.cpp
  unit/checking_test.cpp unit/core_test.cpp unit/dispatch_test.cpp unit/kernels_test.cpp unit/notation_test.cpp
  unit/search_test.cpp unit/special_values_test.cpp unit/statistics_test.cpp unit/store_test.cpp
  unit/suite_test.cpp unit/support.cpp unit/table_test.cpp unit/tuner_test.cpp
  unit/report_test.cpp unit/expression_test.cpp unit/network_test.cpp unit/cache_test.cpp unit/mutation_test.cpp
  $<TARGET_OBJECTS:temper_simd_sixteen>)
target_link_libraries(unit-tests PRIVATE temper_bench temper_mutants temper_planted temper_t1 GTest::gmock GTest::gtest_main)
target_compile_options(unit-tests PRIVATE -O0)
set_target_properties(unit-tests PROPERTIES UNITY_BUILD ${TEMPER_UNITY} UNITY_BUILD_BATCH_SIZE 7)
add_test(NAME unit COMMAND unit-tests)

find_package(GTest REQUIRED)

# The AVX-512 width and tiles with none of its instructions, so that any machine can test that logic.
temper_microkernels(temper_simd_sixteen sixteen ${TEMPER_WIDTH_avx512} -O1 -Wno-psabi -DTEMPER_TEST_MICROKERNELS)

add_subdirectory(doubles)
add_subdirectory(fuzz)
add_subdirectory(gate)
add_subdirectory(library)
add_subdirectory(plugin)

add_library(temper_planted STATIC planted/planted.cpp)
target_include_directories(temper_planted PUBLIC .)
target_link_libraries(temper_planted PUBLIC temper_schedules)

file(GLOB mutants CONFIGURE_DEPENDS mutants/*.cpp)
add_library(temper_mutants STATIC ${mutants})
target_include_directories(temper_mutants PUBLIC .)
target_link_libraries(temper_mutants PUBLIC temper_schedules)
set_target_properties(temper_mutants PROPERTIES UNITY_BUILD ${TEMPER_UNITY})

# temper with faulty implementations added, for the tests in cli/.
add_executable(temper-planted planted/main.cpp)
target_link_libraries(temper-planted PRIVATE temper_cli temper_planted)

add_executable(temper-figures figures/main.cpp)
target_link_libraries(temper-figures PRIVATE temper_tuner)

file(GLOB unit_tests CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit-tests ${unit_tests} $<TARGET_OBJECTS:temper_simd_sixteen>)
target_link_libraries(unit-tests PRIVATE temper_bench temper_mutants temper_planted GTest::gmock GTest::gtest)
target_compile_options(unit-tests PRIVATE -O0)
set_target_properties(unit-tests PROPERTIES UNITY_BUILD ${TEMPER_UNITY} UNITY_BUILD_BATCH_SIZE 15)
add_test(NAME unit COMMAND unit-tests)

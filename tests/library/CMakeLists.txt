# Only the public headers and the shared libraries, as a user's program has them.
add_executable(library-tests calls_test.cpp threads_test.cpp)
target_link_libraries(library-tests PRIVATE temper::runtime GTest::gmock GTest::gtest_main)
target_compile_options(library-tests PRIVATE -O0)
set_target_properties(library-tests PROPERTIES UNITY_BUILD ${TEMPER_UNITY})
add_test(NAME library COMMAND library-tests)

# Built here so that the compiler's warnings and the linters see them.
foreach(example layer model)
  add_executable(example-${example} ${PROJECT_SOURCE_DIR}/examples/library/${example}.cpp)
  target_link_libraries(example-${example} PRIVATE temper::graph)
  target_compile_options(example-${example} PRIVATE -O0)
endforeach()

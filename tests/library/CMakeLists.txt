# Only the public headers and the shared libraries, as a user's program has them.
add_executable(library-tests calls_test.cpp threads_test.cpp)
target_link_libraries(library-tests PRIVATE temper::runtime GTest::gmock GTest::gtest_main)
target_compile_options(library-tests PRIVATE -O0)
set_target_properties(library-tests PROPERTIES UNITY_BUILD ${TEMPER_UNITY})
add_test(NAME library COMMAND library-tests)

# Apart, so that the build for ThreadSanitizer needs no graph library.
add_executable(model-tests models_test.cpp)
target_link_libraries(model-tests PRIVATE temper::graph GTest::gmock GTest::gtest_main)
target_compile_options(model-tests PRIVATE -O0)
add_test(NAME models COMMAND model-tests)

# Built here so that the compiler's warnings and the linters see them.
foreach(example layer model)
  add_executable(example-${example} ${PROJECT_SOURCE_DIR}/examples/library/${example}.cpp)
  target_link_libraries(example-${example} PRIVATE temper::graph)
  target_compile_options(example-${example} PRIVATE -O0)
endforeach()

# In the folder plugins/ of the build. The tests compile plain.c themselves, in many ways.
add_library(panels MODULE ${PROJECT_SOURCE_DIR}/examples/plugin/panels.cpp)
add_library(faulty MODULE faulty.cpp)
add_library(subtle MODULE subtle.cpp)
add_library(outputs MODULE outputs.cpp)
foreach(plugin panels faulty subtle outputs)
  target_link_libraries(${plugin} PRIVATE temper::plugin)
  set_target_properties(${plugin} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/plugins)
endforeach()

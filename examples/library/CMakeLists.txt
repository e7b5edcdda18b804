cmake_minimum_required(VERSION 3.16)
project(temper-library-examples LANGUAGES C CXX)

find_package(temper REQUIRED COMPONENTS runtime graph)

add_executable(layer layer.cpp)
target_link_libraries(layer PRIVATE temper::runtime)

add_executable(layer-c layer.c)
target_link_libraries(layer-c PRIVATE temper::runtime)

add_executable(model model.cpp)
target_link_libraries(model PRIVATE temper::graph)

set_target_properties(layer model PROPERTIES CXX_STANDARD 17)

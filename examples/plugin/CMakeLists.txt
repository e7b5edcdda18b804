cmake_minimum_required(VERSION 3.16)
project(panels LANGUAGES CXX)

find_package(temper REQUIRED COMPONENTS plugin)

add_library(panels MODULE panels.cpp)
target_link_libraries(panels PRIVATE temper::plugin)
target_compile_features(panels PRIVATE cxx_std_20)
target_compile_options(panels PRIVATE -O3 -march=native)

cmake_minimum_required(VERSION 3.16)
project(words LANGUAGES CXX)

find_package(temper REQUIRED)

add_executable(words-benchmarks benchmarks.cpp)
target_link_libraries(words-benchmarks PRIVATE temper::benchmark_main)  # In place of benchmark::benchmark_main.

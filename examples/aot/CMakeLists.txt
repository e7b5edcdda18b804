# First: temper export "dense 8x768 3072x768 3072 then gelu" --name layer --out layer
cmake_minimum_required(VERSION 3.16)
project(temper-aot-example LANGUAGES C CXX)

add_subdirectory(layer)
add_executable(main main.c)
target_link_libraries(main PRIVATE layer::layer)

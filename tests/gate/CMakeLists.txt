add_executable(gate-scripted scripted.cpp)
target_link_libraries(gate-scripted PRIVATE temper::benchmark_main)

add_executable(gate-typical typical.cpp)
target_compile_options(gate-typical PRIVATE -O3)
target_link_libraries(gate-typical PRIVATE temper::benchmark_main TBB::tbb)

add_executable(temper-slowed slowed_temper.cpp)
target_link_libraries(temper-slowed PRIVATE temper_cli)

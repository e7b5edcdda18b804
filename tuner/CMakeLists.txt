temper_embed(t1_files.inc device/emulator/unpack.h tuner/problems/kernel/signature.h)

temper_layer(tuner)
target_link_libraries(temper_tuner PUBLIC temper_import temper_measure PRIVATE Eigen3::Eigen SQLite::SQLite3)
target_compile_definitions(temper_tuner PRIVATE TEMPER_TOOLCHAIN="${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")
# Eigen is a hundred times slower unoptimised, and slow to compile with sanitizers.
temper_optimise("-O2;-fno-sanitize=undefined" search/gaussian_process.cpp)

temper_layer(cli ^main.cpp)
target_link_libraries(temper_cli PUBLIC temper_bench PRIVATE CLI11::CLI11)
target_compile_definitions(temper_cli PRIVATE TEMPER_VERSION="${PROJECT_VERSION}")
# CLI11 is slow to compile. With -O0 it would be quicker, but the linker would give everyone its std::string.
set_source_files_properties(flags/flags.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_executable(temper main.cpp)
target_link_libraries(temper PRIVATE temper_cli)
# Where scripts/bundle puts the libraries. CMake would pad a path that installing changes with an empty entry, which
# the loader takes for the current folder.
set_target_properties(temper PROPERTIES
  INSTALL_RPATH $ORIGIN/../lib INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)

# What `cmake --install` gives: the temper command, and a package for find_package(temper).
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/temper)
set(worker_folder ${CMAKE_INSTALL_DATADIR}/temper)
configure_package_config_file(cmake/temperConfig.cmake.in package/temperConfig.cmake
  INSTALL_DESTINATION ${package_folder} PATH_VARS worker_folder CMAKE_INSTALL_INCLUDEDIR)
write_basic_package_version_file(package/temperConfigVersion.cmake COMPATIBILITY AnyNewerVersion)

install(TARGETS temper)
install(DIRECTORY include/temper TYPE INCLUDE)
install(FILES bench/check/worker/benchmark_main.cpp bench/check/worker/serve.h DESTINATION ${worker_folder})
install(FILES cmake/BenchmarkMain.cmake cmake/Plugin.cmake ${PROJECT_BINARY_DIR}/package/temperConfig.cmake
              ${PROJECT_BINARY_DIR}/package/temperConfigVersion.cmake DESTINATION ${package_folder})

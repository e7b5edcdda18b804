# What `cmake --install` gives: the temper command, the libraries, and packages for CMake and pkg-config.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# A wheel holds no links, and Python needs no headers.
if(SKBUILD)
  install(TARGETS temper RUNTIME DESTINATION temper/bin)
  install(TARGETS temper_runtime_library temper_graph_library LIBRARY DESTINATION temper/lib NAMELINK_SKIP)
  return()
endif()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/temper)
set(worker_folder ${CMAKE_INSTALL_DATADIR}/temper)
configure_package_config_file(cmake/temperConfig.cmake.in package/temperConfig.cmake
  INSTALL_DESTINATION ${package_folder} PATH_VARS worker_folder CMAKE_INSTALL_INCLUDEDIR)
write_basic_package_version_file(package/temperConfigVersion.cmake COMPATIBILITY AnyNewerVersion)

install(TARGETS temper)
install(TARGETS temper_runtime_library temper_graph_library EXPORT temperLibraries
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT temperLibraries NAMESPACE temper:: DESTINATION ${package_folder})
install(DIRECTORY include/temper TYPE INCLUDE)
install(FILES bench/gate/worker/benchmark_main.cpp bench/gate/worker/serve.h DESTINATION ${worker_folder})
install(FILES cmake/BenchmarkMain.cmake cmake/Plugin.cmake ${PROJECT_BINARY_DIR}/package/temperConfig.cmake
              ${PROJECT_BINARY_DIR}/package/temperConfigVersion.cmake DESTINATION ${package_folder})
install(FILES LICENSE TYPE DOC)

function(temper_install_pkg_config pc_name pc_description pc_libraries)
  set(folder ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
  file(RELATIVE_PATH pc_to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
  configure_file(cmake/temper.pc.in package/${pc_name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/package/${pc_name}.pc DESTINATION ${folder})
endfunction()
temper_install_pkg_config(temper "Tuned tensor kernels, and ONNX models on them" "-ltemper-graph -ltemper-runtime")
temper_install_pkg_config(temper-runtime "Tuned tensor kernels" -ltemper-runtime)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The temper project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Finds the fastest correct kernel for each tensor operation")
set(CPACK_PACKAGE_DESCRIPTION "The temper command, and the libraries that run its tuned kernels.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS libdlpack-dev)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS libbenchmark-dev)
include(CPack)

temper_layer(api ^model_load.cpp)
temper_optimise_layer(api)
target_include_directories(temper_api PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(temper_api PUBLIC temper_schedules)
target_compile_definitions(temper_api PRIVATE TEMPER_VERSION="${PROJECT_VERSION}")

# Makes libtemper-NAME.so, which is installed as temper::NAME. PRIVATE_FUNCTIONS goes into exports.map.in.
function(temper_library name private_functions)
  set(exports ${CMAKE_CURRENT_BINARY_DIR}/${name}.map)
  configure_file(exports.map.in ${exports} @ONLY)
  set(target temper_${name}_library)
  add_library(${target} SHARED ${ARGN})
  add_library(temper::${name} ALIAS ${target})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME temper-${name} EXPORT_NAME ${name} SOVERSION 1
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib LINK_DEPENDS ${exports})
  # As for the command, a path that installing changes would be padded with entries for the current folder.
  set_target_properties(${target} PROPERTIES
    INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
  target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${target} PUBLIC dlpack::dlpack)
  # Unloading it would pull the code from under oneTBB's threads.
  target_link_options(${target} PRIVATE
    LINKER:--as-needed LINKER:--version-script=${exports} LINKER:-Bsymbolic-functions LINKER:-z,nodelete)
endfunction()

temper_library(runtime "_ZN6temper*; _ZNK6temper*;" $<TARGET_OBJECTS:temper_api>)
target_link_libraries(temper_runtime_library PRIVATE temper_schedules)

# The runtime comes first, so that only what it lacks is taken from the static libraries.
temper_library(graph "" model_load.cpp)
target_link_libraries(temper_graph_library PUBLIC temper_runtime_library PRIVATE temper_api temper_graph)

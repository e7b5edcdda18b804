# Each top folder is one static library, made of every source file under it. A new file needs no line anywhere.

# The headers of other projects that nearly every file reads. They are parsed once.
add_library(temper_precompiled OBJECT ${PROJECT_BINARY_DIR}/empty.cpp)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/empty.cpp CONTENT "")
target_link_libraries(temper_precompiled PRIVATE fmt::fmt nlohmann_json::nlohmann_json)
target_precompile_headers(temper_precompiled PRIVATE ${CMAKE_CURRENT_LIST_DIR}/precompiled.h)

# Sets VARIABLE to the .cpp files under the current folder, but for those whose path matches a further argument.
function(temper_find_sources variable)
  file(GLOB_RECURSE sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.cpp)
  foreach(pattern IN LISTS ARGN)
    list(FILTER sources EXCLUDE REGEX ${pattern})
  endforeach()
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

# Makes the current folder the library temper_NAME, without the files that match a further argument.
#
# Its include directory holds only a link to that folder, so `#include "tuner/..."` compiles only in targets
# that link the tuner. That is what keeps each folder from depending on those after it.
#
# Its files are compiled as one batch, since most of the compiler's time goes on templates that they all use. So a
# name that is private to a file must still be unique in its layer.
function(temper_layer name)
  set(include_dir ${PROJECT_BINARY_DIR}/layers/${name})
  file(MAKE_DIRECTORY ${include_dir})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${include_dir}/${name} SYMBOLIC)
  temper_find_sources(sources ${ARGN})
  add_library(temper_${name} STATIC ${sources})
  target_include_directories(temper_${name} PUBLIC ${include_dir} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
  target_precompile_headers(temper_${name} REUSE_FROM temper_precompiled)
  set_target_properties(temper_${name} PROPERTIES UNITY_BUILD ${TEMPER_UNITY} UNITY_BUILD_MODE GROUP)
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${name})
endfunction()

# Makes FOLDER a batch of its own, which the linker then leaves out of a library that does not call it.
function(temper_batch_apart folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  string(MAKE_C_IDENTIFIER ${folder} group)
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${group})
endfunction()

# For a layer that every call of a plan passes through. A small call takes a tenth longer without it.
function(temper_optimise_layer name)
  if(NOT TEMPER_SANITIZE)
    target_compile_options(temper_${name} PRIVATE $<$<CONFIG:Release>:-O2>)
    # g++ 12 crashes on a header that was precompiled with other optimisations.
    set_target_properties(temper_${name} PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
  endif()
endfunction()

# For the few files outside kernels/ whose loops see every element or byte. They are compiled apart, with FLAGS.
function(temper_optimise flags)
  set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS "${flags}" SKIP_PRECOMPILE_HEADERS ON)
endfunction()

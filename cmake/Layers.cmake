# Makes the current folder the library temper_NAME.
#
# Its include directory holds only a link to that folder, so `#include "tuner/..."` compiles only in targets
# that link the tuner. That is what keeps each folder from depending on those after it.
function(temper_layer name)
  set(include_dir ${PROJECT_BINARY_DIR}/layers/${name})
  file(MAKE_DIRECTORY ${include_dir})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${include_dir}/${name} SYMBOLIC)
  add_library(temper_${name} STATIC ${ARGN})
  target_include_directories(temper_${name} PUBLIC ${include_dir})
  set_target_properties(temper_${name} PROPERTIES UNITY_BUILD ${TEMPER_UNITY} UNITY_BUILD_BATCH_SIZE 9)
endfunction()

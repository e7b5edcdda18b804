# Writes the named files of the project into FILE as C++ initialisers {path, text}, so that the binary needs no
# data files.
function(temper_embed file)
  set(initialisers "")
  foreach(path IN LISTS ARGN)
    file(READ ${PROJECT_SOURCE_DIR}/${path} text)
    string(APPEND initialisers "{\"${path}\", R\"embedded(${text})embedded\"},\n")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${path})
  endforeach()
  file(CONFIGURE OUTPUT ${file} CONTENT "@initialisers@" @ONLY)
endfunction()

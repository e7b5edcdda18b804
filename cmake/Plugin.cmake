# Defines temper::plugin, with temper/plugin.h under FOLDER. It needs dlpack::dlpack.
function(_temper_add_plugin_interface folder)
  add_library(temper_plugin INTERFACE)
  add_library(temper::plugin ALIAS temper_plugin)
  target_include_directories(temper_plugin INTERFACE ${folder})
  target_link_libraries(temper_plugin INTERFACE dlpack::dlpack)
  if(CMAKE_CXX_COMPILER_LOADED)
    target_compile_features(temper_plugin INTERFACE cxx_std_17)
  endif()
  # So that an edit elsewhere in the plugin does not move a kernel's loops, and with them its time.
  target_compile_options(temper_plugin INTERFACE
    "$<$<COMPILE_LANGUAGE:C,CXX>:-falign-functions=64;-falign-loops=64>")
endfunction()

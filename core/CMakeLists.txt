temper_layer(core
  cpu_device.cpp device.cpp element.cpp error.cpp file.cpp host.cpp memory.cpp npy.cpp option.cpp
  shared_library.cpp target.cpp tensor.cpp text.cpp value.cpp
  gpu/cuda_driver.cpp gpu/gpu.cpp gpu/gpu_device.cpp gpu/hip_driver.cpp gpu/kernel_cache.cpp gpu/traits.cpp
  gpu/vendor_compiler.cpp gpu/vendor_driver.cpp
  cache.cpp compile_library.cpp device_memory.cpp dl_tensor.cpp process.cpp processor.cpp shape.cpp json_nesting.cpp
  cache_entry.cpp file_uses.cpp gpu/vendor_libraries.cpp suspension.cpp)
target_link_libraries(temper_core
  PUBLIC dlpack::dlpack fmt::fmt PRIVATE Boost::headers nlohmann_json::nlohmann_json TBB::tbb ${CMAKE_DL_LIBS})

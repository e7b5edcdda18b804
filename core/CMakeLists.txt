temper_layer(core
  cpu_device.cpp device.cpp element.cpp error.cpp file.cpp host.cpp memory.cpp npy.cpp option.cpp target.cpp tensor.cpp
  text.cpp value.cpp)
target_link_libraries(temper_core PUBLIC fmt::fmt PRIVATE Boost::headers TBB::tbb)

temper_embed(emulator_files.inc device/emulator/hooks.h device/emulator/prelude.cuh)
temper_embed(foreign_files.inc device/emulator/hooks.h device/emulator/unpack.h device/emulator/foreign_threads.cuh
  device/emulator/foreign_library.cuh)

temper_layer(device)
temper_batch_apart(emulator)
target_link_libraries(temper_device PUBLIC temper_core PRIVATE Boost::context TBB::tbb)

temper_layer(cli
  bench.cpp check.cpp check_sides.cpp check_worker.cpp
  chooser.cpp command_line.cpp explain.cpp flags.cpp list.cpp output.cpp peers_report.cpp progress.cpp
  replay.cpp run.cpp selection_flags.cpp sources.cpp table.cpp table_coverage.cpp table_diff.cpp table_merge.cpp
  table_refresh.cpp table_show.cpp tune.cpp tune_report.cpp tuning.cpp verify.cpp verify_report.cpp
  bench_record.cpp report.cpp plugins.cpp check_plugins.cpp import.cpp kernel_source.cpp tune_kernel.cpp
  bench_model.cpp export.cpp model_inputs.cpp networks.cpp interrupts.cpp bench_report.cpp
  bench_fleet.cpp tune_fleet.cpp
  fleet/fleet.cpp fleet/fleet_flags.cpp fleet/gpus.cpp fleet/partition.cpp fleet/shard.cpp fleet/slurm.cpp
  tune_entries.cpp tune_shortlist.cpp)
target_link_libraries(temper_cli PUBLIC temper_bench temper_t1 PRIVATE temper_aot temper_plugin_loader CLI11::CLI11)
target_compile_definitions(temper_cli PRIVATE
  TEMPER_VERSION="${PROJECT_VERSION}" TEMPER_TOOLCHAIN="${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")
# CLI11 is slow to compile. With -O0 it would be quicker, but the linker would give everyone its std::string.
set_source_files_properties(flags.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_executable(temper main.cpp)
target_link_libraries(temper PRIVATE temper_cli)
# Where scripts/bundle puts the libraries. CMake would pad a path that installing changes with an empty entry, which
# the loader takes for the current folder.
set_target_properties(temper PROPERTIES
  INSTALL_RPATH $ORIGIN/../lib INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)

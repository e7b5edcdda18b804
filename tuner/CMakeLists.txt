temper_embed(emulator_files.inc tuner/emulate/hooks.h tuner/emulate/prelude.cuh)

temper_layer(tuner
  budget.cpp entrant.cpp finals.cpp job.cpp trial.cpp tuner.cpp
  emulate/emulator.cpp emulate/host_compiler.cpp emulate/instructions.cpp emulate/machine.cpp emulate/memory.cpp
  measure/build_pool.cpp measure/expectation.cpp measure/local_runner.cpp measure/op_problem.cpp
  measure/protocol.cpp measure/replicas.cpp
  measure/statistics.cpp measure/test_inputs.cpp measure/worker.cpp measure/worker_process.cpp
  measure/worker_runner.cpp
  search/search.cpp
  store/sqlite.cpp store/trial_store.cpp)
set_source_files_properties(measure/expectation.cpp measure/test_inputs.cpp PROPERTIES
  COMPILE_OPTIONS "${TEMPER_KERNEL_FLAGS}")
target_link_libraries(temper_tuner PUBLIC temper_schedules PRIVATE Boost::context SQLite::SQLite3 ${CMAKE_DL_LIBS})
target_include_directories(temper_tuner PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

temper_layer(tuner
  budget.cpp entrant.cpp finals.cpp job.cpp trial.cpp tuner.cpp
  measure/expectation.cpp measure/local_runner.cpp measure/op_problem.cpp measure/protocol.cpp
  measure/statistics.cpp measure/test_inputs.cpp measure/worker.cpp measure/worker_process.cpp
  measure/worker_runner.cpp
  search/search.cpp
  store/sqlite.cpp store/trial_store.cpp)
set_source_files_properties(measure/expectation.cpp measure/test_inputs.cpp PROPERTIES
  COMPILE_OPTIONS "${TEMPER_KERNEL_FLAGS}")
target_link_libraries(temper_tuner PUBLIC temper_schedules PRIVATE SQLite::SQLite3)

temper_embed(emulator_files.inc tuner/emulate/hooks.h tuner/emulate/prelude.cuh)
temper_embed(foreign_files.inc
  tuner/emulate/hooks.h tuner/emulate/unpack.h tuner/emulate/foreign_threads.cuh tuner/emulate/foreign_library.cuh)
temper_embed(t1_files.inc tuner/emulate/unpack.h tuner/t1/signature.h)

# A library of its own, since the tests' doubles of the drivers run on it too.
add_library(temper_emulator STATIC
  emulate/emulator.cpp emulate/host_compiler.cpp emulate/instructions.cpp emulate/machine.cpp emulate/memory.cpp)
target_include_directories(temper_emulator PUBLIC ${PROJECT_BINARY_DIR}/layers/tuner PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(temper_emulator PUBLIC temper_core PRIVATE Boost::context)
set_target_properties(temper_emulator PROPERTIES UNITY_BUILD ${TEMPER_UNITY})

temper_layer(tuner
  budget.cpp disturbance.cpp entrant.cpp finals.cpp job.cpp left_out_default.cpp trial.cpp tuner.cpp
  measure/audited_runnable.cpp measure/build_pool.cpp measure/ceilings.cpp measure/expectation.cpp
  measure/hard_cases.cpp measure/local_runner.cpp measure/op_fixture.cpp measure/op_problem.cpp
  measure/protocol.cpp measure/replicas.cpp
  measure/statistics.cpp measure/test_inputs.cpp measure/worker.cpp measure/child_process.cpp
  measure/turns.cpp measure/worker_runner.cpp
  search/csv.cpp search/features.cpp search/gaussian_process.cpp search/grid.cpp search/model_search.cpp
  search/prior.cpp search/recorded_space.cpp search/replay.cpp search/search.cpp search/surrogate.cpp
  store/bench_store.cpp store/precedents.cpp store/sqlite.cpp store/store_file.cpp store/store_merge.cpp
  store/trial_store.cpp)
# Eigen is a hundred times slower unoptimised, and slow to compile with sanitizers.
set_source_files_properties(search/gaussian_process.cpp PROPERTIES COMPILE_OPTIONS "-O2;-fno-sanitize=undefined")
set_source_files_properties(measure/expectation.cpp measure/test_inputs.cpp PROPERTIES
  COMPILE_OPTIONS "${TEMPER_KERNEL_FLAGS}")
target_link_libraries(temper_tuner PUBLIC temper_emulator temper_schedules PRIVATE Eigen3::Eigen SQLite::SQLite3)

add_library(temper_t1 STATIC
  t1/claim.cpp t1/contents.cpp t1/datum.cpp t1/element_type.cpp t1/expression.cpp t1/expression_parser.cpp
  t1/kernel_file.cpp t1/kernel_fixture.cpp t1/kernel_problem.cpp t1/points.cpp t1/program.cpp t1/read_arguments.cpp
  t1/results.cpp t1/source_files.cpp t1/variations.cpp)
target_include_directories(temper_t1 PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(temper_t1 PUBLIC temper_tuner)
set_target_properties(temper_t1 PROPERTIES UNITY_BUILD ${TEMPER_UNITY} UNITY_BUILD_BATCH_SIZE 0)

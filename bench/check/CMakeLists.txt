target_sources(temper_bench PRIVATE
  documents.cpp findings.cpp live_worker.cpp markup.cpp paired.cpp rules.cpp sequential_test.cpp stored.cpp
  worker_pair.cpp decision.cpp libraries.cpp mean_test.cpp normal_run.cpp process_facts.cpp)

_temper_add_benchmark_main(${CMAKE_CURRENT_SOURCE_DIR}/worker)

target_sources(temper_bench PRIVATE
  documents.cpp findings.cpp live_worker.cpp markup.cpp paired.cpp rules.cpp sequential_test.cpp stored.cpp
  worker_pair.cpp)

_temper_add_benchmark_main(${CMAKE_CURRENT_SOURCE_DIR}/worker)

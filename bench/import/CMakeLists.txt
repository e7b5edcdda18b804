target_sources(temper_bench PRIVATE
  import.cpp imported.cpp input.cpp tally.cpp chain.cpp blas_logs.cpp benchdnn.cpp onednn_log.cpp
  onednn_post_ops.cpp onednn_primitive.cpp onednn_problem.cpp torch_arguments.cpp torch_nesting.cpp torch_ops.cpp
  torch_trace.cpp)

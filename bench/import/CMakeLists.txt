target_sources(temper_bench PRIVATE
  import.cpp imported.cpp input.cpp tally.cpp chain.cpp blas_logs.cpp benchdnn.cpp onednn_log.cpp
  onednn_post_ops.cpp onednn_primitive.cpp onednn_problem.cpp torch_arguments.cpp torch_nesting.cpp torch_ops.cpp
  torch_trace.cpp gemm.cpp tunable_op_log.cpp cublaslt_log.cpp torch_dtypes.cpp)
# The JSON parser sees every byte of a trace, and needs inlining.
if(NOT TEMPER_SANITIZE)
  set_source_files_properties(torch_trace.cpp TARGET_DIRECTORY temper_bench PROPERTIES
    COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
endif()

function(temper_embed_suites file)
  list(TRANSFORM ARGN REPLACE .+ import/suites/\\0.suite)
  temper_embed(${file} ${ARGN})
endfunction()

temper_embed_suites(model_suites.inc bert-base vit-b16 gpt2-decode llama-7b-decode resnet50 mobilenet-v2 dlrm
  bert-base-f16 llama-7b-decode-bf16)
temper_embed_suites(other_suites.inc bnn kernels convolutions attention int8 int4 bf16 gpu-bandwidth gpu-products
  gpu-convolutions gpu-edges gate smoke)

temper_layer(import)
target_link_libraries(temper_import PUBLIC temper_graph PRIVATE Boost::headers ZLIB::ZLIB)
# The JSON parser sees every byte of a trace, and needs inlining.
if(NOT TEMPER_SANITIZE)
  temper_optimise($<$<CONFIG:Release>:-O2> torch/trace.cpp)
endif()

function(temper_embed_suites file)
  list(TRANSFORM ARGN REPLACE .+ bench/suites/\\0.suite)
  temper_embed(${file} ${ARGN})
endfunction()

temper_embed_suites(model_suites.inc bert-base vit-b16 gpt2-decode llama-7b-decode resnet50 mobilenet-v2 dlrm
  bert-base-f16 llama-7b-decode-bf16)
temper_embed_suites(other_suites.inc bnn kernels gpu-bandwidth gpu-products gpu-edges gate smoke)

set(report_page page.html page.css elements.js table.js chart.js roofline.js speeds.js searches.js history.js
  comparison.js main.js)
list(TRANSFORM report_page PREPEND bench/report/page/)
temper_embed(report_page.inc ${report_page})

temper_layer(bench ^gate/worker/)
target_link_libraries(temper_bench PUBLIC temper_tuner PRIVATE benchmark::benchmark Boost::headers ZLIB::ZLIB)
_temper_add_benchmark_main(${CMAKE_CURRENT_SOURCE_DIR}/gate/worker)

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

temper_layer(bench bench_file.cpp benchmark_runner.cpp end_to_end.cpp field.cpp peers.cpp result_file.cpp
  suites/builtin_suites.cpp
  report/comparison.cpp report/evidence.cpp report/failures.cpp report/figures.cpp report/histories.cpp
  report/knob_effects.cpp report/page.cpp report/searches.cpp report/speeds.cpp report/steps.cpp)
target_include_directories(temper_bench PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(temper_bench PUBLIC temper_tuner PRIVATE temper_graph benchmark::benchmark ZLIB::ZLIB)
add_subdirectory(check)
add_subdirectory(import)

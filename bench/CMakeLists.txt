set(report_page page.html page.css elements.js table.js chart.js roofline.js speeds.js searches.js history.js
  comparison.js main.js)
list(TRANSFORM report_page PREPEND bench/report/page/)
temper_embed(report_page.inc ${report_page})

temper_layer(bench ^gate/worker/)
target_link_libraries(temper_bench PUBLIC temper_tuner PRIVATE benchmark::benchmark Boost::headers ZLIB::ZLIB)
target_compile_definitions(temper_bench PRIVATE TEMPER_VERSION="${PROJECT_VERSION}")
_temper_add_benchmark_main(${CMAKE_CURRENT_SOURCE_DIR}/gate/worker)

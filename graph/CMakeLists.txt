infer_component()
target_link_libraries(infer_graph PUBLIC fmt::fmt)
if(INFER_SANITIZE)
  # The tests and the fuzzers spend their time here, and most of it in tracing the sanitizers' own comparisons.
  target_compile_options(infer_graph PRIVATE -O1 -fno-sanitize-coverage=trace-cmp)
endif()

# These suites build the most kernels, so they run where that is quickest.
set(long_suites ConvolutionChain QuantizedChain RandomGraphs ForcedLayout)

list(TRANSFORM long_suites REPLACE ".+" "*/\\0.*" OUTPUT_VARIABLE filters)
list(JOIN filters ":" all_filters)
infer_tests(infer_gpu_backend infer_passes EXCEPT ${all_filters})

foreach(suite filter IN ZIP_LISTS long_suites filters)
  add_test(NAME ${suite} COMMAND ${on_intel} $<TARGET_FILE:gpu_backend_tests> --gtest_filter=${filter})
  set_tests_properties(${suite} PROPERTIES LABELS gpu_backend COST 100)
endforeach()

infer_test_program(infer_gpu_backend infer_passes)

foreach(shard RANGE 7)
  add_test(NAME Kernels.${shard} COMMAND ${on_intel} $<TARGET_FILE:gpu_backend_tests>)
  set_tests_properties(Kernels.${shard} PROPERTIES
    LABELS gpu_backend
    ENVIRONMENT "GTEST_TOTAL_SHARDS=8;GTEST_SHARD_INDEX=${shard}")
endforeach()

infer_test_program(infer_gpu_backend infer_passes)
target_compile_definitions(gpu_backend_tests PRIVATE INFER_ASSEMBLE="${CMAKE_CURRENT_SOURCE_DIR}/assemble")

# Declares the tests that a filter matches, shared out among four processes. Any further arguments go before the program.
function(infer_kernel_tests name filter)
  foreach(shard RANGE 3)
    add_test(NAME ${name}.${shard} COMMAND ${ARGN} $<TARGET_FILE:gpu_backend_tests> --gtest_filter=${filter})
    set_tests_properties(${name}.${shard} PROPERTIES
      LABELS gpu_backend
      ENVIRONMENT "GTEST_TOTAL_SHARDS=4;GTEST_SHARD_INDEX=${shard}")
  endforeach()
endfunction()

# These take each region's best guess, which never needs sub-groups.
set(whole_graphs "*RandomGraphs.*:*ForcedLayout.*:*Network.*:*EncoderLayer.*")
infer_kernel_tests(Graphs ${whole_graphs} ${on_scalar_intel})
infer_kernel_tests(Kernels -${whole_graphs} ${on_intel})

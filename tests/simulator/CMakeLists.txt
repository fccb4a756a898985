# It needs _Float16, which GCC 12 has only here.
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/(driver|simulator_test).cpp$")
add_library(simulator STATIC ${sources})
target_compile_options(simulator PRIVATE -O3 -march=native -ffp-contract=off -fno-math-errno -fno-strict-aliasing)
# At -O3, GCC 12 gives this for sound code in fmt.
target_compile_options(simulator PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-stringop-overflow>)
target_compile_definitions(simulator PRIVATE INFER_SIMULATOR_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(simulator PUBLIC fmt::fmt)

add_library(simulated_gpu MODULE driver.cpp)
set_target_properties(simulated_gpu PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(simulated_gpu PRIVATE simulator)

add_executable(simulator_tests simulator_test.cpp)
target_compile_options(simulator_tests PRIVATE -O0)
target_link_libraries(simulator_tests PRIVATE simulator GTest::gmock_main)
gtest_discover_tests(simulator_tests DISCOVERY_MODE PRE_TEST PROPERTIES LABELS simulator)

# The kernel tests that reach tiles, but for those whose sizes would take minutes.
set(tiles "*SmallNetwork.Agrees*:*EncoderLayer.*:Softmax.*:QuantizedNetwork.*")
set(more "${tiles}:FourBits.*:HopperTiles.*:OpenSizes.*:Overflow.*:*PooledProducts*:*FilteredProducts*:*RandomBlocks*:RunAhead.*:SeveralPrograms.*:TailsOnDevice.*:*Chain.*/0-OpenSizes.Products*")
foreach(architecture sm_90 sm_86 sm_75)
  set(filter $<IF:$<STREQUAL:${architecture},sm_75>,${tiles},${more}>)
  add_test(NAME Simulated.${architecture} COMMAND gpu_backend_tests --gtest_filter=${filter})
  set_tests_properties(Simulated.${architecture} PROPERTIES
    LABELS simulator
    ENVIRONMENT "INFER_DEVICE=Simulated;OCL_ICD_VENDORS=$<TARGET_FILE:simulated_gpu>;INFER_ARCHITECTURE=${architecture}")
endforeach()

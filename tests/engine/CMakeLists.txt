find_package(Protobuf REQUIRED)
find_package(ONNX REQUIRED)

# These use the engine as any program would. Each program runs as one test, since to open a device takes a while.
set(environment INFER_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache POCL_WORK_GROUP_SPECIALIZATION=0)
if(INFER_SANITIZE)
  infer_test_program(infer::static onnx)
  # The sanitizer's allocator keeps no statistics, and drivers leak what they need once.
  add_test(NAME Engine COMMAND ${on_scalar_intel} $<TARGET_FILE:engine_tests> --gtest_filter=-Growth.*)
  set_tests_properties(Engine PROPERTIES LABELS engine ENVIRONMENT "${environment};ASAN_OPTIONS=detect_leaks=0")
  return()
endif()

infer_test_program(infer::infer onnx)
add_test(NAME Engine COMMAND ${on_scalar_intel} $<TARGET_FILE:engine_tests>)

# Never built here. It tells clang-tidy and editors how the example compiles.
add_library(example OBJECT EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/examples/classify.cpp)
target_link_libraries(example PRIVATE infer::infer)
set_target_properties(example PROPERTIES UNITY_BUILD OFF)

# ThreadSanitizer cannot share a build with the other sanitizers. So only the sources that hold what threads share are
# compiled again, and come before their plain copies in the libraries.
file(GLOB shared_state CONFIGURE_DEPENDS
  ${PROJECT_SOURCE_DIR}/graph/data/strings.cpp
  ${PROJECT_SOURCE_DIR}/graph/sizes/*.cpp
  ${PROJECT_SOURCE_DIR}/gpu_backend/*.cpp
  ${PROJECT_SOURCE_DIR}/gpu_backend/runtime/*.cpp
  ${PROJECT_SOURCE_DIR}/engine/*.cpp
  ${PROJECT_SOURCE_DIR}/engine/c_api/engines.cpp)
list(FILTER shared_state EXCLUDE REGEX "/version\\.cpp$")
add_executable(engine_race_tests ${shared_state} models.cpp threads_test.cpp)
# Names in anonymous namespaces are unique only within a top-level folder.
foreach(source IN LISTS shared_state)
  cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE relative)
  string(REGEX MATCH "^[a-z_]+" folder ${relative})
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder})
endforeach()
set_target_properties(engine_race_tests PROPERTIES UNITY_BUILD_MODE GROUP EXPORT_COMPILE_COMMANDS OFF)
target_include_directories(engine_race_tests SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/gpu_backend/generated)
target_compile_options(engine_race_tests PRIVATE -O0 -g1 -fsanitize=thread)
target_link_options(engine_race_tests PRIVATE -fsanitize=thread LINKER:--allow-multiple-definition)
target_link_libraries(engine_race_tests PRIVATE infer::static onnx GTest::gmock_main)
# On PoCL, since the sanitizer cannot follow the threads of other drivers.
add_test(NAME Engine.Races
  COMMAND env "INFER_DEVICE=Portable Computing Language"
          ${CMAKE_CURRENT_SOURCE_DIR}/without_random_addresses.sh $<TARGET_FILE:engine_race_tests>)

set_tests_properties(Engine Engine.Races PROPERTIES
  LABELS engine
  ENVIRONMENT "${environment};TSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/driver_races.txt")

find_package(Protobuf REQUIRED)
find_package(ONNX REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(zip REQUIRED IMPORTED_TARGET libzip)

# The part of tools/ that reads files. The rest needs OpenCL, and would double the time of this build.
file(GLOB readers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/tools ${PROJECT_SOURCE_DIR}/tools/files/*.cpp)
list(APPEND readers inputs/arrays.cpp inputs/declarations.cpp inputs/input_file.cpp terminal/terminal.cpp)
list(TRANSFORM readers PREPEND ${PROJECT_SOURCE_DIR}/tools/)
foreach(reader IN ITEMS files/calibration_table files/file files/words images/image_format ports)
  list(APPEND readers ${PROJECT_SOURCE_DIR}/engine/${reader}.cpp)
endforeach()

if(NOT INFER_SANITIZE)
  # Never built here. It tells clang-tidy and editors how these files compile.
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_library(fuzzers OBJECT EXCLUDE_FROM_ALL ${sources})
  target_link_libraries(fuzzers PRIVATE infer_tools onnx_proto)
  set_target_properties(fuzzers PROPERTIES UNITY_BUILD OFF)
  return()
endif()

add_library(fuzzed STATIC attempt.cpp ${readers})
target_include_directories(fuzzed PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(fuzzed PUBLIC infer_importer infer_passes PRIVATE nlohmann_json::nlohmann_json PkgConfig::zip)

add_test(NAME Fuzz.WriteSeeds
  COMMAND ${PROJECT_SOURCE_DIR}/build/venv/bin/python ${CMAKE_CURRENT_SOURCE_DIR}/write_seeds.py seeds)
set_tests_properties(Fuzz.WriteSeeds PROPERTIES LABELS fuzz FIXTURES_SETUP seeds)

foreach(reader IN ITEMS model tensor_file calibration)
  add_executable(${reader}_fuzzer ${reader}_fuzzer.cpp)
  target_link_libraries(${reader}_fuzzer PRIVATE fuzzed)
  target_link_options(${reader}_fuzzer PRIVATE -fsanitize=fuzzer)
  # Only the seeds, so that the result is the same each time. scripts/fuzz goes on from them.
  add_test(NAME Fuzz.${reader} COMMAND ${reader}_fuzzer -runs=0 seeds/${reader})
  set_tests_properties(Fuzz.${reader} PROPERTIES LABELS fuzz FIXTURES_REQUIRED seeds)
endforeach()

target_sources(model_fuzzer PRIVATE model_mutator.cpp)
target_link_libraries(model_fuzzer PRIVATE onnx_proto)
# The mutator's own branches must not count as coverage.
set_source_files_properties(model_mutator.cpp PROPERTIES COMPILE_OPTIONS "-fno-sanitize=fuzzer-no-link;-O1")

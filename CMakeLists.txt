cmake_minimum_required(VERSION 3.25)
project(infer VERSION 0.1.0 DESCRIPTION "Runs ONNX models on OpenCL devices" LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# The same objects make the command and the shared library, which exports nothing but what infer.h declares.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -Wno-sign-compare)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # At -O2, GCC 12 gives these for sound copies of a std::optional and for "text" + std::string.
  add_compile_options(-Wno-maybe-uninitialized -Wno-restrict)
  # It takes a source that is compiled with its neighbours for a header.
  add_compile_options(-Wno-subobject-linkage)
endif()

# Most of a source's time goes into headers and templates that its neighbours use too.
option(CMAKE_UNITY_BUILD "Compile a target's sources in batches" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 24)

option(INFER_BUILD_TESTS "Build the tests" ON)
option(INFER_SANITIZE "Build the libraries under sanitizers, and the fuzzers, but not the command" OFF)

if(INFER_SANITIZE)
  include(cmake/sanitize.cmake)
endif()
include(cmake/component.cmake)
find_package(fmt REQUIRED)

add_subdirectory(graph)
add_subdirectory(importer)
add_subdirectory(passes)
add_subdirectory(gpu_backend)
add_subdirectory(engine)
if(NOT INFER_SANITIZE)
  add_subdirectory(tools)
  add_subdirectory(python)
  include(cmake/packaging.cmake)
endif()

if(INFER_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

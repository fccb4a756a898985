cmake_minimum_required(VERSION 3.25)
project(infer VERSION 0.1.0 DESCRIPTION "Runs ONNX models on OpenCL devices" LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -Wno-sign-compare)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # At -O2, GCC 12 gives these for sound copies of a std::optional and for "text" + std::string.
  add_compile_options(-Wno-maybe-uninitialized -Wno-restrict)
endif()

option(INFER_BUILD_TESTS "Build the tests" ON)

include(cmake/component.cmake)
find_package(fmt REQUIRED)

add_subdirectory(graph)
add_subdirectory(importer)
add_subdirectory(passes)
add_subdirectory(gpu_backend)
add_subdirectory(tools)
include(cmake/packaging.cmake)

if(INFER_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

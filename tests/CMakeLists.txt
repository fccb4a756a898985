find_package(GTest REQUIRED)
include(GoogleTest)

# Intel's CPU runtime, which scripts/setup installs on x86-64. It has halves, sub-groups and dot products of bytes, which
# PoCL lacks, and builds kernels three times as fast.
find_library(INTEL_OPENCL intelocl PATHS ${PROJECT_SOURCE_DIR}/build/venv/lib NO_DEFAULT_PATH)
if(INTEL_OPENCL)
  cmake_path(GET INTEL_OPENCL PARENT_PATH intel_libraries)
  set(on_intel env INFER_DEVICE=Intel OCL_ICD_VENDORS=${INTEL_OPENCL} CL_CONFIG_TBB_DLL_PATH=${intel_libraries})
  # Builds then take little more than half as long, but there are no sub-groups.
  set(on_scalar_intel ${on_intel} CL_CONFIG_USE_VECTORIZER=False)
endif()

# Declares the current folder's sources as the program <folder>_tests, linked to the given libraries.
function(infer_test_program)
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME folder)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${folder}_tests ${sources})
  # Tests spend their time in the libraries, and optimising GoogleTest's macros doubles the build.
  target_compile_options(${folder}_tests PRIVATE -O0)
  target_link_libraries(${folder}_tests PRIVATE ${ARGN} GTest::gmock_main)
endfunction()

# The same, and each test in it as one of CTest's.
function(infer_tests)
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME folder)
  infer_test_program(${ARGN})
  gtest_discover_tests(${folder}_tests DISCOVERY_MODE PRE_TEST PROPERTIES LABELS ${folder})
endfunction()

# Declares each of the current folder's pytest files as a test, in which INFER names the built command. Any arguments
# go before pytest's.
function(infer_python_tests)
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME folder)
  file(GLOB files CONFIGURE_DEPENDS test_*.py)
  foreach(file IN LISTS files)
    cmake_path(GET file STEM stem)
    add_test(NAME ${folder}.${stem} COMMAND ${ARGN} ${PROJECT_SOURCE_DIR}/build/venv/bin/pytest --quiet ${file})
    set_tests_properties(${folder}.${stem} PROPERTIES LABELS ${folder} ENVIRONMENT INFER=$<TARGET_FILE:infer>)
  endforeach()
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
if(INFER_SANITIZE)
  list(FILTER suites INCLUDE REGEX "/(graph|importer|passes|engine|fuzz)/CMakeLists.txt$")
endif()
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()

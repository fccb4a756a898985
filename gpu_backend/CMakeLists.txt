find_package(OpenCL REQUIRED)
find_library(XXHASH_LIBRARY xxhash REQUIRED)

infer_component()
if(INFER_SANITIZE)
  # No fuzzer reaches it.
  target_compile_options(infer_gpu_backend PRIVATE -fno-sanitize=fuzzer-no-link)
endif()
target_link_libraries(infer_gpu_backend PUBLIC infer_graph PRIVATE OpenCL::OpenCL ${XXHASH_LIBRARY} ${CMAKE_DL_LIBS})

# Each some_name.cl becomes the string kSomeNameSource in "embedded/some_name.hpp".
file(GLOB_RECURSE kernels CONFIGURE_DEPENDS *.cl)
foreach(kernel IN LISTS kernels)
  cmake_path(GET kernel STEM stem)
  set(name k)
  string(REPLACE "_" ";" words ${stem})
  foreach(word IN LISTS words)
    string(SUBSTRING ${word} 0 1 initial)
    string(SUBSTRING ${word} 1 -1 rest)
    string(TOUPPER ${initial} initial)
    string(APPEND name ${initial}${rest})
  endforeach()
  set(header ${CMAKE_CURRENT_BINARY_DIR}/generated/embedded/${stem}.hpp)
  add_custom_command(
    OUTPUT ${header}
    COMMAND ${CMAKE_COMMAND} -DINPUT=${kernel} -DOUTPUT=${header} -DNAME=${name}Source
            -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
    DEPENDS ${kernel} ${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
  target_sources(infer_gpu_backend PRIVATE ${header})
endforeach()
target_include_directories(infer_gpu_backend SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)

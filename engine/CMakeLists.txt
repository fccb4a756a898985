find_package(GIF REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(image_formats REQUIRED IMPORTED_TARGET libexif libtiff-4>=4.5 libturbojpeg libwebp libwebpdemux stb)
find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)

infer_component()
if(INFER_SANITIZE)
  # No fuzzer reaches it.
  target_compile_options(infer_engine PRIVATE -fno-sanitize=fuzzer-no-link)
endif()
target_include_directories(infer_engine PUBLIC ${PROJECT_SOURCE_DIR}/include ${DLPACK_INCLUDE_DIR})
target_link_libraries(infer_engine
  PUBLIC infer_graph infer_importer infer_passes infer_gpu_backend
  PRIVATE GIF::GIF nlohmann_json::nlohmann_json PkgConfig::image_formats Threads::Threads)
set_source_files_properties(version.cpp PROPERTIES COMPILE_DEFINITIONS INFER_VERSION="${PROJECT_VERSION}")

# A saved plan serves only the build that made it.
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
foreach(folder graph passes gpu_backend engine)
  list(APPEND patterns ${PROJECT_SOURCE_DIR}/${folder}/*.[ch]pp ${PROJECT_SOURCE_DIR}/${folder}/*.cl)
endforeach()
file(GLOB_RECURSE digested CONFIGURE_DEPENDS ${patterns})
file(GENERATE OUTPUT ${generated}/sources.txt CONTENT "$<JOIN:${digested},\n>")
add_custom_command(
  OUTPUT ${generated}/source_digest.hpp
  COMMAND ${CMAKE_COMMAND} -DLIST=${generated}/sources.txt -DOUTPUT=${generated}/source_digest.hpp
          -DCOMPILER=${CMAKE_CXX_COMPILER_ID}${CMAKE_CXX_COMPILER_VERSION} -P ${PROJECT_SOURCE_DIR}/cmake/digest.cmake
  DEPENDS ${digested} ${generated}/sources.txt ${PROJECT_SOURCE_DIR}/cmake/digest.cmake)
target_sources(infer_engine PRIVATE ${generated}/source_digest.hpp)
target_include_directories(infer_engine SYSTEM PRIVATE ${generated})

# For a module that carries the C interface within itself.
add_library(infer::static ALIAS infer_engine)

if(INFER_SANITIZE)
  return()
endif()

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/c_api/exports.map)
add_library(infer_library SHARED $<TARGET_OBJECTS:infer_engine>)
add_library(infer::infer ALIAS infer_library)
target_include_directories(infer_library INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<BUILD_INTERFACE:${DLPACK_INCLUDE_DIR}>)
target_link_libraries(infer_library PRIVATE infer_engine)
target_link_options(infer_library PRIVATE LINKER:--version-script=${exports})
set_target_properties(infer_library PROPERTIES
  OUTPUT_NAME infer
  EXPORT_NAME infer
  VERSION ${PROJECT_VERSION}
  SOVERSION 0
  LINKER_LANGUAGE CXX
  LINK_DEPENDS ${exports}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

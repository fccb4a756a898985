# The Python package. An ordinary build leaves it in this folder's build folder, ready for PYTHONPATH; pip, through
# scikit-build-core, installs the component `python`.
if(SKBUILD)
  set(necessity REQUIRED)
elseif(EXISTS ${PROJECT_SOURCE_DIR}/build/venv/bin/python)
  set(Python_EXECUTABLE ${PROJECT_SOURCE_DIR}/build/venv/bin/python CACHE FILEPATH "The Python to build for")
endif()
find_package(Python 3.11 ${necessity} COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
if(Python_FOUND)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
    OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  find_package(nanobind CONFIG QUIET ${necessity})
endif()
if(NOT nanobind_FOUND)
  message(STATUS "Not building the Python package, which needs Python 3.11, its headers and nanobind")
  return()
endif()

set(package ${CMAKE_CURRENT_BINARY_DIR}/infer)
file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(infer_python STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
target_link_libraries(infer_python PRIVATE infer::static)
set_target_properties(infer_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})
# Only the module's entry is exported, so nothing of ours meets the protobuf or ONNX of another package.
target_link_options(infer_python PRIVATE LINKER:--exclude-libs,ALL)

get_directory_property(nanobind_library BUILDSYSTEM_TARGETS)
list(REMOVE_ITEM nanobind_library infer_python)
set_target_properties(${nanobind_library} PROPERTIES UNITY_BUILD OFF)
target_compile_options(${nanobind_library} PRIVATE -w)

file(MAKE_DIRECTORY ${package})
file(GLOB members CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/infer infer/*.py infer/*.pyi infer/onnxruntime)
foreach(member IN LISTS members ITEMS py.typed)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/infer/${member} ${package}/${member} SYMBOLIC)
endforeach()

if(SKBUILD)
  install(TARGETS infer_python infer DESTINATION infer COMPONENT python)
  install(PROGRAMS bin/infer DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT python)
else()
  configure_file(infer-generate.in ${PROJECT_BINARY_DIR}/infer-generate @ONLY)
endif()

# Compiles a target's sources a folder at a time, since most of a source's time goes into headers and templates that its
# neighbours use too. Their local names must therefore differ.
function(infer_compile_by_folder target)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME folder)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
endfunction()

# Declares the current folder's sources as the static library infer_<folder>.
#
# Headers are included as "<folder>/name.hpp" through a link that only this library exports, so including a folder
# that one does not link to fails to compile.
function(infer_component)
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME folder)
  set(include_root ${CMAKE_CURRENT_BINARY_DIR}/include)
  file(MAKE_DIRECTORY ${include_root})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${include_root}/${folder} SYMBOLIC)

  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(infer_${folder} STATIC ${sources})
  target_include_directories(infer_${folder} PUBLIC ${include_root})
  infer_compile_by_folder(infer_${folder})
endfunction()

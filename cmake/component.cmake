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
endfunction()

find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(file_formats REQUIRED IMPORTED_TARGET libzip sndfile stb)

infer_component()
target_link_libraries(infer_tools
  PUBLIC infer_engine
  PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json PkgConfig::file_formats Threads::Threads)
# Parsing arguments takes no time, but optimising CLI11 takes long.
set_source_files_properties(cli/command_line.cpp PROPERTIES COMPILE_OPTIONS -O0)

add_executable(infer main.cpp)
target_link_libraries(infer PRIVATE infer_tools)
set_target_properties(infer PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

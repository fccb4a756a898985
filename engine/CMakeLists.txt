find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)

infer_component()
target_link_libraries(infer_engine
  PUBLIC infer_graph infer_importer infer_passes infer_gpu_backend
  PRIVATE nlohmann_json::nlohmann_json Threads::Threads)
set_source_files_properties(version.cpp PROPERTIES COMPILE_DEFINITIONS INFER_VERSION="${PROJECT_VERSION}")

find_package(Protobuf REQUIRED)
find_package(ONNX REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(re2 REQUIRED IMPORTED_TARGET re2)
find_library(XXHASH_LIBRARY xxhash REQUIRED)

infer_component()
target_link_libraries(infer_importer PUBLIC infer_graph PRIVATE onnx_proto PkgConfig::re2 ${XXHASH_LIBRARY})
